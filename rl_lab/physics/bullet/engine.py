"""The engine protocol on PyBullet."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rl_lab.core.errors import UserError
from rl_lab.core.settings import NonNegative
from rl_lab.physics.bullet.client import MAX_CLIENTS
from rl_lab.physics.bullet.loading import inertial_poses, urdf_file, without_frames
from rl_lab.physics.bullet.servos import Motion, Servos
from rl_lab.physics.bullet.world import TOUCH_SIZE, World
from rl_lab.physics.description import Description
from rl_lab.physics.engine import (
    FLAT,
    RUNAWAY_SPEED,
    Body,
    Engine,
    EnvIds,
    JointState,
    Law,
    LinkState,
    Loop,
    Physics,
    Scene,
    Targets,
    clip,
)
from rl_lab.physics.records import Rows, State
from rl_lab.physics.rotations import cross, to_matrices

BYTES_PER_ENV = 36 * 2**20
"""Nearly all of it is the buffers of a client."""
SPEED_MARGIN = 1.1
"""A joint found this far above its speed limit is set back to it."""


class BulletEngine(Engine):
    """PyBullet: one client for each env, stepped in turn on one thread.

    drag: Slows every link by this share of its velocity a second, times one plus its speed. No file asks for
        it, but PyBullet's own default is 0.04.
    always_brake: Whether the solver applies the damping of a floating robot's motors in every step. Otherwise
        it does so only near a reversal, which saves a fifth of the time.
    """

    def __init__(
        self,
        body: Body,
        physics: Physics,
        num_envs: int,
        threads: int = 1,
        scene: Scene = FLAT,
        *,
        drag: NonNegative = 0.0,
        always_brake: bool = False,
    ) -> None:
        if body.description.source:
            raise UserError(
                "env/engine=bullet: only MuJoCo simulates an MJCF as it is. Set env/engine=mujoco."
            )
        if num_envs > MAX_CLIENTS:
            raise UserError(
                f"env.num_envs={num_envs}: PyBullet holds {MAX_CLIENTS:,} envs at most. "
                "Lower it, or set env/engine=mujoco."
            )
        from rl_lab.core.system.machine import (
            require_memory,  # It imports torch, which the viewer's users may not.
        )

        require_memory(
            num_envs * BYTES_PER_ENV,
            f"env.num_envs={num_envs}, on PyBullet (env/engine=mujoco needs a hundredth of this),",
        )
        super().__init__(body, physics, num_envs, threads, scene)
        self._drag, self._speed_limits = drag, body.speed_limits
        description, self._kept = without_frames(
            body.description, [end for loop in body.loops for end in loop[::2]]
        )
        place = self._kept.index
        loops = [Loop(place(a), on_a, place(b), on_b) for a, on_a, b, on_b in body.loops]
        self._simulated = replace(body, description=description, loops=loops)
        self._carriers, inertial = _carriers(body.description, self._kept)
        self._inertial = np.tile(inertial, (num_envs, 1, 1, 1))
        bases = [prop.description.links[0].inertial.origin.matrix for prop in scene.objects.values()]
        self._object_inertial = np.reshape(bases, (-1, 4, 4))
        self._worlds = self._build(self._simulated, num_envs)
        self._built_with = self._built_in_parameters(self._all)
        """Those that each world was loaded with."""
        self._servos = Servos(self._simulated, physics.time_step, num_envs, always_brake)
        self._motion = np.zeros((4, *self._torque.shape))
        """The parts of a `Motion`."""
        self._joint_velocity = np.zeros(self._torque.shape)

    def push(self, velocity_change: ArrayLike, env_ids: EnvIds = None) -> None:
        worlds = self._picked(self._rows(env_ids))
        for world, change in zip(worlds, np.broadcast_to(velocity_change, (len(worlds), 3)), strict=True):
            if not self.body.fixed_base:
                linear, angular = world.client.getBaseVelocity(world.robot)
                world.client.resetBaseVelocity(world.robot, (linear + change).tolist(), angular)

    def joints(self, env_ids: EnvIds = None) -> JointState:
        rows = self._rows(env_ids)
        return JointState(
            self._motion[0, rows].copy(), self._joint_velocity[rows].copy(), self._torque[rows].copy()
        )

    def links(self, links: Sequence[int], env_ids: EnvIds = None) -> LinkState:
        worlds, carriers = self._picked(self._rows(env_ids)), [self._carriers[link] for link in links]
        others = [link - 1 for link in carriers if link]
        numbers: list[float] = []
        for world in worlds:
            client, robot = world.client, world.robot
            states = iter(client.getLinkStates(robot, others, True, True) if others else ())
            for link in carriers:
                state = (
                    next(states)
                    if link
                    else client.getBasePositionAndOrientation(robot) + client.getBaseVelocity(robot)
                )
                numbers += state[0] + state[1] + state[-2] + state[-1]
        values = np.array(numbers).reshape(len(worlds), len(links), 13)
        return _link_frames(values, self._inertial[self._rows(env_ids)].take(links, axis=1))

    def objects(self, env_ids: EnvIds = None) -> LinkState:
        worlds = self._picked(self._rows(env_ids))
        values = [
            sum(world.client.getBasePositionAndOrientation(each) + world.client.getBaseVelocity(each), ())
            for world in worlds
            for each in world.objects
        ]
        return _link_frames(
            np.reshape(values, (len(worlds), len(self.scene.objects), 13)), self._object_inertial
        )

    def close(self) -> None:
        for world in self._worlds:
            world.client.close()

    def _build(self, body: Body, count: int) -> list[World]:
        with ExitStack() as stack:
            descriptions = [body.description, *(prop.description for prop in self.scene.objects.values())]
            files = [stack.enter_context(urdf_file(each)) for each in descriptions]
            return [World(body, self.physics, self.scene, files, self._drag) for _ in range(count)]

    def _rebuild(self, env_id: int) -> None:
        """Load the robot anew, which is PyBullet's only way to move a centre of mass."""
        description, parameters = self.body.description, self.parameters
        links, trunk = list(description.links), description.links[self.body.trunk]
        centre = tuple((trunk.inertial.origin.xyz + parameters.trunk_shift[env_id]).tolist())
        moved = replace(trunk.inertial, origin=replace(trunk.inertial.origin, xyz=centre))
        links[self.body.trunk] = replace(trunk, inertial=moved)
        added = dict(zip(description.joint_index, parameters.added_friction[env_id].tolist(), strict=True))
        joints = [
            replace(each, friction=each.friction + added.get(each.name, 0.0)) for each in description.joints
        ]
        varied = replace(description, links=tuple(links), joints=tuple(joints))
        self._inertial[env_id] = _carriers(varied, self._kept)[1]
        self._worlds[env_id].client.close()
        [self._worlds[env_id]] = self._build(
            replace(self._simulated, description=without_frames(varied, self._kept)[0]), 1
        )

    def _picked(self, rows: Rows) -> list[World]:
        return self._worlds[rows] if isinstance(rows, slice) else [self._worlds[i] for i in self._all[rows]]

    def _built_in_parameters(self, env_ids: np.ndarray) -> np.ndarray:
        """Those that only `_rebuild` can change, as a row for each env."""
        return np.hstack((self.parameters.trunk_shift[env_ids], self.parameters.added_friction[env_ids]))

    def _apply_parameters(self, env_ids: np.ndarray) -> None:
        built_in = self._built_in_parameters(env_ids)
        for env_id in env_ids[(built_in != self._built_with[env_ids]).any(axis=1)]:
            self._rebuild(env_id)
        self._built_with[env_ids] = built_in
        gains = self._kp[env_ids], self._kd[env_ids], self._max_torque[env_ids]
        rotors = self._servos.configure(*gains, self.parameters, env_ids)
        factors = self._mass_factors_with_payload(env_ids)[:, self._kept].tolist()
        for row, env_id in enumerate(env_ids):
            world = self._worlds[env_id]
            world.set_ground_friction(self.parameters.ground_friction[env_id])
            world.set_mass_factors(factors[row])
            world.rotors.fit(rotors[row], self._joint_velocity[env_id].tolist())

    def _restart(self, state: State, env_ids: np.ndarray) -> None:
        positions, velocities = state.joint_positions, state.joint_velocities
        for row, env_id in enumerate(env_ids):
            inertial = np.concatenate((self._inertial[env_id, :1], self._object_inertial))
            poses = inertial_poses(state.position[row], state.rotation[row], inertial)
            spin, arm = state.angular_velocity[row], (state.rotation[row] @ inertial[:, :3, 3:])[..., 0]
            centre_velocity = state.velocity[row] + cross(spin, arm)
            bases = list(zip(*poses, centre_velocity.tolist(), spin.tolist(), strict=True))
            self._worlds[env_id].place(bases, positions[row].tolist(), velocities[row].tolist())
        self._bring_ground(env_ids, anew=True)
        self._motion[:, env_ids] = Motion(positions, velocities, velocities, np.zeros_like(positions))
        self._joint_velocity[env_ids] = velocities

    def _bring_ground(self, rows: Rows, anew: bool = False) -> None:
        if self.ground:
            worlds, under = self._picked(rows), self.ground[rows]
            bases = [world.client.getBasePositionAndOrientation(world.robot)[0] for world in worlds]
            for world, tile, middle in zip(
                worlds, under.tile.tolist(), under.middle(np.array(bases)).tolist(), strict=True
            ):
                if anew or middle != world.ground_middle:
                    world.lay_ground(under.ground, tile, middle)

    def _advance(self, steps: int, targets: Targets, law: Law | None, rows: Rows) -> np.ndarray:
        worlds, limits = self._picked(rows), self._speed_limits
        fastest, diverged = SPEED_MARGIN * limits, np.zeros(len(worlds), bool)
        q, v, v_before, applied = self._motion[:, rows].copy()
        servo = self._servos.holding(targets.position, targets.velocity, rows)
        self._bring_ground(rows)
        touches = []
        for _ in range(steps):
            if law:
                targets = Targets(*targets[:2], law(q, v))
            command = servo(Motion(q, v, v_before, applied), targets.torque)
            orders = command.torque - command.by_rotors, command.brake, command.velocity, command.drive
            states = np.array(list(map(World.step, worlds, *(order.tolist() for order in orders))))
            touches += [world.touches() for world in worlds]
            v_before, (q, joint_v, v, braked) = v, states.reshape(*q.shape, 4).transpose(2, 0, 1).copy()
            # For a joint with no brake, PyBullet repeats the torque of its last one.
            applied = command.torque + np.where(command.brake != 0, braked, 0.0)
            # The servos cannot foresee a blow, from the ground or from the next joint.
            if np.count_nonzero(too_fast := np.abs(joint_v) > fastest):
                diverged |= self._runaway(q, joint_v)
                v[too_fast], joint_v[too_fast] = clip(v, limits)[too_fast], clip(joint_v, limits)[too_fast]
                for row, place in np.argwhere(too_fast).tolist():
                    worlds[row].set_velocity(place, q[row, place], joint_v[row, place])
        self._log_contacts(touches, steps, rows)
        delivered = applied + self._servos.damping[rows] * v_before
        self._torque[rows] = np.where(command.predicted, delivered, self._motor_law(targets, q, v, rows))
        self._motion[:, rows], self._joint_velocity[rows] = (q, v, v_before, applied), joint_v

        speeds = np.array([world.client.getBaseVelocity(world.robot)[0] for world in worlds]).reshape(-1, 3)
        diverged |= self._runaway(q, joint_v) | ~(np.abs(speeds) < RUNAWAY_SPEED).all(axis=1)
        for index in self._all[rows][diverged]:  # PyBullet switches off for good what it has thrown too far.
            self._rebuild(index)
        return diverged

    def _log_contacts(self, touches: list[list[float]], steps: int, rows: Rows) -> None:
        """`touches` has what `World.touches` gave for each env, step after step."""
        points = np.array([number for each in touches for number in each]).reshape(-1, TOUCH_SIZE)
        link, other = points[:, :2].astype(int).T
        sizes, directions = points[:, 2:5, None], points[:, 8:].reshape(-1, 3, 3)
        force, weight, place = (sizes * directions).sum(axis=1), np.abs(points[:, 2:3]), points[:, 5:8]
        world = np.repeat(np.arange(len(touches)), [len(each) // TOUCH_SIZE for each in touches])
        sums = np.zeros((len(touches), len(self._carriers), 1 + len(self.scene.objects), 7))
        np.add.at(sums, (world, np.take(self._kept, link), other), np.hstack((force, weight * place, weight)))
        sums = sums.reshape(steps, -1, *sums.shape[1:])
        self._contacts.add(rows, sums[..., :3], sums[..., 3:6] / np.maximum(sums[..., 6:], 1e-300))


def _link_frames(values: np.ndarray, inertial: np.ndarray) -> LinkState:
    """From the 13 numbers of each inertial frame, since PyBullet's own link frames have single precision."""
    rotation = to_matrices(values[..., [6, 3, 4, 5]]) @ inertial[..., :3, :3].swapaxes(-2, -1)
    arm, spin = (rotation @ inertial[..., :3, 3:])[..., 0], values[..., 10:]
    return LinkState(values[..., :3] - arm, rotation, values[..., 7:10] - cross(spin, arm), spin)


def _carriers(description: Description, kept: list[int]) -> tuple[list[int], np.ndarray]:
    """For each link: the simulated link that carries it, and that one's inertial frame in its own."""
    carriers, frames = [], []
    for index, link in enumerate(description.links):
        if index in kept:
            carriers.append(kept.index(index))
            frames.append(link.inertial.origin.matrix)
        else:
            joint = description.joints[index - 1]
            parent = description.link_index[joint.parent]
            carriers.append(carriers[parent])
            frames.append(np.linalg.solve(joint.origin.matrix, frames[parent]))
    return carriers, np.array(frames)
