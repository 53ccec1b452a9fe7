"""A robot's body in the simulation, built from a URDF."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rl_lab.core.channels import Channel
from rl_lab.core.errors import UserError
from rl_lab.envs.bullet.motors import Motor, PdMotor
from rl_lab.envs.bullet.names import PerJoint, PositivePerJoint, per_joint, select
from rl_lab.envs.bullet.urdf import Urdf
from rl_lab.envs.bullet.world import DATA, World, pybullet
from rl_lab.envs.quiet import quiet

BASE = -1
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_CLEARANCE = 0.002


@dataclass(frozen=True)
class Joint:
    """A movable joint, as the URDF gives it. Missing limits are infinite, and missing ratings zero."""

    index: int
    slides: bool
    lower: float
    upper: float
    effort: float
    speed: float

    @property
    def neutral(self) -> float:
        return 0.0 if self.lower < 0 < self.upper else (self.lower + self.upper) / 2


class Robot:
    """Any robot that a URDF describes. Its x axis points forward and its z axis up.

    A per-joint setting is one number, a list in the order of `joints`, or a mapping from names to numbers.
    Wherever a joint or link is named, a pattern such as `*_knee` works too.

    model: A URDF in `pybullet_data`, used unless `env.urdf` is given.
    joints: The actuated joints, in the action's order. Null takes all movable ones. Others swing freely.
    pose: The rest pose, per joint; a mapping may name unactuated joints too. The default is zero, or the
        middle of a range that zero is not inside.
    travel: How far an action of 1 moves a position target from the rest pose, per joint. The default is
        half the joint's range; with a floating base it is a quarter, up to 0.5.
    max_speed: The velocity target for an action of 1, per joint. The default is the URDF's, up to 10.
    motor: The motor model, with its gains.
    fixed_base: Whether the base is bolted down. Null says so if the URDF pins it, or it has one limb.
    height: The starting height of the base's centre of mass. Null stands the robot on the ground.
    feet: The links meant to touch the ground. Null takes those that do at rest, for a floating base.
    self_collision: Whether the robot's links collide with one another.
    inertia_from_file: Use the URDF's inertia tensors, and not those of the collision shapes.
    """

    foot_tip = (0.0, 0.0, 0.0)
    """Where a foot is, in its link's frame."""

    def __init__(
        self,
        world: World,
        urdf: Path | None,
        *,
        model: str | None = None,
        joints: list[str] | None = None,
        pose: PerJoint = None,
        travel: PositivePerJoint = None,
        max_speed: PositivePerJoint = None,
        motor: Callable[..., Motor] = PdMotor,
        fixed_base: bool | None = None,
        height: float | None = None,
        feet: list[str] | None = None,
        self_collision: bool = False,
        inertia_from_file: bool = False,
    ) -> None:
        if urdf is None and model is None:
            raise UserError("env.urdf: give the path of your robot's URDF, as in env.urdf=my_robot.urdf.")
        description = Urdf(urdf or DATA / str(model))
        self.world, self.client = world, world.client
        self.fixed_base = (
            (description.anchored or description.limbs < 2) if fixed_base is None else fixed_base
        )
        self.body = description.load(self.client, self.fixed_base, self_collision, inertia_from_file)
        self._self_collision = self_collision
        self._read_structure()
        self._choose_joints(joints)
        self._choose_pose(pose)
        self._stand(height)
        self.feet = self._choose_feet(feet)

        names = self.joint_names
        half_range = np.where(self.limited, (self.upper - self.lower) / 2, np.where(self.slides, 1.0, np.pi))
        usual_travel = half_range if self.fixed_base else np.minimum(half_range / 2, 0.5)
        self.travel = per_joint(travel, names, usual_travel, "env.robot.travel")
        usual_speed = np.array([min(joint.speed or 10.0, 10.0) for joint in self.joints])
        self.max_speed = per_joint(max_speed, names, usual_speed, "env.robot.max_speed")
        self.extra_latency = 0.0
        self.motor = motor(self)
        self.reset()

    def reset(self) -> None:
        """Return to rest, in a state that holds no trace of the last episode."""
        # Contact points and their impulses are cached until the touching shapes are seen far apart.
        self.client.resetBasePositionAndOrientation(self.body, (0, 0, 1000 * self.size), self._inertial_turn)
        if self._self_collision:  # Links stay near each other, but setting a filter drops their pairs too.
            for link in self.links.values():
                self.client.setCollisionFilterGroupMask(self.body, link, 1, -1)
        self.client.performCollisionDetection()
        self.place(self.rest)
        self.motor.reset()
        self._braking = np.zeros(len(self.joints), dtype=bool)
        self.read_joints()

    def place(self, angles: np.ndarray) -> None:
        """Put the robot at its starting point, motionless, with the actuated joints at `angles`."""
        pose = self._pose | dict(zip(self.indices, (angles * self.directions).tolist(), strict=True))
        for index, angle in pose.items():
            self.client.resetJointState(self.body, index, angle, 0.0)
        self.client.resetBasePositionAndOrientation(self.body, self.start, self._inertial_turn)
        self.client.resetBaseVelocity(self.body, (0, 0, 0), (0, 0, 0))

    def read_joints(self) -> None:
        """Refresh `angles`, `velocities` and `brake_torques`, what `brake` really applied."""
        angles, velocities, _, torques = zip(
            *self.client.getJointStates(self.body, self.indices), strict=True
        )
        values = np.array((angles, velocities, torques))
        values *= self.directions
        self.angles, self.velocities = values[0], values[1]
        # For a joint that was allowed no torque, PyBullet repeats the last one that it applied.
        self.brake_torques = values[2] * self._braking

    def apply_torques(self, torques: np.ndarray) -> None:
        """Drive the joints for the next physics step."""
        forces = (torques * self.directions).tolist()
        self.client.setJointMotorControlArray(self.body, self.indices, pybullet.TORQUE_CONTROL, forces=forces)

    def brake(self, torques: np.ndarray, velocities: np.ndarray) -> None:
        """Have the solver bring the joints to `velocities`, with torques no larger than `torques`."""
        self._braking = torques != 0
        self.client.setJointMotorControlArray(
            self.body,
            self.indices,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=(velocities * self.directions).tolist(),
            forces=np.abs(torques).tolist(),
        )

    def inverse_inertia(self) -> np.ndarray:
        """The actuated joints' accelerations for unit torques, at rest and clear of the ground."""
        joints = [joint.index for joint in self.movable.values()]
        angles = self._pose | dict(zip(self.indices, (self.rest * self.directions).tolist(), strict=True))
        try:
            with quiet():
                inertia = np.array(self.client.calculateMassMatrix(self.body, [angles[i] for i in joints]))
        except (pybullet.error, SystemError):
            raise UserError(
                "env.urdf: a link's mass or inertia is impossible. Mend its <inertial>."
            ) from None
        rows = [
            len(inertia) - len(joints) + joints.index(index) for index in self.indices
        ]  # The base is first.
        if not np.isfinite(inertia).all() or np.diag(inertia).min() <= 0:
            raise UserError("env.urdf: a movable joint has no mass to move. Give its link an <inertial>.")
        return np.linalg.pinv(inertia)[np.ix_(rows, rows)]

    def base_pose(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The position of the base's centre of mass, and the base link's orientation as a quaternion."""
        position, turn = self.client.getBasePositionAndOrientation(self.body)
        return position, self.client.multiplyTransforms((0, 0, 0), turn, (0, 0, 0), self._inertial_unturn)[1]

    def link_position(self, link: int, point: tuple[float, ...] = (0.0, 0.0, 0.0)) -> np.ndarray:
        """Where a point in a link's frame is in the world."""
        if link == BASE:
            return np.array(self.base_pose()[0])
        position, turn = self.client.getLinkState(self.body, link, computeForwardKinematics=True)[4:6]
        return np.array(self.client.multiplyTransforms(position, turn, point, _UPRIGHT)[0])

    def velocity_at(self, link: int, point: tuple[float, ...]) -> tuple[float, float, float]:
        """The velocity of the part of a link that is at `point`, both in the world's frame."""
        if link == BASE:
            centre, (linear, (p, q, r)) = self.base_pose()[0], self.client.getBaseVelocity(self.body)
        else:
            centre, *_, linear, (p, q, r) = self.client.getLinkState(self.body, link, True, True)
        x, y, z = point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]
        return linear[0] + q * z - r * y, linear[1] + r * x - p * z, linear[2] + p * y - q * x

    def scale_masses(self, factors: np.ndarray) -> None:
        """Set each link's mass and inertia to the URDF's times its factor, in the order of `links`."""
        for (link, (mass, inertia)), factor in zip(self._masses.items(), factors.tolist(), strict=True):
            if mass > 0 and not (link == BASE and self.fixed_base):  # A new mass would unbolt the base.
                scaled = [moment * factor for moment in inertia]
                self.client.changeDynamics(self.body, link, mass=mass * factor, localInertiaDiagonal=scaled)

    def channels(self, turning: str, sliding: str) -> list[Channel]:
        """One channel for each actuated joint, in the unit that suits its kind."""
        pairs = zip(self.joint_names, self.joints, strict=True)
        return [Channel(name, sliding if joint.slides else turning) for name, joint in pairs]

    def position_map(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names of a position action's entries, and the `offset` and `matrix` that make it angles."""
        return self.joint_names, self.rest, np.diag(self.travel)

    def _read_structure(self) -> None:
        self.links: dict[str, int] = {self.client.getBodyInfo(self.body)[0].decode(): BASE}
        self.movable: dict[str, Joint] = {}
        for index in range(self.client.getNumJoints(self.body)):
            info = self.client.getJointInfo(self.body, index)
            self.links[info[12].decode()] = index
            if info[2] != pybullet.JOINT_FIXED:
                lower, upper = info[8:10] if info[8] < info[9] else (-np.inf, np.inf)
                slides, effort, speed = (
                    info[2] == pybullet.JOINT_PRISMATIC,
                    max(info[10], 0),
                    max(info[11], 0),
                )
                self.movable[info[1].decode()] = Joint(index, slides, lower, upper, effort, speed)
                # Every joint starts with a motor that holds it still, and would fight ours.
                self.client.setJointMotorControl2(self.body, index, pybullet.VELOCITY_CONTROL, force=0)
        dynamics = {link: self.client.getDynamicsInfo(self.body, link) for link in self.links.values()}
        self._masses = {link: (info[0], info[2]) for link, info in dynamics.items()}
        self.mass: float = sum(mass for mass, _ in self._masses.values())
        # PyBullet places a body by its inertial frame, which a URDF may turn against the link's.
        self._inertial_turn = dynamics[BASE][4]
        self._inertial_unturn = self.client.invertTransform((0, 0, 0), self._inertial_turn)[1]

    def _choose_joints(self, patterns: list[str] | None) -> None:
        names = list(self.movable)
        self.joint_names = names if patterns is None else select(patterns, names, _JOINTS, "movable joint")
        if not self.joint_names:
            raise UserError(
                f"{_JOINTS}: no joint is actuated. The movable ones: {', '.join(names) or 'none'}."
            )
        self.joints = [self.movable[name] for name in self.joint_names]
        self.indices = [joint.index for joint in self.joints]
        self.slides = np.array([joint.slides for joint in self.joints])
        self.lower = np.array([joint.lower for joint in self.joints])
        self.upper = np.array([joint.upper for joint in self.joints])
        self.limited = np.isfinite(self.lower)
        self.directions = np.ones(len(self.joints))

    def _choose_pose(self, given: PerJoint) -> None:
        key = "env.robot.pose"
        pose = {name: joint.neutral for name, joint in self.movable.items()}
        if isinstance(given, dict):
            for pattern, angle in given.items():
                pose |= dict.fromkeys(select([pattern], list(pose), key, "movable joint"), angle)
        else:
            angles = per_joint(given, self.joint_names, np.array([pose[n] for n in self.joint_names]), key)
            pose |= zip(self.joint_names, angles.tolist(), strict=True)
        for name, joint in self.movable.items():
            if not joint.lower <= pose[name] <= joint.upper:
                unit = "metres" if joint.slides else "radians"
                raise UserError(
                    f"{key}: {pose[name]} is beyond the limits of '{name}'. "
                    f"Give {joint.lower:.4g} to {joint.upper:.4g}, in {unit}."
                )
        self._pose = {self.movable[name].index: angle for name, angle in pose.items()}
        self.rest = np.array([pose[name] for name in self.joint_names])

    def _stand(self, height: float | None) -> None:
        """Measure the robot at rest, and choose where it starts."""
        aloft = 100.0
        self.start = (0.0, 0.0, aloft)
        self.place(self.rest)
        solid = [link for link in self.links.values() if self.client.getCollisionShapeData(self.body, link)]
        points = [self.link_position(link) for link in self.links.values()]
        points += [corner for link in solid for corner in self.client.getAABB(self.body, link)]
        self.size = max(float(np.ptp(points, axis=0).max()), 0.01)
        self._gaps: dict[int, float] = {}
        for point in self.client.getClosestPoints(self.body, self.world.ground, 2 * aloft):
            self._gaps[point[3]] = min(point[8], self._gaps.get(point[3], np.inf))
        if not solid and not self.fixed_base:
            raise UserError(
                "env.urdf: no link has a <collision> shape, so the robot would fall through the ground. "
                "Add some, or set env.robot.fixed_base=true."
            )
        lowest = min(self._gaps.values(), default=np.min(points, axis=0)[2])
        self.start = (0.0, 0.0, aloft - lowest + _CLEARANCE if height is None else height)

    def _choose_feet(self, patterns: list[str] | None) -> dict[str, list[int]]:
        """Each foot's name and links. The first link gives its position."""
        if patterns is not None:
            names = select(patterns, list(self.links), "env.robot.feet", "link")
        elif self.fixed_base:
            names = []
        else:
            near = min(self._gaps.values()) + 0.01 * self.size
            names = [name for name, i in self.links.items() if i != BASE and self._gaps.get(i, np.inf) < near]
        return {name: [self.links[name]] for name in names}


_JOINTS = "env.robot.joints"
