"""Sorts an MJCF's bodies into the robot, objects and scenery, and describes each."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError, listed, suggest
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description, Shape, Source
from rl_lab.physics.mujoco.parts import discard_visuals, is_scalar, mujoco, pose_of, transform
from rl_lab.robots.model.mjcf.actuators import Drive, read_drives, read_mimics
from rl_lab.robots.model.mjcf.document import Document
from rl_lab.robots.model.mjcf.shapes import Shapes
from rl_lab.robots.model.mjcf.tree import Tree
from rl_lab.robots.model.urdf.ranges import Limits, given_ranges, with_locks

REST_KEYFRAMES = ("home", "stand", "standing", "default", "rest", "neutral")
_FREE, _GEOM = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtGeom


def read_mjcf(
    path: Path,
    *,
    keyframe: str | None = None,
    inertia_from_file: bool = True,
    visuals: bool = True,
    limits: Limits | None = None,
) -> Description:
    """The robot in a file, with the file as its `source`."""
    document = Document(path)
    spec = document.spec()
    _name_parts(spec)
    if not inertia_from_file:
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    if visuals or _needs_every_geom(spec):
        spec.compiler.discardvisual = False
    else:
        discard_visuals(spec)
    try:
        model = spec.compile()
        start, key = mujoco.MjData(model), _choose_keyframe(model, keyframe)
        if key:
            mujoco.mj_resetDataKeyframe(model, start, model.key(key).id)
        mujoco.mj_fwdPosition(model, start)
    except (ValueError, mujoco.FatalError) as error:
        raise document.refusal(error) from None

    shapes, mimics = Shapes(model), read_mimics(model)
    drives, roots = read_drives(model, start, mimics), _robots_roots(document, model)
    on_world = len(roots) > 1 or is_scalar(model)[model.jnt_bodyid == roots[0]].any()
    base = 0 if on_world else roots[0]
    objects = [
        body for body in _children_of_world(model) if body not in roots and _is_object(model, shapes, body)
    ]
    scenery = np.flatnonzero(~np.isin(model.body_rootid, roots + objects)).tolist()
    floor, height = _find_floor(model, start, shapes, scenery, start.xpos[base])

    view = Tree(model, shapes, drives, floor, visuals).describe(base, roots)
    around: list[Shape] = []
    for body in scenery:
        frame = transform((0, 0, -height)) @ pose_of(start, body)
        around += (visuals and shapes.visuals(body, frame)) or shapes.collisions(body, frame)
    view = replace(view, name=spec.modelname, scenery=tuple(around))
    obstacles = _obstacles(model, shapes, scenery, floor)
    props = [Tree(model, shapes, (), floor, visuals=True).describe(body, [body]) for body in objects]
    source = Source(
        spec=spec,
        model=model,
        start=start,
        keyframe=key,
        view=view,
        roots=tuple(model.body(root).name for root in roots),
        base=pose_of(start, base),
        objects={prop.name: prop for prop in props},
        floor=None if floor is None else model.geom(floor).name,
        floor_height=height,
        complete=not obstacles and _is_plain_tree(model, drives, len(mimics)),
    )
    notes = _notes(source, drives, obstacles)
    return _with_limits(replace(view, notes=notes, source=source), limits or {})


def _name_parts(spec: Any) -> None:
    """Everything is bound by name, so a part that has none gets one."""
    kinds = {"body": spec.bodies, "joint": spec.joints, "geom": spec.geoms, "actuator": spec.actuators}
    for kind, parts in kinds.items():
        taken = {part.name for part in parts}
        spare = (name for number in itertools.count() if (name := f"{kind}{number}") not in taken)
        for part in parts:
            if not part.name:
                part.name = next(spare)
    for number, key in enumerate(spec.keys):
        key.name = key.name or f"key {number}"


def _needs_every_geom(spec: Any) -> bool:
    """Objects are drawn as they are read, and a robot with no solid geom stands on its hidden ones."""
    trees = [body.find_all("joint") for body in spec.worldbody.bodies]
    has_object = any(len(joints) == 1 and joints[0].type == _FREE for joints in trees)
    return has_object or not any(geom.contype or geom.conaffinity for geom in spec.geoms)


def _choose_keyframe(model: Any, given: str | None) -> str | None:
    names = [name for key in range(model.nkey) if (name := model.key(key).name)]
    if given is None:
        usual = [name for name in names if name.lower() in REST_KEYFRAMES]
        return next(iter(usual + names), None)
    if given not in names:
        raise UserError(f"env.robot.keyframe={given}: the file has no such keyframe. {suggest(given, names)}")
    return given


def _children_of_world(model: Any) -> list[int]:
    return np.flatnonzero(model.body_parentid == 0)[1:].tolist()


def _robots_roots(document: Document, model: Any) -> list[int]:
    """The trees that actuators act on. In a file without any, the tree with the most joints."""
    roots = sorted(
        {int(model.body_rootid[_body_driven(model, index)]) for index in range(model.nactuator)} - {0}
    )
    if not roots:
        joints = np.bincount(model.body_rootid[model.jnt_bodyid[is_scalar(model)]], minlength=1)
        if not joints.any():
            raise document.error(
                "it has no actuator, hinge or slide. Give the file of a robot or of its scene."
            )
        roots = [int(joints.argmax())]
    free = model.jnt_bodyid[model.jnt_type == _FREE]
    if len(roots) > 1 and np.isin(roots, free).any():
        names = listed([model.body(root).name for root in roots])
        raise document.error(f"an env has one robot, but actuators drive {names} apart. Keep those of one.")
    return roots


def _body_driven(model: Any, actuator: int) -> int:
    kinds, wraps = mujoco.mjtTrn, mujoco.mjtWrap
    kind, target = int(model.actuator_trntype[actuator]), model.actuator_trnid[actuator, 0]
    if kind == kinds.mjTRN_BODY:
        return target
    if kind in (kinds.mjTRN_SITE, kinds.mjTRN_SLIDERCRANK):
        return model.site_bodyid[target]
    if kind == kinds.mjTRN_SO3 and model.actuator_trnid[actuator, 1] >= 0:
        return model.site_bodyid[target]
    if kind != kinds.mjTRN_TENDON:
        return model.jnt_bodyid[target]
    path = model.tendon_adr[target] + np.arange(model.tendon_num[target])
    joints, sites = (
        model.wrap_objid[path[model.wrap_type[path] == each]]
        for each in (wraps.mjWRAP_JOINT, wraps.mjWRAP_SITE)
    )
    return max(
        (*model.jnt_bodyid[joints], *model.site_bodyid[sites]), key=lambda body: model.body_weldid[body]
    )


def _is_object(model: Any, shapes: Shapes, body: int) -> bool:
    joints = model.jnt_type[model.body_rootid[model.jnt_bodyid] == body]
    return joints.tolist() == [_FREE] and shapes.solid[model.body_rootid[model.geom_bodyid] == body].any()


def _find_floor(
    model: Any, start: Any, shapes: Shapes, scenery: list[int], base: np.ndarray
) -> tuple[int | None, float]:
    """The highest static geom under the robot's base, and the height of its top."""
    tops: dict[int, float] = {}
    for body in (body for body in scenery if model.body_weldid[body] == 0):
        sheets = np.isin(model.geom_type, (_GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_HFIELD))
        level = start.geom_xmat[:, 8] > 0.9
        for geom in np.flatnonzero((model.geom_bodyid == body) & shapes.solid & sheets & level):
            tops[int(geom)] = float(start.geom_xpos[geom, 2])
        for shape in shapes.collisions(body):
            lower, upper = mechanics.bounds((shape,), pose_of(start, body))
            if (lower[:2] <= base[:2]).all() and (base[:2] <= upper[:2]).all():
                tops[model.geom(shape.geom).id] = round(float(upper[2]), 9)
    below = [geom for geom, top in tops.items() if top <= base[2] + 0.01]
    if not below and not tops:
        return None, 0.0
    floor = max(below, key=tops.__getitem__) if below else min(tops, key=tops.__getitem__)
    return floor, tops[floor]


def _obstacles(model: Any, shapes: Shapes, scenery: list[int], floor: int | None) -> list[str]:
    """The scenery's solid geoms, but for a level floor."""
    solid = shapes.solid & np.isin(model.geom_bodyid, scenery)
    if floor is not None and model.geom_type[floor] != _GEOM.mjGEOM_HFIELD:
        solid[floor] = False
    return [model.geom(geom).name for geom in np.flatnonzero(solid)]


def _is_plain_tree(model: Any, drives: list[Drive], mimics: int) -> bool:
    """Whether links, joints, mimics and servos are all that there is to it."""
    extras = (
        model.neq - mimics,
        model.ntendon,
        model.na,
        model.jnt_stiffness.any(),
        model.body_gravcomp.any(),
        mujoco.mjtJoint.mjJNT_BALL in model.jnt_type,
        any(drive.actuator.kind == "direct" for drive in drives),
    )
    return not any(extras)


def _notes(source: Source, drives: list[Drive], obstacles: list[str]) -> tuple[str, ...]:
    model, view = source.model, source.view
    balls = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_BALL)
    found = {
        "The file has no actuators, so each joint gets a servo: {}.": (
            [] if drives else [joint.name for joint in view.movable if not joint.mimic]
        ),
        "An action sets these controls as they are, within their ctrlrange or else ±1: {}.": [
            drive.actuator.name for drive in drives if drive.actuator.kind == "direct"
        ],
        "With no joint to themselves, these actuators show as slides, at their own length: {}.": [
            drive.actuator.name for drive in drives if drive.joint is None
        ],
        "Ball joints move freely, but no sensor reads them and pictures show them straight: {}.": [
            model.joint(joint).name for joint in balls
        ],
        "Heights and scans measure from a level floor, and do not see: {}.": []
        if view.anchored
        else obstacles,
    }
    notes = [sentence.format(listed(names)) for sentence, names in found.items() if names]
    if source.floor is None and not view.anchored:
        notes.append("The file has no floor, so one is added at z = 0.")
    if abs(source.floor_height) > 0:
        notes.append(f"Heights are measured from '{source.floor}', at z = {source.floor_height:g}.")
    if source.start.qvel.any():
        notes.append(f"Episodes start at rest, without the qvel of '{source.keyframe}'.")
    return tuple(notes)


def _with_limits(robot: Description, limits: Limits) -> Description:
    ranges, joints, locked = given_ranges(robot.joints, limits), [], list[str]()
    for joint in robot.joints:
        lower, upper = ranges.get(joint.name, (joint.lower, joint.upper))
        joints.append(replace(joint, lower=lower, upper=upper))
    joints = with_locks(lambda _, name: locked.append(name), joints)
    notes = [f"Locked, as the limits leave no room to move: {listed(locked)}."] if locked else []
    return replace(robot, joints=tuple(joints), notes=(*robot.notes, *notes))
