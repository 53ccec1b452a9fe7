"""The page's 3D view: the robot, its objects, its goal and the ground."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import viser

from rl_lab.app.verbs.play.meshes import parts_of
from rl_lab.envs.extras import SimulatedRobot
from rl_lab.physics.description import Description, Shape
from rl_lab.physics.ground import Placement
from rl_lab.physics.rotations import to_quaternions
from rl_lab.robots.camera import GOAL_RADIUS, focus_of

GOAL_COLOUR = (230, 50, 50)
GROUND_COLOUR = (150, 160, 175)


class Body:
    """A robot or an object. A link with no visual shape is drawn by its collision shapes."""

    def __init__(self, scene: viser.SceneApi, path: str, description: Description) -> None:
        self._description = description
        self.frames: dict[int, viser.FrameHandle] = {}
        """By the link's index, which names its node too: a link's own name may hold a slash."""
        for index, link in enumerate(description.links):
            if shapes := link.visuals or link.collisions:
                self.frames[index] = scene.add_frame(f"{path}/{index}", show_axes=False)
                _add_shapes(scene, f"{path}/{index}", shapes)

    def place(self, position: np.ndarray, rotation: np.ndarray, joint_positions: np.ndarray) -> None:
        links = self._description.forward_kinematics(joint_positions)
        positions = position + links[:, :3, 3] @ rotation.T
        quaternions = to_quaternions(rotation @ links[:, :3, :3])
        for index, frame in self.frames.items():
            frame.position, frame.wxyz = positions[index], quaternions[index]


class SceneView:
    """The world moves to keep the robot at the page's origin, so each viewer's camera stays their own."""

    def __init__(self, server: viser.ViserServer, simulated: SimulatedRobot) -> None:
        self._scene, self._simulated = server.scene, simulated
        scene, robot = server.scene, simulated.robot
        self._world = scene.add_frame("/world", show_axes=False)
        appearance = robot.appearance()
        self.robot = Body(scene, "/world/robot", appearance)
        self.objects = [
            Body(scene, f"/world/objects/{index}", prop.description)
            for index, prop in enumerate(robot.scene.objects.values())
        ]
        _add_shapes(scene, "/world/scenery", appearance.scenery)
        if simulated.task.goal:
            self.goal = scene.add_icosphere("/world/goal", GOAL_RADIUS * robot.size, GOAL_COLOUR)
        self._tile: int | None = None
        if not robot.scene.ground:
            scene.add_grid("/world/floor", infinite_grid=True, cell_size=0.25, fade_distance=30 * robot.size)

        # Plain lights: without a GPU, viser's shadows and reflections take seconds for each frame.
        scene.configure_environment_map(None)
        scene.configure_default_lights(enabled=False, cast_shadow=False)
        scene.add_light_ambient("/sky", intensity=1.0)
        scene.add_light_directional("/sun", intensity=2.5, position=(1.0, -2.0, 3.0))

        camera = simulated.camera
        yaw, pitch = np.radians((camera.yaw, camera.pitch))
        backwards = np.array([np.sin(yaw) * np.cos(pitch), -np.cos(yaw) * np.cos(pitch), -np.sin(pitch)])
        server.initial_camera.position = camera.distance * robot.size * backwards
        server.initial_camera.look_at = (0.0, 0.0, 0.0)

    def draw(self) -> None:
        engine, goal = self._simulated.engine, self._simulated.task.goal
        state, ground = engine.get_state(), engine.ground[0] if engine.ground else None
        positions, rotations = state.position[0], state.rotation[0]
        self._world.position = -np.array(focus_of(self._simulated.robot, positions[0], ground))
        self.robot.place(positions[0], rotations[0], state.joint_positions[0])
        for body, position, rotation in zip(self.objects, positions[1:], rotations[1:], strict=True):
            body.place(position, rotation, np.zeros(0))
        if goal:
            self.goal.position = goal.goals[0].copy()
        if ground:
            self._lay(ground, positions[0])

    def _lay(self, under: Placement, position: np.ndarray) -> None:
        if (tile := int(under.tile)) != self._tile:
            self._tile, size = tile, under.ground.size
            corners = under.ground.triangles(tile).reshape(-1, 3)
            # Four copies of what the engine holds, so that the edge is far from the robot.
            self.terrain = self._scene.add_batched_meshes_simple(
                "/world/terrain",
                corners,
                np.arange(len(corners)).reshape(-1, 3),
                batched_wxyzs=np.tile((1.0, 0.0, 0.0, 0.0), (4, 1)),
                batched_positions=np.array(list(product((-size, size), (-size, size), (0.0,)))),
                batched_colors=GROUND_COLOUR,
                lod="off",
                flat_shading=True,
            )
        self.terrain.position = under.middle(position)


def _add_shapes(scene: viser.SceneApi, path: str, shapes: Sequence[Shape]) -> None:
    parts = [part for shape in shapes for part in parts_of(shape)]
    for index, (mesh, rgba) in enumerate(parts):
        if rgba is None:
            scene.add_mesh_trimesh(f"{path}/{index}", mesh)
            continue
        red, green, blue, alpha = np.clip(rgba, 0.0, 1.0).tolist()
        scene.add_mesh_simple(
            f"{path}/{index}",
            mesh.vertices,
            mesh.faces,
            color=(red, green, blue),
            opacity=alpha if alpha < 1 else None,
            flat_shading=True,  # Smoothing would round every edge.
            side="double",
        )
