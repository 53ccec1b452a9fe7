"""A format-2 run keeps the robot that it trained with. The expected values are those that format 2 gave."""

import numpy as np
import pytest
from robot_kit import slider
from urdf_kit import CUBES, SKID_CART, box_dae, cart, meshed, omni

from rl_lab.core.settings import configure
from rl_lab.physics.engine import Physics
from rl_lab.runtime.upgrade import upgrade_config
from rl_lab.runtime.upgrade.common import StoredRun

SOFT = slider().replace(
    "</joint>", '<safety_controller soft_lower_limit="0.2" soft_upper_limit="0.6"/></joint>'
)
LOCKED = slider().replace('lower="-1" upper="1"', 'lower="0.3" upper="0.3"')
TURNED = slider().replace('xyz="0 0 0.5"', 'xyz="0 0 0.5" quat_xyzw="0 1 0 1"')
FILES = {
    "soft limits": (SOFT, {}),
    "lock": (LOCKED, {}),
    "quaternion": (TURNED, {}),
    "namesakes": (meshed("two.obj"), {}),
    "comma": (meshed("comma.dae"), {}),
    "far": (cart((0, 2, 0)), {}),
    "sideways": (cart(axis=(1, 0, 0)), {}),
    "skid": (SKID_CART, {}),
    "omni": (omni(), {}),
    "hubs": (omni(), {"joints": ["hub*"]}),
}
# Actions, wheels, feet, links, the frame's turn or shift, size; one joint's offset, reach, kp and kd.
EXPECTED = {
    "soft limits": [1, 0, 0, 2, 0, 0.6, 0, 1, 800, 56],
    "lock": [1, 0, 0, 2, 0, 0.6, 0, 1, 800, 56],
    "quaternion": [1, 0, 0, 2, 0, 0.6, 0, 1, 800, 56],
    "namesakes": [1, 0, 0, 2, 0, 0.75, 0, 1, 800, 56],
    "comma": [1, 0, 0, 2, 0, 100, 0, 1, 800, 56],
    "far": [4, 4, 4, 5, 0, 2.15, 0, 10, 0.19, 0.019],
    "sideways": [4, 4, 4, 5, 0, 0.3, 0, 10, 0.19, 0.019],
    "skid": [2, 2, 2, 3, 0, 0.4, 0, 10, 0.32, 0.032],
    "omni": [15, 3, 3, 16, 0, 0.513, 0, 0.5, 1.1, 0.075],
    "hubs": [3, 0, 3, 16, 0, 0.513, 0, 0.5, 1.1, 0.075],
}


def stored(folder, name):
    text, keys = FILES[name]
    (kept := folder / "kept" / "robot").mkdir(parents=True)
    (kept / "robot.urdf").write_text(text)
    (kept / "two.obj").write_text(CUBES["two of one name"][0])
    (kept / "comma.dae").write_bytes(box_dae("0,001"))
    return kept / "robot.urdf", keys


def summary(robot):
    _, offset, matrix = robot.position_map()
    counts = len(robot.joints), robot.wheels.sum(), len(robot.feet), len(robot.links)
    frame = np.abs([*robot.describe_frame()["rpy"], *robot.describe_frame()["origin"]]).max()
    return [*counts, frame, robot.size, offset[0], matrix[0, 0], robot.motor.kp[0], robot.motor.kd[0]]


@pytest.mark.parametrize("name", FILES)
def test_a_stored_robot_is_as_it_was_and_says_if_its_physics_is_not(tmp_path, name):
    (file, keys), notes = stored(tmp_path, name), []
    node = {"_target_": "rl_lab.robots.robot.Robot", **keys}
    config = {"env": {"urdf": "gone/robot.urdf", "robot": node}}
    upgrade_config(config, 2, StoredRun(tmp_path, notes=notes))
    robot = configure(config["env"]["robot"], "env.robot")(Physics(), file)
    assert summary(robot) == pytest.approx(EXPECTED[name], rel=1e-3)
    assert any("misread" in note for note in notes) == (name in ("quaternion", "namesakes", "comma"))
