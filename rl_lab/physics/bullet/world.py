"""One copy of the robot, in its scene, in a PyBullet client of its own."""

from pathlib import Path

import numpy as np

from rl_lab.physics.bullet.client import BASE, Client, pybullet
from rl_lab.physics.bullet.loading import load
from rl_lab.physics.description import Description
from rl_lab.physics.engine import GROUND_REACH, Body, Physics, Prop, Scene
from rl_lab.physics.ground import Ground

FEW_LINKS = 32
"""Up to this, testing all pairs for overlap beats keeping a tree: by a tenth of the A1's whole step."""
_ZERO, _UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)
_UNLIMITED = 1e12
_ROBOT_GROUP, _GROUND_GROUP, _OBJECT_GROUP = 1, 2, 4
_QUARTER_TURN = (0.0, 0.0, 0.5**0.5, 0.5**0.5)
"""PyBullet splits a height field's cells along the other diagonal. The boxes look the same when turned."""
_MAX_PARTS = 16
"""Of one of PyBullet's shapes."""


class World:
    """Positions, orientations (scalar last) and velocities here are those of links' inertial frames."""

    def __init__(self, body: Body, physics: Physics, scene: Scene, files: list[Path], drag: float) -> None:
        """`files` are the robot's, then each object's."""
        self._body = body
        self.client = client = Client()
        if len(body.description.links) <= FEW_LINKS:
            client.resetSimulation(pybullet.RESET_USE_SIMPLE_BROADPHASE)
        client.setGravity(0, 0, -physics.gravity)
        client.setPhysicsEngineParameter(
            fixedTimeStep=physics.time_step,
            numSolverIterations=physics.iterations,
            deterministicOverlappingPairs=1,  # Or the solver's rounding would depend on earlier episodes.
            splitImpulsePenetrationThreshold=-_UNLIMITED,  # Or a joint far past its stop would stay there.
        )
        self._ground: list[int] = []
        self._tile_shapes: dict[int, dict[int, float]] = {}
        """By tile: its shapes, and how far above its zero each one's origin is."""
        self._friction, self.ground_middle = physics.friction, [0.0] * 3
        if not scene.ground:  # A slab, since flat feet that slide on PyBullet's endless plane bounce.
            slab = client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(GROUND_REACH, GROUND_REACH, 5))
            self._ground = [
                client.createMultiBody(0, slab, basePosition=(0, 0, -5), useMaximalCoordinates=True)
            ]
        # Without the second flag a cylinder has 32 sides, and a wheel bumps to a halt.
        flags = pybullet.URDF_IGNORE_VISUAL_SHAPES | pybullet.URDF_USE_IMPLICIT_CYLINDER
        own_flags = flags | pybullet.URDF_USE_SELF_COLLISION * body.self_collision
        self.robot = load(client, files[0], body.fixed_base, own_flags)
        self.objects: dict[int, Prop] = {}
        for prop, file in zip(scene.objects.values(), files[1:], strict=True):
            self.objects[each := load(client, file, prop.fixed, flags)] = prop
            self._free(each, [], drag)
            self._weigh(each, *prop, [1.0] * len(prop.description.links))
        description = body.description
        self._joints = [index for index, joint in enumerate(description.joints) if joint.kind != "fixed"]
        self._free(self.robot, self._joints, drag)
        if body.self_collision:
            for a, b in body.neighbours():
                client.setCollisionFilterPair(self.robot, self.robot, a - 1, b - 1, False)
        self._constrain()
        self._mass_factors: list[float] = []
        self._geared: list[int] = []
        self._rotors = -1
        self._driven: tuple[list[int], list[int]] | None = None
        self._gears: list[int] = []
        self._braking = False

    def set_ground_friction(self, friction: float) -> None:
        self._friction = friction
        for body in self._ground:
            self.client.changeDynamics(body, BASE, lateralFriction=friction)

    def lay_ground(self, ground: Ground, tile: int, middle: list[float]) -> None:
        """In new bodies, since PyBullet goes on looking for a static one where it first was."""
        client, (x, y, z) = self.client, middle
        for body in reversed(self._ground):
            client.removeBody(body)
        if tile not in self._tile_shapes:
            self._tile_shapes[tile] = self._shapes(ground, tile)
        # Not with maximal coordinates, or what slides would catch on the edges within a height field.
        self._ground = [
            client.createMultiBody(0, shape, -1, (x, y, z + rise), _QUARTER_TURN)
            for shape, rise in self._tile_shapes[tile].items()
        ]
        self.ground_middle = middle
        self.set_ground_friction(self._friction)

    def set_mass_factors(self, factors: list[float]) -> None:
        if factors == self._mass_factors:
            return
        self._mass_factors = factors
        self._weigh(self.robot, self._body.description, self._body.fixed_base, factors)

    def set_armature(self, armature: np.ndarray, heavy: np.ndarray, joint_velocities: np.ndarray) -> None:
        """Add inertia to joints alone. PyBullet has no such setting, so each is geared to a rotor."""
        if (geared := np.flatnonzero(armature).tolist()) != self._geared:
            self._replace_rotors(geared)
            self._spin_rotors(joint_velocities[geared].tolist())
        for rotor, inertia in enumerate(armature[geared].tolist()):
            self.client.changeDynamics(self._rotors, rotor, localInertiaDiagonal=[inertia] * 3)
            self.client.setJointMotorControl2(self._rotors, rotor, pybullet.VELOCITY_CONTROL, force=0)
        places = np.flatnonzero(heavy).tolist()
        self._driven = ([geared.index(place) for place in places], places) if places else None

    def place(self, position: list[float], orientation: list[float], joint_positions: list[float]) -> None:
        """Put the robot down, motionless, with no trace of the last episode."""
        client, robot = self.client, self.robot
        client.resetBasePositionAndOrientation(robot, position, orientation)
        client.resetBaseVelocity(robot, _ZERO, _ZERO)
        for joint, value in zip(self._joints, joint_positions, strict=True):
            client.resetJointState(robot, joint, value, 0.0)
        self._spin_rotors([0.0] * len(self._geared))
        mask = _GROUND_GROUP | _OBJECT_GROUP | _ROBOT_GROUP * self._body.self_collision
        self._filter(robot, self._body.description, _ROBOT_GROUP, mask)

    def place_objects(self, positions: list[list[float]], orientations: list[list[float]]) -> None:
        for (each, prop), *pose in zip(self.objects.items(), positions, orientations, strict=True):
            self.client.resetBasePositionAndOrientation(each, *pose)
            self.client.resetBaseVelocity(each, _ZERO, _ZERO)
            self._filter(each, prop.description, _OBJECT_GROUP, _GROUND_GROUP | _OBJECT_GROUP | _ROBOT_GROUP)

    def step(self, torques: list[float], brakes: list[float], velocities: list[float]) -> list[float]:
        """Apply `torques`, and let the solver add up to ±`brakes` to bring each joint to its velocity.

        Returns each joint's position, velocity and the torque of its brake, if it had one, in one list.
        """
        client, robot, joints = self.client, self.robot, self._joints
        control = client.setJointMotorControlArray
        # The solver passes an impulse quickly from a heavy part to a light one, but not the other way.
        if self._driven:
            rotors, places = self._driven
            own = [[values[place] for place in places] for values in (torques, brakes, velocities)]
            control(self._rotors, rotors, pybullet.TORQUE_CONTROL, forces=own[0])
            control(self._rotors, rotors, pybullet.VELOCITY_CONTROL, forces=own[1], targetVelocities=own[2])
            for place in places:
                torques[place] = brakes[place] = 0.0
        control(robot, joints, pybullet.TORQUE_CONTROL, forces=torques)
        was_braking, self._braking = self._braking, any(brakes)
        if self._braking or was_braking:
            control(robot, joints, pybullet.VELOCITY_CONTROL, forces=brakes, targetVelocities=velocities)
        client.stepSimulation()
        states = [x for q, v, _, brake in client.getJointStates(robot, joints) or () for x in (q, v, brake)]
        if self._driven:  # Fed the joint's velocity, a rotor that slips by a little would oscillate.
            for place, state in zip(places, client.getJointStates(self._rotors, rotors), strict=True):
                states[3 * place + 1 : 3 * place + 3] = state[1], state[3]
        return states

    def correct_velocities(self, velocities: np.ndarray) -> None:
        """Replace, in what `step` returned, the velocities that were a rotor's by the joint's own."""
        if self._driven:
            velocities[:] = [state[1] for state in self.client.getJointStates(self.robot, self._joints)]

    def set_velocity(self, place: int, position: float, velocity: float) -> None:
        self.client.resetJointState(self.robot, self._joints[place], position, velocity)
        if place in self._geared:
            self.client.resetJointState(self._rotors, self._geared.index(place), 0.0, velocity)

    def _weigh(self, body: int, description: Description, fixed: bool, factors: list[float]) -> None:
        for index, (link, factor) in enumerate(zip(description.links, factors, strict=True), BASE):
            if index != BASE or not fixed:  # A new mass would unbolt the base.
                moments = [moment * factor for moment in link.inertial.moments]
                mass = link.inertial.mass * factor
                self.client.changeDynamics(body, index, mass=mass, localInertiaDiagonal=moments)

    def _filter(self, body: int, description: Description, group: int, mask: int) -> None:
        """Setting a link's filter drops its pairs, and with them the cached contact points and impulses."""
        for index, link in enumerate(description.links, BASE):
            solid = bool(link.collisions)
            self.client.setCollisionFilterGroupMask(body, index, group * solid, mask * solid)

    def _shapes(self, ground: Ground, tile: int) -> dict[int, float]:
        client, boxes, shapes = self.client, ground.boxes(tile), {}
        for first in range(0, len(boxes), _MAX_PARTS):
            # As lists, since tuples crash it.
            centres, halves = np.swapaxes(boxes[first : first + _MAX_PARTS], 0, 1).tolist()
            kinds = [pybullet.GEOM_BOX] * len(halves)
            shapes[
                client.createCollisionShapeArray(kinds, halfExtents=halves, collisionFramePositions=centres)
            ] = 0.0
        if (field := ground.field(tile)) is not None:
            shape = client.createCollisionShape(
                pybullet.GEOM_HEIGHTFIELD,
                meshScale=(ground.cell, ground.cell, 1),
                heightfieldData=field[::-1].ravel().tolist(),  # For `_QUARTER_TURN`.
                numHeightfieldRows=len(field),
                flags=pybullet.GEOM_CONCAVE_INTERNAL_EDGE,
                numHeightfieldColumns=len(field),
            )
            shapes[shape] = (field.min() + field.max()) / 2  # PyBullet centres the heights.
        return shapes

    def _free(self, body: int, joints: list[int], drag: float) -> None:
        """A body starts with drag and a cap on its speeds, and a joint with a motor that holds it still."""
        client = self.client
        client.changeDynamics(
            body, BASE, linearDamping=drag, angularDamping=drag, maxJointVelocity=_UNLIMITED
        )
        client.setJointMotorControlArray(body, joints, pybullet.VELOCITY_CONTROL, forces=[0] * len(joints))

    def _constrain(self) -> None:
        description, robot = self._body.description, self.robot
        for index, joint in zip(self._joints, description.movable, strict=True):
            if joint.friction:  # A gear to nothing (a ratio of 0 is ignored), which slips at this torque.
                self._gear(index, robot, index, gearRatio=1e-30, maxForce=joint.friction)
            if mimic := joint.mimic:
                leader = self._joints[description.joint_index[mimic.joint]]
                ratio, offset = -mimic.multiplier, mimic.offset
                self._gear(index, robot, leader, gearRatio=ratio, relativePositionTarget=offset, erp=1)
        for loop in self._body.loops:
            first, second = (
                np.linalg.solve(description.links[link].inertial.origin.matrix, (*point, 1))[:3].tolist()
                for link, point in (loop[:2], loop[2:])
            )
            kind = pybullet.JOINT_POINT2POINT
            self.client.createConstraint(
                robot, loop.link - 1, robot, loop.other_link - 1, kind, _ZERO, first, second
            )

    def _replace_rotors(self, geared: list[int]) -> None:
        client, count = self.client, len(geared)
        if self._geared:
            for gear in self._gears:
                client.removeConstraint(gear)
            client.removeBody(self._rotors)
        self._geared = geared
        if not geared:
            return
        self._rotors = client.createMultiBody(
            linkMasses=[1.0] * count,
            linkCollisionShapeIndices=[-1] * count,
            linkVisualShapeIndices=[-1] * count,
            linkPositions=[_ZERO] * count,
            linkOrientations=[_UPRIGHT] * count,
            linkInertialFramePositions=[_ZERO] * count,
            linkInertialFrameOrientations=[_UPRIGHT] * count,
            linkParentIndices=[0] * count,
            linkJointTypes=[pybullet.JOINT_REVOLUTE] * count,
            linkJointAxis=[(0, 0, 1)] * count,
        )
        self._free(self._rotors, list(range(count)), 0.0)
        for rotor in range(BASE, count):
            client.setCollisionFilterGroupMask(self._rotors, rotor, 0, 0)
        joints = [self._joints[index] for index in geared]
        self._gears = [self._gear(joint, self._rotors, i, gearRatio=-1) for i, joint in enumerate(joints)]

    def _spin_rotors(self, velocities: list[float]) -> None:
        for rotor, velocity in enumerate(velocities):
            self.client.resetJointState(self._rotors, rotor, 0.0, velocity)

    def _gear(self, joint: int, other_body: int, other_joint: int, **settings: float) -> int:
        """Hold the joint's velocity at minus `gearRatio` times the other's."""
        gear = self.client.createConstraint(
            self.robot, joint, other_body, other_joint, pybullet.JOINT_GEAR, (0, 0, 1), _ZERO, _ZERO
        )
        self.client.changeConstraint(gear, **{"maxForce": _UNLIMITED, **settings})
        return gear
