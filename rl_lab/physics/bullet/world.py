"""One env of the robot, in its scene, in a PyBullet client of its own."""

from pathlib import Path

import numpy as np

from rl_lab.physics.bullet.client import BASE, UNLIMITED, ZERO, Client, add_gear, free, pybullet
from rl_lab.physics.bullet.loading import load
from rl_lab.physics.bullet.rotors import Rotors
from rl_lab.physics.contacts import GROUND
from rl_lab.physics.description import Description
from rl_lab.physics.engine import GROUND_REACH, Body, Physics, Prop, Scene
from rl_lab.physics.ground import Ground

FEW_LINKS = 32
"""Up to this, testing all pairs for overlap beats keeping a tree: by a tenth of the A1's whole step."""
_ROBOT_GROUP, _GROUND_GROUP, _OBJECT_GROUP = 1, 2, 4
_QUARTER_TURN = (0.0, 0.0, 0.5**0.5, 0.5**0.5)
"""PyBullet splits a height field's cells along the other diagonal. The boxes look the same when turned."""
_MAX_PARTS = 16
"""Of one of PyBullet's shapes."""
TOUCH_SIZE = 17
PAD_RADIUS = 0.005
"""In metres. PyBullet often finds just one point on a finger, about which a held object would swing."""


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
            splitImpulsePenetrationThreshold=-UNLIMITED,  # Or a joint far past its stop would stay there.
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
        own_flags = flags | pybullet.URDF_USE_SELF_COLLISION if body.self_collision else flags
        self.robot = load(client, files[0], body.fixed_base, own_flags)
        self.objects: dict[int, Prop] = {}
        for prop, file in zip(scene.objects.values(), files[1:], strict=True):
            self.objects[each := load(client, file, prop.fixed, flags)] = prop
            free(client, each, [], drag)
            self._weigh(each, *prop, [1.0] * len(prop.description.links))
        self._object_places = {each: place for place, each in enumerate(self.objects, GROUND + 1)}
        description = body.description
        self._joints = [index for index, joint in enumerate(description.joints) if joint.kind != "fixed"]
        free(client, self.robot, self._joints, drag)
        if body.self_collision:
            for a, b in body.neighbours():
                client.setCollisionFilterPair(self.robot, self.robot, a - 1, b - 1, False)
        if body.grips:
            for index, link in enumerate(description.links, BASE):
                if "spinning_friction" not in link.contact:
                    client.changeDynamics(self.robot, index, spinningFriction=PAD_RADIUS)
        self._constrain()
        self._mass_factors: list[float] = []
        self.rotors = Rotors(client, self.robot, self._joints)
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

    def place(
        self, bases: list[tuple[list[float], ...]], positions: list[float], velocities: list[float]
    ) -> None:
        """Set the state, with no trace of the last episode.

        `bases` has the position, orientation and two velocities of the robot and then of each object.
        """
        client = self.client
        fixed = {self.robot: self._body.fixed_base} | {
            body: prop.fixed for body, prop in self.objects.items()
        }
        for body, (position, orientation, velocity, spin) in zip(fixed, bases, strict=True):
            client.resetBasePositionAndOrientation(body, position, orientation)  # This stops it too.
            if not fixed[body]:
                client.resetBaseVelocity(body, velocity, spin)
        for joint, angle, speed in zip(self._joints, positions, velocities, strict=True):
            client.resetJointState(self.robot, joint, angle, speed)
        self.rotors.spin(velocities)
        others, everything = _GROUND_GROUP | _OBJECT_GROUP, _GROUND_GROUP | _OBJECT_GROUP | _ROBOT_GROUP
        mask = everything if self._body.self_collision else others
        self._filter(self.robot, self._body.description, _ROBOT_GROUP, mask)
        for body, prop in self.objects.items():
            self._filter(body, prop.description, _OBJECT_GROUP, everything)

    def step(
        self, torques: list[float], brakes: list[float], velocities: list[float], drives: list[float]
    ) -> list[float]:
        """Apply `torques`, and let the solver add up to ±`brakes` to bring each joint to its velocity.

        `drives` are the torques on the motors' rotors, before their damping. Returns four numbers for each
        joint, in one list: its position and velocity, the velocity of the part that took its torque, and the
        torque of its brake, if it had one.
        """
        client, robot, joints = self.client, self.robot, self._joints
        control = client.setJointMotorControlArray
        if self.rotors:
            self.rotors.command(torques, brakes, velocities, drives)
        control(robot, joints, pybullet.TORQUE_CONTROL, forces=torques)
        was_braking, self._braking = self._braking, any(brakes)
        if self._braking or was_braking:
            control(robot, joints, pybullet.VELOCITY_CONTROL, forces=brakes, targetVelocities=velocities)
        client.stepSimulation()
        states = [
            x for q, v, _, brake in client.getJointStates(robot, joints) or () for x in (q, v, v, brake)
        ]
        if self.rotors:
            for place, leading in self.rotors.read().items():
                states[4 * place + 2 : 4 * place + 4] = leading
        return states

    def touches(self) -> list[float]:
        """`TOUCH_SIZE` numbers for each point at which something pressed on the robot in the last step.

        They are the link, the other body, the normal and two frictional forces, the point, and the directions
        of those forces.
        """
        numbers: list[float] = []
        robot, places = self.robot, self._object_places
        # Asked for one pair of bodies, PyBullet may swap them, and then turns only the normal round.
        for contact in self.client.getContactPoints():
            _, a, b, link_a, link_b, on_a, on_b, normal, _, load, drag_1, along_1, drag_2, along_2 = contact
            if load <= 0 or a == b or robot not in (a, b):
                continue
            if a == robot:
                numbers += (link_a + 1, places.get(b, GROUND), load, drag_1, drag_2, *on_a)
            else:
                numbers += (link_b + 1, places.get(a, GROUND), -load, -drag_1, -drag_2, *on_b)
            numbers += normal + along_1 + along_2
        return numbers

    def set_velocity(self, place: int, position: float, velocity: float) -> None:
        self.client.resetJointState(self.robot, self._joints[place], position, velocity)
        self.rotors.limit_speed(place, abs(velocity))

    def _weigh(self, body: int, description: Description, fixed: bool, factors: list[float]) -> None:
        for index, (link, factor) in enumerate(zip(description.links, factors, strict=True), BASE):
            if index != BASE or not fixed:  # A new mass would unbolt the base.
                moments = [moment * factor for moment in link.inertial.moments]
                mass = link.inertial.mass * factor
                self.client.changeDynamics(body, index, mass=mass, localInertiaDiagonal=moments)

    def _filter(self, body: int, description: Description, group: int, mask: int) -> None:
        """Setting a link's filter drops its pairs, and with them the cached contact points and impulses."""
        for index, link in enumerate(description.links, BASE):
            group_and_mask = (group, mask) if link.collisions else (0, 0)
            self.client.setCollisionFilterGroupMask(body, index, *group_and_mask)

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

    def _constrain(self) -> None:
        description, robot = self._body.description, self.robot
        for index, joint in zip(self._joints, description.movable, strict=True):
            if joint.friction:  # A gear to nothing (a ratio of 0 is ignored), which slips at this torque.
                add_gear(self.client, robot, index, robot, index, gearRatio=1e-30, maxForce=joint.friction)
            if mimic := joint.mimic:
                leader = self._joints[description.joint_index[mimic.joint]]
                ratio, offset = -mimic.multiplier, mimic.offset
                add_gear(
                    self.client,
                    robot,
                    index,
                    robot,
                    leader,
                    gearRatio=ratio,
                    relativePositionTarget=offset,
                    erp=1,
                )
        for loop in self._body.loops:
            first, second = (
                np.linalg.solve(description.links[link].inertial.origin.matrix, (*point, 1))[:3].tolist()
                for link, point in (loop[:2], loop[2:])
            )
            kind = pybullet.JOINT_POINT2POINT
            self.client.createConstraint(
                robot, loop.link - 1, robot, loop.other_link - 1, kind, ZERO, first, second
            )
