"""What config.yaml records is what ran: every key of every packaged algorithm reaches its object."""

import dataclasses
import functools

import pytest
from lab_kit import ROOT, checkpoint, resolved, rows, tiny

from rl_lab import train
from rl_lab.app.runs.schema import plan
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import read_config

pytestmark = pytest.mark.usefixtures("here")

ALGORITHMS = [[f"algorithm={file.stem}"] for file in sorted((ROOT / "conf/algorithm").glob("*.yaml"))]
ALGORITHMS[ALGORITHMS.index(["algorithm=bc"])].append("data.path=log.npz")
LEARNERS = [
    ["algorithm=dyna", f"algorithm/learner={file.stem}"]
    for file in sorted((ROOT / "conf/algorithm/learner").glob("*.yaml"))
]


def changes(config):
    """Another value for each number, switch and null of the algorithm."""
    others = {
        bool: lambda v: not v,
        int: lambda v: v * 2 or 1,
        float: lambda v: v * 0.5 or 0.25,
        type(None): lambda _: 7,
    }
    settings = flatten(config["algorithm"])
    settings.pop("critic_layer_norm", None)  # It has one valid value.
    settings.pop("guide", None)  # It is a name.
    return {key: others[type(value)](value) for key, value in settings.items() if type(value) in others}


def arguments(value):
    """What an object is built with, as nested dicts."""
    if isinstance(value, functools.partial):
        value = value.keywords
    if dataclasses.is_dataclass(value):
        value = vars(value)
    return {key: arguments(item) for key, item in value.items()} if isinstance(value, dict) else value


@pytest.mark.parametrize("choice", ALGORITHMS + LEARNERS, ids=" ".join)
def test_every_key_is_handed_to_the_agent_or_the_learner(choice):
    changed = changes(resolved(*choice))
    spellings = ["algorithm", "+algorithm"] if choice in LEARNERS else ["algorithm"]
    for spelling in spellings:
        config = resolved(*choice, *(f"{spelling}.{key}={value}" for key, value in changed.items()))
        checked = plan(config)
        handed = flatten(arguments(checked.make_agent)) | flatten(arguments(checked.make_learner))
        assert {key: handed[key] for key in changed} == changed
        assert (
            changes(config).keys() == changed.keys()
            and changed.items() <= flatten(config["algorithm"]).items()
        )


def test_a_key_under_the_learner_is_refused_with_its_right_name(here):
    (here / "experiment").mkdir()
    (here / "experiment/mine.yaml").write_text("# @package _global_\nalgorithm: {learner: {tau: 0.5}}\n")
    for override in ("algorithm.learner.tau=0.1", "+algorithm.learner.tau=0.1", "experiment=mine"):
        with pytest.raises(UserError, match=r"Write algorithm\.tau\."):
            resolved("algorithm=dyna", override, folders=[here])


@pytest.mark.parametrize("algorithm", ["sac", "ppo"])
def test_a_model_that_nothing_would_use_is_refused(algorithm):
    with pytest.raises(UserError, match="algorithm=dyna"):
        train(tiny("+model/dynamics=mlp", algorithm=algorithm))


def ramp(key, start, end):
    return f"{key}={{start:{start},end:{end},after:45,steps:20}}"


PRIORITIZED = ["prioritized.enabled=true", "prioritized.epsilon=0.1"]
IN_PLAY = {
    "ddpg": [*PRIORITIZED, "target_noise=1.0", "max_grad_norm=0.01", "huber_threshold=0.1"],
    "sac": [*PRIORITIZED, ramp("gamma", 0.9, 0.99), ramp("pessimism", 0.2, 1.0), "replay_capacity=30"],
    "dqn": [
        *PRIORITIZED,
        ramp("exploration.epsilon", 1.0, 0.1),
        *("target_every=7", "max_grad_norm=0.01", "huber_threshold=0.5", "lr=0.1"),
    ],
    "ppo": ["clip=0.001"],
    "dyna": [*PRIORITIZED, "fit.max_updates=150", "fit.patience=1", "fit.lr=0.3", "real_ratio=0.5"],
}
"""Settings under which every key has a part in a short run."""


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", IN_PLAY)
def test_every_key_changes_the_run(algorithm):
    def outcome(*more):
        settings = [f"algorithm.{setting}" for setting in (*IN_PLAY[algorithm], *more)]
        run = train(tiny("steps=80", *settings, algorithm=algorithm, env=env))
        return run, (rows(run), checkpoint(run))

    env = "cartpole" if algorithm == "dqn" else "pendulum"
    run, usual = outcome()
    idle = []
    for key, value in changes(read_config(run)).items():
        try:
            if all(outcome(f"{key}={other}")[1] == usual for other in (value, 1)):
                idle.append(key)
        except UserError as refusal:
            assert key.rpartition(".")[2] in str(refusal)
    assert set(idle) <= {"hindsight.share", "init_lr_fraction"}, " ".join(idle)  # They need goals, and init.
