"""What a robot does when it is left alone, at zero action."""

import math
from dataclasses import dataclass

import numpy as np

from rl_lab.envs.robots import RobotVectorEnv
from rl_lab.physics import mechanics
from rl_lab.robots.robot import Robot

SECONDS = 2.0
HELD = 0.05
"""In rad: how far from its target a joint that holds its pose may be."""
HELD_SHARE = 0.2
"""Of its range, likewise, so that a joint with little room does not hold by lying on its stop."""
SLIDE_PER_RADIAN = 0.2
"""Of the robot's size: the travel of a sliding joint that counts as a radian."""
UPRIGHT = 0.3
"""In rad: how far the base of a robot that stands may tilt."""
COLLAPSED = 0.6
"""In rad: a leg that gives by more has collapsed, though it may still be on its foot."""
SHAKE_SECONDS, SHAKE_SPEED, SHAKE_REVERSALS = 0.25, 0.1, 4
"""A joint shakes if, within this time, its speed swings this far to either side of its mean, this often."""


@dataclass(frozen=True)
class Outcome:
    """The state after `SECONDS`.

    errors: Each actuated joint's distance from where it was told to be. Zero for a wheel.
    sagging: The joints that are too far off, the worst first.
    collapsed: Whether one gave way altogether.
    weak: The torque that the weight puts on each joint whose motor cannot bear it.
    shaking: The peak speed of each joint that shakes.
    tilt: Of the base, in rad.
    drop: How far the base came down, in m.
    feet: Those that are on the ground.
    touching: The other links that are.
    terminations: When each of the task's was first met, in seconds. One is `diverged`.
    """

    errors: dict[str, float]
    sagging: list[str]
    collapsed: bool
    weak: dict[str, float]
    shaking: dict[str, float]
    tilt: float
    drop: float
    feet: list[str]
    touching: list[str]
    terminations: dict[str, float]

    @property
    def holds(self) -> bool:
        return not self.sagging and not self.weak and "diverged" not in self.terminations

    @property
    def stands(self) -> bool:
        upright = self.tilt <= UPRIGHT and not self.collapsed
        return upright and bool(self.feet) and not self.touching and "diverged" not in self.terminations


def hold(env: RobotVectorEnv, position_control: bool) -> Outcome:
    """Go on from a reset of a vector env of one."""
    robot, engine = env.robot, env.engine
    zeros, terminations = np.zeros((1, len(env.action_channels))), {}
    start = engine.links([0])
    for step in range(1, math.ceil(SECONDS / env.dt - 1e-9) + 1):
        env.step(zeros)
        for name, value in env.info(0)["totals"].items():
            if name.startswith("ending/") and value and name.removeprefix("ending/") not in terminations:
                terminations[name.removeprefix("ending/")] = step * env.dt
    targets = robot.position_map()[1] if position_control else zeros[0]
    positions = robot.actuated(engine.joints().position[0])
    # A thruster's or a muscle's control is no position.
    direct = np.array([bool(joint.actuator and joint.actuator.kind == "direct") for joint in robot.joints])
    wanted = np.where(direct | (not position_control), robot.rest, targets)
    errors = np.where(robot.wheels, 0.0, np.abs(positions - wanted))
    if robot.description.source:  # A keyframe's controls may aim past its pose, to bear a load.
        errors = np.minimum(errors, np.abs(positions - robot.rest))
    radian = np.where(robot.slides, SLIDE_PER_RADIAN * robot.size, 1.0)
    excess = errors / np.minimum(HELD * radian, HELD_SHARE * (robot.upper - robot.lower))
    base = engine.links([0])
    up = engine.ground[0].plane(base.position[0, 0], robot.footprint)[1] if engine.ground else (0, 0, 1)

    # Chatter can reverse at every physics step, which readings at the control rate would miss.
    speeds, touched = [], np.zeros(len(robot.links), bool)
    for _ in range(math.ceil(SHAKE_SECONDS / robot.physics.time_step)):
        if env.simulation.driver.drive(targets[None], 1)[0]:
            terminations.setdefault("diverged", SECONDS)
        speeds.append(engine.joints().velocity[0])
        touched |= engine.contacts().force[0].any(axis=1)
    joints = zip(robot.description.movable, np.transpose(speeds), strict=True)
    return Outcome(
        errors=dict(zip(robot.joint_names, errors.tolist(), strict=True)),
        sagging=[robot.joint_names[joint] for joint in np.argsort(-excess) if excess[joint] > 1],
        collapsed=bool((errors > COLLAPSED * radian).any()),
        weak=_too_weak(robot),
        shaking={joint.name: float(np.abs(speed).max()) for joint, speed in joints if shakes(speed)},
        tilt=math.acos(np.clip(base.rotation[0, 0, :, 2] @ up, -1, 1)),
        drop=float(start.position[0, 0, 2] - base.position[0, 0, 2]),
        feet=[name for name, links in robot.feet.items() if touched[links].any()],
        touching=[name for name, link in robot.links.items() if touched[link] and not robot.is_foot[link]],
        terminations=terminations,
    )


def _too_weak(robot: Robot) -> dict[str, float]:
    description = robot.description
    if description.source and not description.source.complete:
        return {}  # Springs, tendons or linkages bear some of the weight.
    loads = mechanics.gravity_torques(description, robot.pose) * robot.physics.gravity / mechanics.GRAVITY
    for index, joint in enumerate(description.movable):
        if joint.mimic:
            loads[description.joint_index[joint.mimic.joint]] += joint.mimic.multiplier * loads[index]
    needs = zip(robot.joints, np.abs(robot.actuated(loads)).tolist(), robot.motor.max_torque, strict=True)
    return {joint.name: load for joint, load, limit in needs if load > limit + joint.friction}


def shakes(speeds: np.ndarray) -> bool:
    swings = speeds - speeds.mean()
    return int(np.count_nonzero(np.diff(np.sign(swings[np.abs(swings) > SHAKE_SPEED])))) >= SHAKE_REVERSALS
