"""Edits what touches what in an MJCF's spec: the robot's shapes, the floor, terrain and objects."""

from collections import defaultdict
from typing import Any

import numpy as np

from rl_lab.physics.description import Description, Frame, Shape, Source
from rl_lab.physics.engine import Body, Physics, Scene
from rl_lab.physics.mujoco.model import add_tiles, add_tree, geometry
from rl_lab.physics.mujoco.parts import mujoco, source_of

_PREFIX = "rl_lab/"
"""Of all that we add."""
_ALL_BITS, _SPARE_BIT, _HALF = 2**31 - 1, 2**30, 15
_GEOM_CONTACT = (
    "contype",
    "conaffinity",
    "condim",
    "priority",
    "friction",
    "solref",
    "solimp",
    "margin",
    "gap",
)
_PAIR_CONTACT = ("friction", "solref", "solreffriction", "solimp", "margin", "gap")


def set_shapes(spec: Any, description: Description, owners: np.ndarray) -> dict[int, list[str]]:
    """Give the robot the description's collision shapes. Returns the geoms of each link that has any."""
    source = source_of(description)
    as_read = {shape.geom: shape for link in source.view.links for shape in link.collisions}
    geoms: dict[int, list[str]] = defaultdict(list)
    successors: dict[str, list[str]] = {str(name): [] for name in as_read}
    for index, link in enumerate(description.links):
        for shape in link.collisions:
            name = str(shape.geom)
            if shape.geom not in as_read or not _is_same_solid(shape, as_read[shape.geom]):
                # A new shape touches as the geom that it is part of, or else as its body's first.
                first = source.view.links[source.view.link_index[owners[index]]].collisions or (
                    *as_read.values(),
                )
                like = shape.geom or first[0].geom
                name = _add_shape(spec, description, index, owners[index], shape, str(like))
                successors[str(like)].append(name)
            else:
                successors[name].append(name)
            geoms[index].append(name)
    _replace_geoms(spec, {old: new for old, new in successors.items() if new != [old]})
    return dict(geoms)


def add_surroundings(spec: Any, body: Body, scene: Scene, physics: Physics) -> list[str]:
    """Add the terrain, a missing floor and the objects that the file lacks. Returns each object's body."""
    source = source_of(body.description)
    # In a spec of their own, they take none of the file's defaults and compiler settings.
    added = mujoco.MjSpec()
    added.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    added.compiler.balanceinertia = True
    objects = []
    for number, (name, prop) in enumerate(scene.objects.items()):
        if name in source.objects:
            objects.append(name)
            continue
        add_tree(added, prop.description, prop.fixed, f"object {number}.", meets_others=True)
        objects.append(f"{_PREFIX}object {number}.0")
        _tune_object(added.body(f"object {number}.0"), prop.description, source, physics)

    ground = []
    if scene.ground:
        add_tiles(added, scene.ground)
        ground = added.body("ground").geoms
    elif source.floor is None and (added.geoms or not body.fixed_base):
        plane = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": (0, 0, 1)}
        ground = [added.worldbody.add_body(name="ground").add_geom(**plane)]
    for number, geom in enumerate(ground):
        geom.name, geom.contype, geom.conaffinity = f"ground {number}", _ALL_BITS, _ALL_BITS
        if source.floor:
            _copy_contact(source.spec.geom(source.floor), geom)
    names = [_PREFIX + geom.name for geom in ground]
    if added.geoms:
        spec.attach(added, prefix=_PREFIX, frame=spec.worldbody.add_frame())

    robot = [geom for root in source.roots for geom in spec.body(root).find_all("geom")]
    solid = {shape.geom for link in body.description.links for shape in link.collisions}
    if len(objects) > len(source.objects) or (ground and not source.floor):
        # A geom that touches only through pairs must also touch what no pair could name.
        for geom in spec.geoms:
            if geom.name in (*solid, source.floor) and not geom.contype | geom.conaffinity:
                geom.contype = _SPARE_BIT
    if ground and source.floor:
        planes = [geom.name for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
        _replace_geoms(spec, {plane: [] for plane in planes} | {source.floor: names})
    if not body.self_collision:
        _keep_apart(spec, robot)
    return objects


def _is_same_solid(shape: Shape, other: Shape) -> bool:
    return shape.kind == other.kind and shape.size == other.size and shape.vertices is other.vertices


def _add_shape(spec: Any, description: Description, link: int, owner: str, shape: Shape, like: str) -> str:
    source, origin = source_of(description), shape.origin
    if link == 0:  # Back from the turned base link to its body.
        as_read, now = (robot.links[0].inertial.origin.matrix for robot in (source.view, description))
        origin = Frame.of(as_read @ np.linalg.inv(now) @ origin.matrix)
    name = f"{_PREFIX}shape {len(spec.geoms)}"
    pristine = mujoco.MjSpec().default.geom
    geom = spec.body(owner).add_geom(
        name=name, pos=origin.xyz, quat=origin.wxyz, mass=0.0, **geometry(spec, shape)
    )
    geom.alt.type, geom.fromto = pristine.alt.type, pristine.fromto  # The file's defaults may place a geom.
    if geom.meshname:
        spec.mesh(geom.meshname).scale = (1, 1, 1)
    _copy_contact(source.spec.geom(like), geom)
    return name


def _copy_contact(original: Any, geom: Any) -> None:
    for field in _GEOM_CONTACT:
        setattr(geom, field, getattr(original, field))


def _replace_geoms(spec: Any, successors: dict[str, list[str]]) -> None:
    """Put other geoms in the place of each, also in pairs. The old one stays, since it may give mass."""
    for old, new in successors.items():
        if old not in new:
            spec.geom(old).contype = spec.geom(old).conaffinity = 0
    for pair in spec.pairs:
        if pair.geomname1 in successors or pair.geomname2 in successors:
            contact = {field: getattr(pair, field) for field in ("condim", *_PAIR_CONTACT)}
            for first in successors.get(pair.geomname1, [pair.geomname1]):
                for second in successors.get(pair.geomname2, [pair.geomname2]):
                    spec.add_pair(geomname1=first, geomname2=second, **contact)
            spec.delete(pair)


def _tune_object(part: Any, description: Description, source: Source, physics: Physics) -> None:
    """MuJoCo takes the greater friction of two geoms, so one that the user gives needs priority."""
    given = any("lateral_friction" in link.contact for link in description.links)
    for geom in part.find_all("geom"):
        geom.contype = geom.conaffinity = _ALL_BITS
        geom.friction[0] = np.sqrt(geom.friction[0])  # `add_tree` gives squares.
        geom.priority = max(1, int(source.model.geom_priority.max(initial=0))) if given else 0
        geom.solref, geom.solimp = (2 * physics.time_step, 1.0), (0.99, 0.99, 0.001, 0.5, 2.0)


def _keep_apart(spec: Any, robot: list[Any]) -> None:
    """No two of the robot's geoms collide, and all else is as before: their affinity moves to upper bits."""
    names = {geom.name for geom in robot}
    for geom in spec.geoms:
        if geom.name in names:
            geom.contype, geom.conaffinity = (geom.contype | geom.conaffinity << _HALF) & _ALL_BITS, 0
        else:
            geom.conaffinity = (geom.conaffinity | geom.contype << _HALF) & _ALL_BITS
    for pair in spec.pairs:
        if {pair.geomname1, pair.geomname2} <= names:
            spec.delete(pair)
