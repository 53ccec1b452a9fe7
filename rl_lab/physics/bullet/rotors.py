"""Armature and implicit damping, which PyBullet lacks, from rotors that are geared to the robot's joints.

A rotor of inertia damping * time step, slowed by damping * its velocity, resists by damping * its velocity at
the step's end. A joint has up to two rotors:

- A flywheel, geared rigidly, for its armature and its own damping.
- Its motor's, for kd. That gear slips at the torque limit, so a saturated motor adds no inertia.
"""

from typing import NamedTuple

from rl_lab.physics.bullet.client import BASE, UNLIMITED, UPRIGHT, ZERO, Client, add_gear, free, pybullet


class Rotor(NamedTuple):
    """One rotor of one joint.

    joint: Its place among the movable joints.
    max_torque: At which its gear slips.
    geared_to: The place of the rotor that it drives; None if it drives the joint itself.
    leads: Whether it outweighs what it drives. It then takes the joint's torque and brake, since the solver
        passes an impulse quickly from a heavy part to a light one, but not the other way.
    """

    joint: int
    is_motor: bool
    inertia: float
    damping: float
    max_torque: float
    geared_to: int | None
    leads: bool


class Rotors:
    """Those of one robot, as the joints of a body of their own. `joints` are PyBullet's indices."""

    def __init__(self, client: Client, robot: int, joints: list[int]) -> None:
        self._client, self._robot, self._joints = client, robot, joints
        self._rotors: list[Rotor] = []
        self._body = -1
        self._gears: list[int] = []
        self._velocities: list[float] = []

    def __len__(self) -> int:
        return len(self._rotors)

    def fit(self, rotors: list[Rotor], joint_velocities: list[float]) -> None:
        """Have these rotors from now on."""
        before, self._rotors = self._rotors, rotors
        if _gearing(rotors) != _gearing(before):
            self._remove()
            if rotors:
                self._build()
            self.spin(joint_velocities)
        for index, (rotor, gear) in enumerate(zip(rotors, self._gears, strict=True)):
            self._client.changeDynamics(self._body, index, localInertiaDiagonal=[rotor.inertia] * 3)
            self._client.changeConstraint(gear, maxForce=min(rotor.max_torque, UNLIMITED))

    def spin(self, joint_velocities: list[float]) -> None:
        self._velocities = [joint_velocities[rotor.joint] for rotor in self._rotors]
        for index, velocity in enumerate(self._velocities):
            self._client.resetJointState(self._body, index, 0.0, velocity)

    def limit_speed(self, joint: int, limit: float) -> None:
        for index, rotor in enumerate(self._rotors):
            if rotor.joint == joint:
                self._velocities[index] = min(max(self._velocities[index], -limit), limit)
                self._client.resetJointState(self._body, index, 0.0, self._velocities[index])

    def command(
        self, torques: list[float], brakes: list[float], velocities: list[float], drives: list[float]
    ) -> None:
        """As `World.step`. What a leading rotor takes is set to zero in `torques` and `brakes`."""
        own_torques, own_brakes = [], []
        for rotor, velocity in zip(self._rotors, self._velocities, strict=True):
            torque, brake = -rotor.damping * velocity, 0.0
            if rotor.is_motor:
                torque += drives[rotor.joint]
            if rotor.leads:
                torque, brake = torque + torques[rotor.joint], brakes[rotor.joint]
                torques[rotor.joint] = brakes[rotor.joint] = 0.0
            own_torques.append(torque)
            own_brakes.append(brake)
        control, indices = self._client.setJointMotorControlArray, range(len(self._rotors))
        targets = [velocities[rotor.joint] for rotor in self._rotors]
        control(self._body, indices, pybullet.TORQUE_CONTROL, forces=own_torques)
        control(self._body, indices, pybullet.VELOCITY_CONTROL, forces=own_brakes, targetVelocities=targets)

    def read(self) -> dict[int, tuple[float, float]]:
        """After a step. By joint: its leading rotor's velocity, and the torque of that one's brake."""
        states = self._client.getJointStates(self._body, range(len(self._rotors)))
        self._velocities = [state[1] for state in states]
        pairs = zip(self._rotors, states, strict=True)
        return {rotor.joint: (state[1], state[3]) for rotor, state in pairs if rotor.leads}

    def _remove(self) -> None:
        if self._gears:
            for gear in self._gears:
                self._client.removeConstraint(gear)
            self._client.removeBody(self._body)
        self._gears = []

    def _build(self) -> None:
        client, count = self._client, len(self._rotors)
        self._body = body = client.createMultiBody(
            linkMasses=[1.0] * count,
            linkCollisionShapeIndices=[-1] * count,
            linkVisualShapeIndices=[-1] * count,
            linkPositions=[ZERO] * count,
            linkOrientations=[UPRIGHT] * count,
            linkInertialFramePositions=[ZERO] * count,
            linkInertialFrameOrientations=[UPRIGHT] * count,
            linkParentIndices=[0] * count,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * count,
            linkJointAxis=[(0, 0, 1)] * count,
        )
        free(client, body, list(range(count)), drag=0.0)
        for link in range(BASE, count):
            client.setCollisionFilterGroupMask(body, link, 0, 0)
        for index, rotor in enumerate(self._rotors):
            if rotor.geared_to is None:
                driven = self._robot, self._joints[rotor.joint]
            else:
                driven = body, rotor.geared_to
            self._gears.append(add_gear(client, *driven, body, index, gearRatio=-1))


def _gearing(rotors: list[Rotor]) -> list[tuple[int, bool, int | None]]:
    return [(rotor.joint, rotor.is_motor, rotor.geared_to) for rotor in rotors]
