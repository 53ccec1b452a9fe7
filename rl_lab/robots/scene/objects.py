"""Boxes, balls and rigid URDFs around the robot, and where each episode puts them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Fraction, NonNegative, Positive
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Frame, Inertial, Link, Shape, rotation_about
from rl_lab.physics.engine import Prop
from rl_lab.robots.model.convex import with_convex_parts
from rl_lab.robots.model.guesses.frame import box_around
from rl_lab.robots.model.settings import Range
from rl_lab.robots.model.urdf.reader import read_urdf
from rl_lab.robots.randomisers import Randomiser
from rl_lab.robots.robot import MODELS, Robot
from rl_lab.robots.sim.simulation import Simulation
from rl_lab.robots.sim.streams import Streams

MAX_OBJECTS = 32
DENSITY = 1000.0
Length = Annotated[float, Field(ge=1e-3, le=100)]


@dataclass(frozen=True, kw_only=True)
class Object:
    """One of a box, a ball or a URDF.

    box: Its three sides, in metres. `auto` is a cube that suits the arm: half its gripper's opening, up to
        a fifteenth of its reach.
    ball: Its radius.
    urdf: A file with no movable joint: a path, or else a name in `pybullet_data`.
    mass: In kg. Null takes the file's, or that of water.
    friction: A contact's is this times the other body's. Null takes the file's, or 0.5.
    colour: Red, green and blue. Null takes the file's, or orange.
    position: The world's x and y, to stand on the ground; or x, y and z. Null is under a hand that
        waits over the table, or else half the robot's size ahead.
    spread: How far from there an episode may put it, either way along x and along y.
    patch: In place of `spread`: the side of the square that it may be put in, in multiples of its width.
    yaw: The range of its turn about the vertical, in radians.
    fixed: Whether it is bolted down, as a URDF whose base has no mass always is.
    inertia_from_file: Use a URDF's inertia tensors. False takes those of its collision shapes.
    convex_parts: Split a URDF's concave meshes into convex parts. False collides with each mesh's hull.
    """

    box: tuple[Length, Length, Length] | Literal["auto"] | None = None
    ball: Length | None = None
    urdf: Path | None = None
    mass: Positive | None = None
    friction: NonNegative | None = None
    colour: tuple[Fraction, Fraction, Fraction] | None = None
    position: Annotated[list[float], Field(min_length=2, max_length=3)] | None = None
    spread: tuple[NonNegative, NonNegative] = (0.0, 0.0)
    patch: Positive | None = None
    yaw: Range = (0.0, 0.0)
    fixed: bool = False
    inertia_from_file: bool = True
    convex_parts: bool = True

    def build(self, key: str, robot: Robot) -> Prop:
        if [self.box, self.ball, self.urdf].count(None) != 2:
            raise UserError(
                f"{key}: give just one of box=[X,Y,Z], ball=RADIUS and urdf=PATH, and null for others."
            )
        if self.patch and any(self.spread):
            raise UserError(f"{key}.spread={list(self.spread)}: it has a patch too. Set {key}.patch=null.")
        if self.box == "auto" and not robot.hand:
            raise UserError(f"{key}.box=auto: only an arm's hand sizes a cube. Give its sides, as [X,Y,Z].")
        if self.urdf:
            description = _read(self.urdf, self.inertia_from_file, key)
            if self.convex_parts:
                every_link = range(len(description.links))
                description = with_convex_parts(description, every_link, self.urdf.expanduser())
        else:
            description = self._solid(robot)
        factor = (self.mass or description.mass) / description.mass
        links = tuple(self._adjusted(link, factor) for link in description.links)
        return Prop(replace(description, links=links), self.fixed or description.anchored)

    def _solid(self, robot: Robot) -> Description:
        if self.box == "auto" and robot.hand:
            size = np.full(3, robot.hand.cube_size)
        else:
            size = np.array(self.box or [self.ball])
        volume = size.prod() if self.box else 4 / 3 * np.pi * size[0] ** 3
        squared_radii = (size @ size - size**2) / 12 if self.box else np.full(3, 0.4 * size[0] ** 2)
        shape = Shape("box" if self.box else "sphere", tuple(size.tolist()), rgba=(0.95, 0.6, 0.1, 1.0))
        mass = DENSITY * float(volume)
        link = Link("object", Inertial(mass, tuple((mass * squared_radii).tolist()), Frame()), (shape,))
        return Description("object", (link,), ())

    def _adjusted(self, link: Link, factor: float) -> Link:
        x, y, z = (factor * moment for moment in link.inertial.moments)
        link = replace(
            link, inertial=replace(link.inertial, mass=factor * link.inertial.mass, moments=(x, y, z))
        )
        if self.friction is not None:
            link = replace(link, contact={**link.contact, "lateral_friction": self.friction})
        if self.colour:
            shapes = link.visuals or link.collisions
            link = replace(
                link, visuals=tuple(replace(s, rgba=(*self.colour, 1.0), texture=None) for s in shapes)
            )
        return link


class ObjectSampler(Randomiser):
    """Builds the objects, and places them for each episode."""

    def __init__(self, objects: Mapping[str, Object], robot: Robot, under_hand: bool = False) -> None:
        if len(objects) > MAX_OBJECTS:
            raise UserError(f"env.objects: there are {len(objects)}, and the limit is {MAX_OBJECTS}.")
        self.props = {name: each.build(f"env.objects.{name}", robot) for name, each in objects.items()}
        ranges, usual = [], [robot.size / 2, 0.0]
        if under_hand and robot.hand:
            hand = robot.description.forward_kinematics(robot.pose)[robot.links[robot.hand.link]]
            base = robot.rest_state(1)
            point = base.position[0, 0] + base.rotation[0, 0] @ hand[:3] @ np.append(robot.hand.point, 1.0)
            usual = point[:2].tolist()
        for each, prop in zip(objects.values(), self.props.values(), strict=True):
            place = list(each.position or usual)
            if len(place) == 2:  # It stands on the ground.
                place.append(-mechanics.lowest_points(prop.description, np.zeros(0)).min())
            spread = np.array((*each.spread, 0.0))
            if each.patch:
                spread[:2] = (
                    each.patch * np.ptp(box_around(prop.description, np.zeros(0)), axis=0)[:2].max() / 2
                )
            ranges.append([(*(place - spread), each.yaw[0]), (*(place + spread), each.yaw[1])])
        self._low, self._high = np.swapaxes(ranges, 0, 1)

    def reset(self, simulation: Simulation, env_ids: np.ndarray, streams: Streams) -> None:
        drawn = streams.uniform(env_ids, self._low, self._high, *self._low.shape)
        own = slice(1, 1 + len(self.props))  # An MJCF's free bodies come after these.
        simulation.start.position[env_ids, own] = drawn[..., :3]
        simulation.start.rotation[env_ids, own] = rotation_about((0, 0, 1), drawn[..., 3])


def _read(path: Path, inertia_from_file: bool, key: str) -> Description:
    path = path.expanduser()
    file = MODELS / path if not path.exists() and (MODELS / path).is_file() else path
    try:
        description = read_urdf(file, inertia_from_file=inertia_from_file)
    except UserError as error:
        raise UserError(str(error).replace("env.urdf", f"{key}.urdf")) from None
    if description.movable:
        joint = description.movable[0].name
        raise UserError(
            f"{key}.urdf={path}: an object is rigid, but '{joint}' moves. Make its type \"fixed\"."
        )
    if not any(link.collisions for link in description.links):
        raise UserError(f"{key}.urdf={path}: no link has a <collision> shape. Add one.")
    return replace(description, notes=tuple(note.replace("env.robot", key) for note in description.notes))
