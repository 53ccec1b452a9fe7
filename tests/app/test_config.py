"""Composing configs, and refusing those that cannot work."""

import shlex
import sys
from pathlib import Path

import pytest
from hydra.core.config_store import ConfigStore
from lab_kit import PROJECT, ROOT, result, tiny

from rl_lab import train
from rl_lab.app import cli
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.schema import plan
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import as_yaml, read_config

pytestmark = pytest.mark.usefixtures("here")

URDF = ROOT / "examples/urdf/quadruped.urdf"
DISCRETE = ("cartpole", "acrobot")


def options(group):
    folders = (ROOT / "conf" / group, ROOT / "conf/results" / group)
    return sorted(file.stem for folder in folders for file in folder.glob("*.yaml"))


def resolved(*overrides, folder=None):
    composer = Composer([folder] if folder else [])
    return composer.resolve(composer.compose(overrides))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def steps(*overrides, **choices):
    assert result(train([*PROJECT, *tiny("steps=48", *overrides, **choices)]))["status"] == "finished"


def test_a_ramp_with_one_bad_key_is_told_only_of_that_key():
    with pytest.raises(UserError) as refusal:
        plan(resolved("algorithm.pessimism.start=2"))
    assert str(refusal.value) == "algorithm.pessimism.start=2: should be less than or equal to 1."


@pytest.mark.parametrize("env", options("env"))
def test_every_env_steps(env):
    needs = {
        "dmc": ["env.id=cartpole-swingup"],
        "gym": ["env.id=MountainCarContinuous-v0"],
        "urdf": [f"env.urdf='{URDF}'"],
        "mjcf": [f"env.mjcf='{ROOT}/examples/mjcf/scene.xml'"],
        "learned": [f"env.run='{ROOT}/tests/formats/1/algorithm-dyna'"],
        "torchrl": ["env.factory=torchrl.envs.PendulumEnv"],
    }
    steps(*needs.get(env, []), env=env, algorithm="dqn" if env in DISCRETE else "sac")


@pytest.mark.parametrize("algorithm", [name for name in options("algorithm") if name != "bc"])
def test_every_algorithm_steps(algorithm):
    steps(algorithm=algorithm, env="cartpole" if algorithm == "dqn" else "pendulum")


PAIRINGS = {
    "algorithm/exploration": (
        "ddpg",
        {"correlated": ("sac", "pendulum"), "epsilon": ("dqn", "cartpole"), "policy": ("sac", "pendulum")},
    ),
    "algorithm/learner": ("dyna", {"dqn": ("dyna", "cartpole")}),
    "model/dynamics": ("dyna", {}),
    "model/preprocessor": ("ddpg", {"conv": ("ddpg", "lights"), "gru": ("ppo", "pendulum")}),
    "model/critic": ("ddpg", {"policy": ("dqn", "cartpole"), "value": ("ppo", "pendulum")}),
    "model/policy": (
        "ppo",
        {
            "categorical": ("ppo", "cartpole"),
            "deterministic": ("ddpg", "pendulum"),
            "greedy": ("dqn", "cartpole"),
        },
    ),
}


@pytest.mark.parametrize(("group", "option"), [(g, option) for g in PAIRINGS for option in options(g)])
def test_every_part_steps(group, option):
    usual, special = PAIRINGS[group]
    algorithm, env = special.get(option, (usual, "pendulum"))
    steps(f"{group}={option}", algorithm=algorithm, env=env)


@pytest.mark.parametrize(
    "preset", sorted((ROOT / "conf/preset").glob("*/*.yaml")), ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_every_preset_is_valid_and_can_be_dropped(preset):
    choices = [f"algorithm={preset.parent.name}", f"env={preset.stem}"]
    plan(tuned := resolved(*choices))
    assert resolved(*choices, "preset=none") != tuned
    assert resolved(*choices, "algorithm.gamma=0.123")["algorithm"]["gamma"] == 0.123


class Checked(Exception):
    pass


@pytest.mark.parametrize(
    "choice", [f"{group}={option}" for group in ("experiment", "search") for option in options(group)]
)
def test_every_job_of_every_experiment_and_search_is_valid(choice, monkeypatch):
    def check(jobs, **_):
        for job in jobs if isinstance(jobs, list) else [jobs]:
            plan(job.config)
        raise Checked

    for name in ("verbs.train.check", "sweeps.grid.check_all", "sweeps.search.check_all"):
        monkeypatch.setattr(f"rl_lab.app.{name}", check)
    with pytest.raises(Checked):
        train([choice, "seed=0", *(["data.path=log.npz"] if choice == "search=bc" else [])])


def test_every_algorithm_has_a_search_space():
    assert options("search") == options("algorithm")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("algorithm.gama=0.9", ["algorithm.gama", "'gamma'"]),
        ("+algorithm.gama=0.9", ["algorithm.gama", "'gamma'"]),
        ("+model.policy.hiden=[3]", ["model.policy.hiden", "'hidden'"]),
        ("modle.policy.hidden=[3]", ["modle", "'model'"]),
        ("algoritm=sac", ["algoritm", "'algorithm'"]),
        ("model/polcy=tanh", ["model/polcy", "'policy'"]),
        ("algorithm=sacc", ["algorithm=sacc", "'sac'"]),
        ("env=a1 env.engine=mujoco", ["env/engine=mujoco"]),
        ("env=a1 env.sensors=[imu,motors]", ["env/sensors=[imu,motors]"]),
        ("algorithm=dyna algorithm.learner=td3", ["algorithm/learner=td3"]),
        ("env/engine=mujoco", ["env/engine", "env=a1"]),
        ("model/dynamics=mlp", ["model/dynamics", "algorithm=dyna"]),
        ("algorithm=shared", ["algorithm=shared"]),
        ("algorithm=shared/off_policy", ["algorithm=shared/off_policy", "no such option"]),
        ("env=a1 env/sensors=[motors,imo]", ["env/sensors=imo", "'imu'"]),
        ("preset=nome", ["preset=nome", "'none'"]),
        ("env=gym", ["env.id", "required"]),
        ("env=gym env.id=Pendulm-v1", ["Pendulm-v1", "'Pendulum-v1'"]),
        ("env.kwargs.g=3", ["+env.kwargs.g"]),
        ("algorithm.gamma=1.5", ["algorithm.gamma=1.5"]),
        ("algorithm.gamma.end=1.5", ["algorithm.gamma.end=1.5"]),
        ("algorithm.gamma=nan", ["algorithm.gamma=nan"]),
        ("steps=0", ["steps=0"]),
        ("steps=10.5", ["steps=10.5"]),
        ("steps=inf", ["steps=inf"]),
        ("steps=1e12 algorithm.replay_capacity=1e12", ["algorithm.replay_capacity", "GiB"]),
        ("name=${nowhere}", ["name", "nowhere"]),
        ("name=${name}", ["name"]),
        ("name=café", ["name=café", "\"name='café'\""]),
        ("seed=0,1", ["seed=0,1", "-m"]),
        ("statsu", ["statsu", "'status'"]),
        ("--steps 5", ["--steps", "KEY=VALUE"]),
        ("--config-dir absent", ["absent", "no such folder"]),
        ("--config-name absent", ["absent"]),
        ("+logger=wandb", ["logger"]),
        ("logger=wandb +logger.projet=x", ["logger.projet", "'project'"]),
        ("+logger.project=x", ["logger.project"]),
        ("~env", ["env"]),
        ("model=5", ["model=5", "group"]),
        ("model.policy.hidden=[1000000,1000000]", ["model.policy.hidden"]),
        ("-m search=sac,ppo", ["search=ppo", "search=sac", "its own"]),
        ("-m experiment=zoo,precision seed=range(5000)", ["10,000"]),
        ("hydra.run.dir=/dev/null/run", ["/dev/null/run", "hydra.run.dir"]),
        ("-m hydra/launcher=jobib", ["hydra/launcher=jobib", "'joblib'"]),
        ("-m hydra/launcher=joblib hydra.launcher.njobs=2", ["hydra.launcher.njobs", "'n_jobs'"]),
        ("-m hydra/launcher=basic,joblib", ["cannot be swept"]),
        ("-m seed=range(1000000000000)", ["10,000", "seed"]),
        ("-m seed=range(0)", ["from 1"]),
        ("-m seed=0,0", ["share"]),
        ("-m seed=0,1 hydra.sweep.subdir=..", ["inside"]),
        ("-m algorithm.gamma=interval(0,1)", ["search="]),
        ("search=sac hydra.sweeper.n_trials=0", ["n_trials=0"]),
        ("-m hydra/sweeper=optuna", ["something to search"]),
        pytest.param("name=" + "[" * 3000 + "]" * 3000, ["nested"], id="deep"),
    ],
)
def test_a_mistake_is_refused_by_name_before_any_folder_exists(arguments, words, here):
    with pytest.raises(UserError) as refusal:
        train(arguments.split())
    assert all(word in str(refusal.value) for word in words), refusal.value
    assert len(str(refusal.value).splitlines()) <= 4
    assert not list(here.iterdir())


def test_a_missing_extra_is_named(monkeypatch):
    Composer()
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "joblib.yaml")
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_joblib_launcher", None)
    with pytest.raises(UserError, match=r"pip install '\.\[sweeps\]'"):
        train(["-m", "hydra/launcher=joblib"])


CLEAN = "# @package _global_\nname: Zoë\nsteps: 1000000\nalgorithm:\n  tau: 0.001\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "# Zoë's run\n" + CLEAN,
        "---\n" + CLEAN,
        "# 10\xa0Hz\n" + CLEAN.replace("0.001", "0.001  # 1\xa0in 1,000"),
        CLEAN.replace("1000000", "1e6").replace("0.001", "1e-3"),
        CLEAN.replace("1000000", "1_000_000"),
    ],
)
def test_yaml_as_people_save_it_gives_the_same_config(text, here):
    write(here / "my files/experiment/mine.yaml", text)
    config = resolved("experiment=mine", folder=here / "my files")
    assert config == resolved("name='Zoë'", "steps=1000000", "algorithm.tau=0.001")
    assert type(config["steps"]) is int


def test_a_no_break_space_inside_quotes_is_text(here):
    write(here / "experiment/mine.yaml", CLEAN.replace("Zoë", '"10\xa0Hz"'))
    assert resolved("experiment=mine", folder=here)["name"] == "10\xa0Hz"


@pytest.mark.parametrize("name", ["10\xa0Hz", 'a "long"\xa0name ' * 12], ids=["short", "wrapped"])
def test_a_config_that_we_wrote_with_no_break_spaces_reads_back(name, here):
    write(here / "experiment/mine.yaml", "# @package _global_\n" + as_yaml({"name": name}))
    assert resolved("experiment=mine", folder=here)["name"] == name


NESTED = "a0: x\n" + "".join(f"a{n + 1}: {f'${{a{n}}}' * 10}\n" for n in range(10))
BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("Zoë", "no"), ["name", "quotes"]),
        (CLEAN.replace("tau", "tua"), ["algorithm.tua", "'tau'"]),
        (CLEAN.replace("  tau", "\ttau"), ["mine.yaml, line 5"]),
        (CLEAN.replace("steps: ", "steps:\xa0"), ["mine.yaml, line 3", "no-break spaces"]),
        (CLEAN.replace("  tau", "\xa0\xa0tau"), ["mine.yaml, line 5", "no-break spaces"]),
        (CLEAN.replace("Zoë", "Zoë\xa0"), ["mine.yaml, line 2", "no-break spaces"]),
        (CLEAN.replace("Zoë", "Zoë\xa0# hers"), ["mine.yaml, line 2", "no-break spaces"]),
        (CLEAN + "steps: 5\n", ["mine.yaml, line 6", "duplicate key steps"]),
        (CLEAN.replace("Zoë", "${oops"), ["mine.yaml", "name"]),
        (CLEAN.encode("cp1252"), ["mine.yaml", "UTF-8"]),
        (CLEAN.encode("utf-16"), ["mine.yaml", "UTF-8"]),
        (CLEAN.partition("\n")[2], ["# @package _global_"]),
        ("steps:5", ["mine.yaml", "key: value"]),
        ("defaults: [mine]", ["itself"]),
        ("defaults: 5", ["defaults"]),
        (BOMB, ["20,000"]),
        ("a: &a [*a]", ["20,000"]),
        ("a: " + "[" * 5000 + "]" * 5000, ["32 deep"]),
        (CLEAN + NESTED, ["20,000 others"]),
        (CLEAN + NESTED.replace("{a", "{.a"), ["20,000 others"]),
        ("#" * 300_000, ["250,000 bytes"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(content, words, here):
    write(here / "experiment/mine.yaml", content)
    with pytest.raises(UserError) as refusal:
        train(["--config-dir", ".", "experiment=mine"])
    assert all(word in str(refusal.value) for word in words), refusal.value
    assert not (here / "outputs").exists()


def test_a_users_file_wins_over_a_packaged_one(here, caplog):
    write(here / "env/pendulum.yaml", "_target_: rl_lab.envs.gym.make\nid: MountainCarContinuous-v0\n")
    caplog.set_level("INFO", "rl_lab")
    run = train(["--config-dir", ".", *tiny("steps=1")])
    assert read_config(run)["env"]["id"] == "MountainCarContinuous-v0"
    assert "pendulum.yaml replaces the packaged file" in caplog.text


def test_a_urdf_is_stored_by_its_absolute_path(here):
    (here / "robot.urdf").write_bytes(URDF.read_bytes())
    assert Path(resolved("env=urdf", "env.urdf=robot.urdf")["env"]["urdf"]) == here / "robot.urdf"


@pytest.mark.parametrize("name", ["no", "1e6", "null", "1_0"])
def test_a_runs_config_can_be_run_again(name):
    first = train(tiny("steps=1", f"name='{name}'", "algorithm.tau=1e-6"))
    again = train(["--config-path", str(first)])
    assert again != first and read_config(again) == read_config(first)
    assert (read_config(again)["name"], read_config(again)["algorithm"]["tau"]) == (name, 0.000001)


def refusal(*arguments):
    with pytest.raises(UserError) as refused:
        train(arguments)
    return str(refused.value)


@pytest.mark.parametrize(
    ("typed", "key", "value"),
    [
        ('+env.kwargs.pose={"*_knee": 0.8, "hip": [1, 2]}', "pose", {"*_knee": 0.8, "hip": [1, 2]}),
        ("+env.kwargs.label=Zoë's (2)", "label", "Zoë's (2)"),
    ],
)
def test_the_spelling_that_an_error_offers_means_what_was_typed(typed, key, value):
    (offered,) = shlex.split(refusal(typed).rpartition("quotes: ")[2])
    assert resolved(offered)["env"]["kwargs"][key] == value


def test_a_plus_is_offered_only_where_it_helps():
    assert "+algorithm" not in refusal("algorithm.colour=3")
    assert "+env.kwargs.g=" in refusal("env.kwargs.g=3")


def test_numbers_in_quotes_are_stored_as_numbers(here):
    write(here / "experiment/mine.yaml", "# @package _global_\nsteps: '20'\nseed: '3'\n")
    config = resolved("experiment=mine", folder=here)
    assert (config["steps"], config["seed"]) == (20, 3)


def test_chdir_makes_the_runs_folder_the_current_one(here):
    write(
        here / "scribe.py",
        "import gymnasium\nclass Scribe(gymnasium.Wrapper):\n    def reset(self, **options):\n"
        "        open('notes.txt', 'w').close()\n        return super().reset(**options)\n",
    )
    run = train(tiny("steps=1", "hydra.job.chdir=True", "+env.wrappers.w._target_=scribe.Scribe"))
    assert list(here.rglob("notes.txt")) == [run / "notes.txt"]
    assert Path.cwd() == here


def test_help_fits_two_screens_and_lists_only_the_product(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    cli.run(["--help"])
    lines = capsys.readouterr().out.splitlines()
    assert sum(len(line) // 81 + 1 for line in lines) <= 48
    assert "a1_velocity" in str(lines) and "dyna_gain" not in str(lines) and "arm" not in str(lines)


@pytest.mark.parametrize(
    ("line", "offered"),
    [("rl-lab re", ["resume", "report"]), ("rl-lab env=ho", ["env=hopper"]), ("rl-lab eval ", [])],
)
def test_tab_completion(line, offered, capsys, monkeypatch):
    monkeypatch.setenv("COMP_LINE", line)
    cli.run(["-sc", "query=bash"])
    assert capsys.readouterr().out.split() == offered
