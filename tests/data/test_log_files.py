"""Logs as people save them give the same transitions, or a message that names the cause."""

import gzip
import tracemalloc
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import toys
from gymnasium import spaces

from rl_lab.core.errors import UserError
from rl_lab.core.specs import Transition
from rl_lab.data.logs.settings import DataSettings

pytestmark = pytest.mark.usefixtures("here")

CLEAN = """\
observation.0,action.0,reward,next_observation.0,terminated,truncated
0.5,2,1.5,1.5,0,0
1.5,-1,2,2.5,1,0
7,0,3,8,0,0
8,1,4,9,0,0
"""
EXPECTED = [[0.5, 1, 1.5, 1.5, 0], [1.5, -0.5, 2, 2.5, 2], [7, 0, 3, 8, 0], [8, 0.5, 4, 9, 1]]
"""Observation, action scaled from [-2, 2], reward, next observation, 1 if truncated or 2 if terminated."""
ARRAYS = {
    "observations": [[0.5], [1.5], [7], [8]],
    "actions": [[2], [-1], [0], [1]],
    "rewards": [1.5, 2, 3, 4],
    "next_observations": [[1.5], [2.5], [8], [9]],
    "terminations": [False, True, False, False],
    "truncations": [False] * 4,
}


def codec(factory=None):
    return toys.log_codec(toys.batched(factory or partial(toys.Counting, spaces.Box(-2, 2, (1,)))))


def load(file, factory=None, **settings):
    return codec(factory).read(DataSettings(path=str(file), **settings), np.random.default_rng(0))


def from_text(text, factory=None, **settings):
    Path("log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load("log.csv", factory, **settings)


def from_arrays(**changes):
    np.savez("log.npz", **{key: value for key, value in (ARRAYS | changes).items() if value is not None})
    return load("log.npz")


def held(log):
    return np.column_stack([*log.steps(np.arange(len(log)))[:4], log.done]).tolist()


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


UNTIDY = {
    "clean": CLEAN,
    "order": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "case": CLEAN.upper(),
    "brackets": CLEAN.replace(".0,", "[0],"),
    "extra column": each_line(lambda line: f'"tür, 1",{line},x'),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".5", ",5"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n \n"),
    "title": 'Robot 7, "Tuesday\n\n' + CLEAN + "# stopped\n",
    "trailing commas": each_line(lambda line: line + ","),
    "words": CLEAN.replace(",1,0\n", ",TRUE,false\n").replace(",0,0\n", ",False,\n"),
    "final observations": "observation.0,action,reward,terminated\n"
    "0.5,2,1.5,0\n1.5,-1,2,1\n2.5,,,\n7,0,3,0\n8,1,4,0\n9,,,\n",
    "flag on the final observation": "episode,observation.0,action,reward,terminated\n"
    "a,0.5,2,1.5,0\na,1.5,-1,2,0\na,2.5,,,1\nb,7,0,3,0\nb,8,1,4,0\nb,9,,,\n",
}


@pytest.mark.parametrize("name", UNTIDY)
def test_an_untidy_csv_gives_the_same_transitions(name):
    log = from_text(UNTIDY[name])
    assert held(log) == EXPECTED
    assert "Left out" not in log.summary() and "gap" not in log.summary()


def test_a_compressed_csv_is_read_unless_it_is_cut_short():
    Path("log.csv.gz").write_bytes(packed := gzip.compress(UNTIDY["title"].encode()))
    assert held(load("log.csv.gz")) == EXPECTED
    Path("log.csv.gz").write_bytes(packed[:-12])
    with pytest.raises(UserError, match="not a whole gzip file"):
        load("log.csv.gz")


def test_any_column_can_be_named():
    text = CLEAN.replace("action.0", "Torque (N m)").replace("terminated", "done")
    columns = {"action": {"0": "Torque (N m)"}, "terminated": "done"}
    assert held(from_text(text, columns=columns)) == EXPECTED
    assert not from_text(CLEAN, columns={"reward": None}).has_rewards
    with pytest.raises(UserError, match=r"data.columns.time=Zeit: it has no such column"):
        from_text(CLEAN, columns={"time": "Zeit"})
    with pytest.raises(UserError, match=r"data.columns.tim: unknown key. Did you mean 'time'"):
        from_text(CLEAN, columns={"tim": "reward"})


def test_rows_keep_their_lines_and_values_across_chunks(monkeypatch):
    monkeypatch.setattr("rl_lab.data.logs.csv_file.CHUNK_CELLS", 0)
    rows = [f'{at},0,"a, ""b""\n c"\n#, "d\n"\n' for at in range(250)]  # Four lines each.
    text = "observation.0,action.0,remark\n" + "".join(rows)
    assert [row[0] for row in held(from_text(text))] == list(range(249))
    with pytest.raises(UserError, match="'x' in line 963"):
        from_text(text.replace("240,", "x,"))


def test_an_npz_gives_the_same_transitions_and_names_what_it_passes_over():
    assert held(log := from_arrays()) == EXPECTED
    assert log.summary() == "4 transitions in 2 episodes, with 1 termination."
    log = from_arrays(actions=[2, -1, 0, 1], rewards=[[1.5], [2], [3], [4]], infos=np.array([{}] * 4))
    assert held(log) == EXPECTED and log.notes == ["Not used: the array infos."]


def test_one_more_observation_than_actions_is_the_last_outcome():
    log = from_arrays(observations=[0, 1, 2, 3, 4], next_observations=None, terminations=[0, 0, 0, 1])
    assert [row[3:] for row in held(log)] == [[1, 0], [2, 0], [3, 0], [4, 2]] and not log.notes


def test_without_next_observations_no_transition_spans_a_reset_and_no_termination_is_lost():
    log = from_arrays(next_observations=None)
    assert held(log) == [[0.5, 1, 1.5 + 2, 1.5, 2], [7, 0, 3, 8, 1]]
    assert "next observation: 2 rows" in log.summary() and "follows: 1 termination" in log.summary()


def test_gaps_and_nans_cut_episodes_and_are_counted():
    rows = [f"{at},0,1,{at + 1}" for at in (0, 1, 2, 3, 4, 7, 8)]
    rows[2] = "2,0,nan,3"
    log = from_text("\n".join(["observation.0,action.0,reward,next_observation.0", *rows, "9,0"]))
    assert [(row[0], row[4]) for row in held(log)] == [(0, 0), (1, 1), (3, 0), (4, 1), (7, 0), (8, 1)]
    assert "value: 2 rows, from line 4" in log.summary() and "1 gap, the first after line 6" in log.summary()
    log.n_step = 5
    assert log.sample((1, 200), 1.0)[0].reward.max() == 2


@pytest.mark.parametrize("third", ["#N/A,0,1", "#DIV/0!,-0.5,1e-3", "# 2,0,1"])
def test_a_step_behind_a_hash_is_not_bridged(third):
    rows = ["0,0,1", "# a note, no step, 3 cells", "#,,", "1,0,1", third, "3,0,1", "4,0,1"]
    log = from_text("\n".join(["observation.0,action.0,reward", *rows]))
    assert [(row[0], row[3]) for row in held(log)] == [(0, 1), (3, 4)]
    assert "value: 1 row, from line 6" in log.summary()


def test_labels_that_look_like_comments_are_named_as_the_cause():
    with pytest.raises(UserError, match="every row begins with #"):
        from_text("episode,observation.0,action.0\n#1,0,0\n#1,1,0\n#1,2,0\n")
    assert len(from_text("observation.0,episode,action.0\n0,#1,0\n1,#1,0\n2,#1,0\n")) == 2


@pytest.mark.parametrize("clock", ["{}", "1700000000.{:02}", "2026-01-01T10:00:{:02}"])
def test_a_clock_shows_the_gaps_where_there_is_no_next_observation(clock):
    rows = [f"{clock.format(at)},{'' if at == 3 else at},0" for at in (0, 1, 2, 3, 4, 5, 8, 9)]
    log = from_text("\n".join(["Time (s),observation.0,action.0", *rows]))
    assert [(row[0], *row[3:]) for row in held(log)] == [(0, 1, 0), (1, 2, 1), (4, 5, 1), (8, 9, 1)]
    assert not log.has_rewards and "1 gap, the first after line 7" in log.summary()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN.splitlines()[0], "no whole transition"),
        (CLEAN.replace("action.0", "torque"), "no column is named action.0.*torque"),
        (CLEAN.replace("reward", "Action.0").replace("action.0", "ACTION.0"), "more than one column"),
        (CLEAN.replace("7,0", "7,2.5"), "action.0 is 2.5 in line 4, and this env takes -2 to 2"),
        (CLEAN.replace("7,0", "7 rad,0"), "observation.0 is '7 rad' in line 4"),
        (CLEAN.replace("7,0", "7\0.5,0"), "observation.0 is '7.*5' in line 4"),
        (CLEAN.replace("7,0", "7,5,0"), "line 4 has 7 cells"),
        (CLEAN.replace("7,0,", "7,"), "line 4 has 5 cells"),
        (CLEAN.replace("7,0", '"7,0'), "quotes"),
        (CLEAN.replace(",1,0\n", ",2,0\n"), "terminations is 2 in line 3"),
        (CLEAN.replace("terminated", "done"), "done may mark terminations or time limits"),
        (CLEAN.replace(",", ";").replace("7", "7,000"), "both commas and points"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_a_csv_that_cannot_be_read_names_the_cause(text, message):
    with pytest.raises(UserError, match=f"data.path=log.csv: .*{message}"):
        from_text(text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": np.zeros((4, 2))}, r"\(4, 2\), and this env needs \(steps, 1\), for observation.0"),
        ({"rewards": [1, 2]}, "rewards has 2 rows, and observations has 4"),
        ({"actions": None}, "no array actions"),
        ({"actions": [0, 0, -3, 0]}, "action.0 is -3 in row 2"),
    ],
)
def test_an_npz_that_cannot_be_read_names_the_cause(changes, message):
    with pytest.raises(UserError, match=message):
        from_arrays(**changes)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled_and_damage_is_named():
    with pytest.raises(UserError, match="rewards is not an array of numbers"):
        from_arrays(rewards=np.array([Trap()] * 4))
    assert not Path("unpickled").exists()
    from_arrays()
    whole = Path("log.npz").read_bytes()
    for damaged in (whole[:-30], whole[:200] + b"\xff" + whole[201:]):
        Path("log.npz").write_bytes(damaged)
        with pytest.raises(UserError, match=r"numpy\.savez"):
            load("log.npz")


def test_a_reading_that_overshoots_is_noted_and_one_in_another_unit_is_refused():
    def pendulum(speeds, **settings):
        text = "observation.0,observation.1,observation.2,action.0\n"
        text += "".join(f"1,0,{speed},0\n" for speed in speeds)
        return from_text(text, partial(gymnasium.make, "Pendulum-v1"), **settings)

    assert "observation.2 lies outside the env's -8 to 8 in 2 rows" in pendulum([9, 9] + [0] * 9).summary()
    for speeds in ([11.46] * 8, [57, 115] + [0] * 20):  # Always a little outside, or now and then far.
        with pytest.raises(UserError, match=r"observation.2 lies outside the env's -8 to 8 .* Convert it"):
            pendulum(speeds)
    assert "Taken as it is, though observation.2" in pendulum([11.46] * 8, strict=False).summary()


class Nested(gymnasium.Env):
    observation_space = spaces.Dict(
        grid=spaces.Box(0, 255, (2, 3), np.uint8),
        mode=spaces.Discrete(3, start=5),
        pair=spaces.MultiDiscrete([2, 4]),
        privileged=spaces.Box(-1, 1, (2,)),
    )

    def __init__(self, action_space):
        self.action_space = action_space
        self.observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.1, False, False, {}


@pytest.mark.parametrize("file", ["log.npz", "log.csv"])
@pytest.mark.parametrize(
    "actions",
    [spaces.Discrete(4, start=-1), spaces.Dict(arm=spaces.Box(0, 9, (2,)), leg=spaces.Box(-3, 1, (1, 2)))],
    ids=["discrete", "dict"],
)
def test_any_spaces_come_back_as_they_were_written(file, actions):
    env, rng = toys.batched(partial(Nested, actions), max_episode_steps=5), np.random.default_rng(0)
    steps = [env.step(env.codec.spec().random_actions(1, rng)) for _ in range(20)]
    steps = Transition(*map(np.concatenate, zip(*steps, strict=True)))
    toys.log_codec(env).write(Path(file), steps)
    log = load(file, partial(Nested, actions))
    assert log.summary() == "20 transitions in 4 episodes, with 0 terminations."
    for read, written in zip(log.steps(np.arange(20)), steps, strict=False):
        assert read.numpy() == pytest.approx(written.astype(float), abs=1e-6)


def test_an_npz_may_hold_each_part_of_the_observation_apart():
    parts = {"grid": np.full((3, 2, 3), 9), "mode": [5, 7, 6], "pair": [[1, 3]] * 3}
    arrays = {f"observations.{name}": part for name, part in parts.items()} | {"actions": [1, 0.5, 1]}
    factory = partial(Nested, spaces.Discrete(2))
    np.savez("log.npz", **arrays)
    with pytest.raises(UserError, match=r"lacks observations\.privileged"):
        load("log.npz", factory)
    np.savez("log.npz", **(arrays := arrays | {"observations.privileged": np.zeros((3, 2))}))
    with pytest.raises(UserError, match=r"action\.0 is 0\.5 in row 1, and this env takes whole numbers"):
        load("log.npz", factory)
    np.savez("log.npz", **arrays | {"actions": [1, 0, 1]})
    assert load("log.npz", factory).steps(np.array([1]))[0][0].tolist() == [9] * 6 + [
        0,
        0,
        1,
        0,
        1,
        0,
        0,
        0,
        1,
        0,
        0,
    ]


def test_a_large_log_is_read_without_copies_of_it():
    """NumPy's memory only: the table's. The log's own rows are PyTorch's, and fill as the table is freed."""
    rows = np.zeros((400_000, 3), np.float32)
    np.savez("log.npz", observations=rows, next_observations=rows, actions=rows[:, 0], rewards=rows[:, 0])
    reader = codec(toys.Static)
    tracemalloc.start()
    log = reader.read(DataSettings(path="log.npz"), np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(log) == len(rows) and peak < 1.5 * Path("log.npz").stat().st_size
