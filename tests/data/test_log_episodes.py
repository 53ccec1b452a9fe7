"""A log's episodes are told apart, and its rate and its meaning are held against the env's."""

from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import toys
from gymnasium import spaces
from lab_kit import tiny

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError
from rl_lab.core.specs import Transition
from rl_lab.data.logs.settings import DataSettings
from rl_lab.envs.build import build_eval_env
from rl_lab.runtime.upgrade.format_2_to_3 import logs

pytestmark = pytest.mark.usefixtures("here")

SECONDS = np.array([0, 0.05, 0.1, 0.15, 60, 60.05, 60.1, 60.15])
TWO_EPISODES = [0, 1, 2, 4, 5, 6]
"""Of eight rows without next observations, those that begin a transition."""


class TwentyHertz(toys.Counting):
    dt = 0.05


def read(name, cells, file="log.csv", **settings):
    """A log whose observation is the row's number, beside the column `name`."""
    rows = [f"{cell},{row},0\n" for row, cell in enumerate(cells)]
    Path(file).write_text(f"{name},observation.0,action.0\n" + "".join(rows))
    codec = toys.log_codec(toys.batched(partial(TwentyHertz, spaces.Box(-2, 2, (1,)))))
    return codec.read(DataSettings(**{"path": file} | settings), np.random.default_rng(0))


def begun(log):
    return log.steps(np.arange(len(log)))[0].ravel().tolist()


def dates(seconds, form="%Y-%m-%dT%H:%M:%S"):
    return [(datetime(2025, 3, 1, 10) + timedelta(seconds=float(at))).strftime(form) for at in seconds]


MARKED = {
    "episode": ["take0", "", "", "", "take1", "", "", ""],
    "Episode number": [1, 1, "", 1, 2, 2, 2, ""],
    "episode_index": [1.1] * 4 + ["1.10"] * 4,
    "episodes": ["new", "", "", ""] * 2,
    "ep": ["a b", "a\N{NO-BREAK SPACE}b", "a  b ", "a b", *["c"] * 4],
    "is_first": [1, 0, 0, 0] * 2,
    "is_terminal": [0, 0, 0, 1] * 2,
    "isLast": [False, False, False, True] * 2,
    "frame_index": [0, 1, 2, 3] * 2,
    "t": [0, 1, 2, 3] * 2,
    "Time (ms)": 1000 * SECONDS,
    "%time": [1_700_000_000 * 10**9 + round(at * 1e9) for at in SECONDS],
    "header.stamp": 1_700_000_000 + SECONDS,
    "header.stamp.nanosec,header.stamp.sec": [f"{round(at % 1 * 1e9)},{int(at)}" for at in SECONDS],
    "timestamp": dates(SECONDS),
    "datetime": dates(SECONDS, "%d/%m/%Y %H:%M:%S.%f"),
}


@pytest.mark.parametrize("name", MARKED)
def test_no_transition_joins_two_episodes(name):
    log = read(name, MARKED[name])
    assert begun(log) == TWO_EPISODES and "in 2 episodes" in log.summary()
    assert "Not used" not in log.summary()


def test_a_row_without_its_label_or_its_stamp_hides_no_boundary():
    assert begun(read("episode", [0, 0, 0, 0, "", 1, 1, 1])) == [0, 1, 2, 5, 6]
    assert begun(read("time", [*SECONDS[:4], "", *SECONDS[5:]])) == [0, 1, 2, 5, 6]
    with pytest.raises(UserError, match="mostly empty, and first given in line 5"):
        read("episode", ["", "", "", "a", "", "", "", "b"])


def test_a_column_that_may_mark_episodes_must_be_named():
    with pytest.raises(UserError, match=r"would be joined.* \+data.columns.episode=trial"):
        read("trial", [0] * 4 + [1] * 4)
    assert begun(read("trial", [0] * 4 + [1] * 4, columns={"episode": "trial"})) == TWO_EPISODES
    with pytest.raises(UserError, match=r"would be joined, and done"):  # It alone marks the time limit.
        read("terminated,done", ["0,0", "0,0", "0,0", "0,1"] * 2)


@pytest.mark.parametrize(
    ("name", "cells", "rate"),
    [
        ("time", np.arange(8) / 5, 5),
        ("time", np.arange(8) / 25, 25),
        ("time", np.arange(8), 1),
        ("time_ms", np.arange(8) / 20, "2e.04"),
        ("time", dates(np.arange(40) / 10), 10),
    ],
)
def test_a_log_at_another_rate_is_refused(name, cells, rate):
    with pytest.raises(UserError, match=f"it has {rate} Hz, and this env acts at 20 Hz"):
        read(name, cells)
    assert len(read(name, cells, columns={"time": None}, strict=False)) == len(cells) - 1


def test_a_measured_clock_may_jitter_run_late_and_drop_rows():
    rng = np.random.default_rng(0)
    steps = np.flatnonzero(rng.random(300) > 0.2)
    log = read("time", 0.052 * steps + rng.uniform(-0.01, 0.01, len(steps)))
    assert begun(log) == np.flatnonzero(np.diff(steps) == 1).tolist()


def test_a_second_that_lacks_rows_is_left_out():
    seconds = np.delete(np.arange(120) / 20, range(45, 55))
    assert begun(read("time", dates(seconds))) == [*range(39), *range(50, 109)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [(name, MARKED[name]) for name in ("episode", "is_terminal", "Time (ms)")] + [("time", np.arange(8) / 5)],
)
def test_a_format_2_run_goes_on_reading_its_log_as_one_episode(name, cells):
    Path("kept/log").mkdir(parents=True)
    read(name, cells, "kept/log/log.csv", strict=False)
    data = {"path": "kept/log/log.csv"}
    logs.upgrade(data, Path())
    assert begun(read(name, cells, **data)) == list(range(7))


def a1(*overrides):
    composer = Composer()
    settings, make = plan_env(composer.resolve(composer.compose(tiny(*overrides, env="a1")))["env"])
    return build_eval_env(make, settings)


def test_a_recorded_log_is_matched_by_name_and_refused_where_it_means_something_else():
    env, rng = a1(), np.random.default_rng(0)
    env.start(rng)
    steps = [env.step(env.codec.spec().random_actions(1, rng)) for _ in range(3)]
    steps = Transition(*map(np.concatenate, zip(*steps, strict=True)))
    toys.log_codec(env).write(Path("log.npz"), steps)
    settings = DataSettings(path="log.npz")

    joints = [channel.name for channel in env.codec.meaning.actions]
    other = a1(f"++env.robot.joints=[{','.join(reversed(joints))}]")
    observations, actions, *_ = toys.log_codec(other).read(settings, rng).steps(np.arange(3))
    assert actions.numpy() == pytest.approx(steps.action[:, ::-1], abs=1e-6)
    written = dict(zip(env.codec.spec().channels, steps.observation[2].tolist(), strict=True))
    assert dict(zip(other.codec.spec().channels, observations[2].tolist(), strict=True)) == written

    for override, difference in [
        ("env/action=torque", "env.action.mode is position there and torque here"),
        ("env.action.repeat=1", "the control rate in Hz is"),
        (
            "++env.robot.pose={*_hip_joint:0.2}",
            f"the rest pose of {joints[0]} is 0 there and 0.2 here",
        ),
    ]:
        with pytest.raises(UserError, match=difference):
            toys.log_codec(a1(override)).read(settings, rng)
