"""A scripted grasp, which shows before any training whether an arm can pick a cube up and keep hold of it."""

import contextlib
import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rl_lab.app.console import printable
from rl_lab.core.errors import UserError, listed
from rl_lab.envs.robots import RobotVectorEnv
from rl_lab.robots.arm import POSE, HandSettings
from rl_lab.robots.model.guesses import guess_tool
from rl_lab.robots.model.guesses.gripper import gripper_joints
from rl_lab.robots.robot import Robot
from rl_lab.robots.scene.objects import Object
from rl_lab.robots.sensors import Command
from rl_lab.robots.sim.actions import Action
from rl_lab.robots.sim.increments import HAND_TURN_SPEED, LINEAR_SPEED
from rl_lab.robots.tasks.lift import Lift

CUBE = "test_cube"
PERIOD, HOLD_SECONDS = 0.1, 5.0
ABOVE, DOWN, CLOSE, UP = 1.2, 2.0, 2.6, 4.0
"""When each move ends, in seconds."""


@dataclass(frozen=True)
class Grasp:
    """For each env, after the cube has been held for `HOLD_SECONDS`.

    held: Whether it was up all that time.
    slip: How far it moved in the hand, in metres.
    force: That of the weaker finger, in newtons.
    """

    held: np.ndarray
    slip: np.ndarray
    force: np.ndarray


def try_grasp(make: functools.partial[Any], robot: Robot) -> tuple[str, np.ndarray | None]:
    """What to print of an arm's gripper, and a picture of its grasp. Nothing if it has no fingers."""
    settings = make.keywords
    hand = replace(settings.get("hand") or HandSettings(), over_table=True)
    if not robot.fixed_base or not _may_have_fingers(robot, hand):
        return "", None
    action = Action(mode="cartesian", repeat=min(max(round(PERIOD / robot.physics.time_step), 1), 1000))
    try:
        env = RobotVectorEnv(
            "rgb_array",
            **{
                key: settings[key]
                for key in ("urdf", "mjcf", "engine", "physics", "camera")
                if key in settings
            },
            robot=functools.partial(settings["robot"], pose=None),
            hand=hand,
            task=functools.partial(Lift, object=CUBE, rewards={}),
            action=action,
            objects={CUBE: Object(box="auto", friction=1.0, yaw=(0.3, 0.3))},
            sensors={"command": Command},
        )
    except UserError as error:
        return f"\nNo grasp was tried. {printable(str(error).removeprefix('env.task: '))}", None
    with contextlib.closing(env):
        text = "\n  ".join(map(printable, _report(env.robot, grasp(env, [0]))))
        try:
            return f"\n{text}", env.render()
        except UserError:  # The first picture has said why.
            return f"\n{text}", None


def _may_have_fingers(robot: Robot, hand: HandSettings) -> bool:
    if hand.gripper is not None:
        return bool(hand.gripper)
    link = guess_tool(robot.description, robot.joint_names).value
    return bool(gripper_joints(robot.description, robot.joint_names, link))


def _report(robot: Robot, outcome: Grasp) -> list[str]:
    hand = robot.hand
    assert hand and hand.gripper
    gripper, links = hand.gripper, list(robot.links)
    one, other = (listed([links[each] for each in side]) for side in gripper.fingers)
    lines = [f"Its gripper, which env.hand's keys can correct, opens {1000 * gripper.width:.0f} mm:"]
    for place, closed, wide in zip(gripper.joints, gripper.closed, gripper.open, strict=True):
        lines.append(f"{robot.joint_names[place]} is closed at {closed:.4g} and open at {wide:.4g}.")
    point, direction = (",".join(f"{x + 0.0:.3g}" for x in each) for each in (hand.point, hand.direction))
    lines += [
        f"It closes {one} against {other}.",
        f"The point between the fingers is [{point}] on {hand.link}, and they point along [{direction}].",
    ]
    cube = f"a {1000 * hand.cube_size:.0f} mm cube"
    if not outcome.held[0]:
        return [
            *lines,
            f"A scripted grasp does NOT lift {cube}. Look at the picture, and check env.hand's keys and the "
            "gripper's env.robot.motor.kp and max_torque.",
            f"Its start: {robot.guesses[POSE].reason}.",
        ]
    return [
        *lines,
        f"A scripted grasp lifts {cube} with {outcome.force[0]:.2g} N a finger. "
        f"It slips {1000 * outcome.slip[0]:.2f} mm in {HOLD_SECONDS:g} s.",
    ]


def grasp(env: RobotVectorEnv, seeds: list[int]) -> Grasp:
    """`env` has the task `Lift`, the `command` sensor and the action `cartesian`."""
    hand = env.robot.hand
    assert hand
    command = env.reset(np.arange(env.num_envs), seeds)["command"]
    offsets = []
    for step in range(math.ceil((UP + HOLD_SECONDS) / env.dt)):
        command = env.step(_action(env, command, step * env.dt))[0]["command"]
        if (step + 1) * env.dt >= UP - 1e-9:
            link = env.engine.links([env.robot.links[hand.link]])
            offsets.append((env.engine.objects().position[:, :1] - link.position) @ link.rotation[:, 0])
    held = [env.info(index)["totals"]["held_seconds"] >= HOLD_SECONDS for index in range(env.num_envs)]
    slip = np.linalg.norm(np.subtract(offsets, offsets[0])[:, :, 0], axis=-1).max(axis=0)
    return Grasp(np.array(held), slip, env.robot_state().finger_forces[..., 0].min(axis=1))


def _action(env: RobotVectorEnv, command: np.ndarray, time: float) -> np.ndarray:
    assert env.robot.hand
    cube, count = env.robot.hand.cube_size, len(command)
    move, yaw, gripper = command[:, :3].copy(), np.arctan2(command[:, 3], command[:, 4]) / 4, 1.0
    if time < ABOVE:
        move[:, 2] += 1.5 * cube
    elif time >= DOWN:
        move, yaw, gripper = np.zeros((count, 3)), np.zeros(count), -0.5
        if CLOSE <= time < UP - 0.4:
            move[:, 2] = (1.3 - command[:, 5]) * 2 * cube
    # Half of the way in each step, since the servos lag.
    x, y, z = move.T / (2 * LINEAR_SPEED * env.robot.hand.reach * env.dt)
    axes = {
        "x": x,
        "y": y,
        "z": z,
        "yaw": yaw / (2 * HAND_TURN_SPEED * env.dt),
        "gripper": np.full(count, gripper),
    }
    return np.column_stack([axes[channel.name] for channel in env.action_channels])
