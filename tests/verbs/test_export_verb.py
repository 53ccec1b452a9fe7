"""`rl-lab export` on a trained robot, and the example that uses what it writes."""

import hashlib
import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
from lab_kit import ROOT, result, tiny
from scipy import signal

import rl_lab
from rl_lab.app.cli import run as command
from rl_lab.core.errors import UserError

EXAMPLE = runpy.run_path(str(ROOT / "examples/onnx/drive.py"))


@pytest.fixture(scope="module")
def exported(robot):
    assert command(["export", str(robot), "--checkpoint", "best"]) == 0
    return robot / "export"


def test_the_manifest_has_names_units_bounds_and_the_robots_own_state(exported):
    manifest = json.loads((exported / "policy.json").read_bytes())
    assert manifest["sha256"] == hashlib.sha256((exported / "policy.onnx").read_bytes()).hexdigest()
    assert (manifest["format"], manifest["control_period"]) == (1, 0.05)
    assert manifest["origin"]["checkpoint"] == "best"
    assert [port["name"] for port in manifest["inputs"]] == ["command", "motor_angle", "motor_velocity"]
    joints = manifest["robot_side"]["action"]["joints"]
    assert [channel["name"] for channel in manifest["outputs"][0]["channels"]] == joints
    angles = manifest["inputs"][1]["channels"]
    assert [c["name"] for c in angles] == [f"motor_angle.{j}{age}" for age in ("", "[t-1]") for j in joints]
    assert (angles[0]["unit"], angles[0]["low"] < angles[0]["high"]) == ("rad", True)
    assert manifest["robot_side"]["sensors"]["motor_angle"]["history"] == 2


def test_the_examples_controller_gives_the_actions_and_motor_targets_of_the_simulation(exported, monkeypatch):
    controller, env = EXAMPLE["Controller"](exported), EXAMPLE["simulator"](exported.parent)
    policy = rl_lab.load_policy(exported.parent, "best")
    driver = env.unwrapped.simulation.driver
    driven, drive = [], driver.drive
    observation, _ = env.reset(seed=3)
    monkeypatch.setattr(driver, "drive", lambda to, steps: driven.append(to[0]) or drive(to, steps))
    for _ in range(17):
        action = controller.act({name: value for name, value in observation.items() if name != "privileged"})
        assert action == pytest.approx(policy(observation), abs=2e-5)
        observation, *_ = env.step(action)
        assert controller.motor_targets(action) == pytest.approx(driven[-1], abs=1e-9)
    env.close()
    described = controller.manifest["robot_side"]["action"]["filter"]
    assert np.allclose([described["b"], described["a"]], signal.butter(2, 4.0, fs=20))


NESTED = """
import gymnasium, numpy as np
from gymnasium.spaces import Box, Dict, Tuple

class Nested(gymnasium.Env):
    observation_space = Box(-9, 9, (1,))
    action_space = Dict(arm=Box(1, 2, (2,)), legs=Tuple([Box(3, 4, ()), Box(5, 6, (1,))]))

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return np.ones(1, np.float32), action["arm"].sum() + action["legs"][0], False, False, {}
"""


def test_the_example_drives_a_users_wrapped_env_with_nested_actions_from_anywhere(here):
    (here / "project/env").mkdir(parents=True)
    (here / "project/nested_env.py").write_text(NESTED)
    (here / "project/env/nested.yaml").write_text("_target_: nested_env.Nested")
    wrapper = ["+env.wrappers.stack._target_=gymnasium.wrappers.TimeAwareObservation"]
    run = rl_lab.train(
        ["--config-dir", "project", *tiny(*wrapper, "steps=20", "hydra.run.dir=run", env="nested")]
    )
    (run / "export").mkdir()
    (run / "export/policy.onnx").write_text("mine")
    with pytest.raises(UserError, match=r"holds policy\.onnx.*--out DIR"):
        command(["export", str(run)])
    assert command(["export", str(run), "--out", "elsewhere"]) == 0
    script = [sys.executable, ROOT / "examples/onnx/drive.py", run.absolute(), "."]
    said = subprocess.run(script, cwd="elsewhere", capture_output=True, text=True)
    expected = f"Return {result(run)['eval_return']:.2f} in 17 steps\nPyTorch was imported: False\n"
    assert (said.stdout, said.stderr) == (expected, "")


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(UserError, match="not a run's folder"):
        command(["export", str(tmp_path)])
