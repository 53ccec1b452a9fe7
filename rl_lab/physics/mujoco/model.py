"""Builds MuJoCo's model of a robot in its scene.

Parts are named by their index in the description. Link i is body i + 1. Movable joint i has actuator i, for a
plain torque, and tendon i, for a servo. The body and the joint after the robot's are the clock.
"""

from itertools import product
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Description, Joint, Link, Shape
from rl_lab.physics.engine import DEFAULT_FRICTION, GROUND_REACH, Body, Physics, Scene
from rl_lab.physics.ground import DEPTH, Ground
from rl_lab.physics.mujoco.parts import Layout, mujoco

CLOCK_SPEED = 1e4
"""Of a free slider, by which a tendon aims at a velocity other than zero. No joint's pull changes it much."""
TILE_SPACING = 4
"""In tiles' sides: how far apart along x they lie on the ground's one body."""
GRIP_IMPRATIO = 100.0
"""How much harder friction is than the normal force, so that what fingers hold does not creep."""
_FAR = 1e9
_PRIMITIVES, _MESHES = 2, 4
_NET_FORCE = 3
"""The contact sensor's `reduce`, for which MuJoCo has no enumeration."""


def build_model(body: Body, physics: Physics, scene: Scene) -> tuple[Any, Layout]:
    spec, description = mujoco.MjSpec(), body.description
    spec.compiler.degree = False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.compiler.balanceinertia = True  # A flat plate's moments can fail MuJoCo's check by rounding.
    option, disable = spec.option, mujoco.mjtDisableBit
    option.timestep, option.iterations = physics.time_step, physics.iterations
    option.gravity = (0, 0, -physics.gravity)
    option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC  # The default has 30% less friction along diagonals.
    if body.grips:
        option.impratio = GRIP_IMPRATIO
    # MuJoCo has no rule for the product, so each shape holds the square of its friction.
    option.fricmix = mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC
    option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    option.disableflags = int(disable.mjDSBL_EULERDAMP) | int(disable.mjDSBL_ISLAND)
    spec.default.geom.solref, spec.default.geom.solimp = _spring(spec), _impedance(0.99)

    if not scene.ground:
        _add_plane(spec)
    add_tree(spec, description, body.fixed_base, "", body.self_collision)
    _constrain(spec, body)
    clock = spec.worldbody.add_body(explicitinertial=True, mass=1, inertia=(1, 1, 1))
    clock.add_joint(name="clock", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(1, 0, 0))
    _add_servos(spec, description)
    _limit_speeds(spec, body)
    for number, prop in enumerate(scene.objects.values()):
        add_tree(spec, prop.description, prop.fixed, f"object {number}.", meets_others=True)
    if scene.ground:
        add_tiles(spec, scene.ground)
    sensors = _sense_contacts(spec, description, scene)
    try:
        model = spec.compile()
    except ValueError as error:
        raise UserError(
            f"env.urdf: MuJoCo cannot build this robot ({error}). Try env/engine=bullet."
        ) from None
    links, joints = np.arange(len(description.links)), np.arange(len(description.movable))
    first_position, first_dof = (0, 0) if body.fixed_base else (7, 6)
    objects = [model.body(f"object {number}.0").id for number in range(len(scene.objects))]
    return model, Layout(links + 1, links, first_position + joints, first_dof + joints, objects, sensors)


def add_tree(spec: Any, description: Description, fixed: bool, prefix: str, meets_others: bool) -> None:
    """Two shapes collide if either `meets_others`. The ground does, and so do objects."""
    parts = [spec.worldbody.add_body(name=f"{prefix}0", mocap=fixed)]
    if not fixed:
        parts[0].add_freejoint(align=False)
    for joint in description.joints:
        parent, name = parts[description.link_index[joint.parent]], f"{prefix}{len(parts)}"
        parts.append(parent.add_body(name=name, pos=joint.origin.xyz, quat=joint.origin.wxyz))
        if joint.kind != "fixed":
            _add_joint(spec, parts[-1], joint, str(description.joint_index[joint.name]))
    for part, link in zip(parts, description.links, strict=True):
        _fill_link(spec, part, link, meets_others)


def _spring(spec: Any) -> tuple[float, float]:
    """MuJoCo's constraints are damped springs. This is the stiffest that the time step allows."""
    return 2 * spec.option.timestep, 1.0


def _impedance(share: float) -> tuple[float, ...]:
    """A constraint that takes this share of any load at once, however deep."""
    return share, share, 0.001, 0.5, 2.0


def _add_plane(spec: Any) -> None:
    """A plane is quickest. But it takes other points of a flat mesh in each step, so those get a slab."""
    kinds, add = mujoco.mjtGeom, spec.worldbody.add_geom
    add(type=kinds.mjGEOM_PLANE, size=(0, 0, 1), contype=0, conaffinity=_PRIMITIVES)
    slab = {"size": (GROUND_REACH, GROUND_REACH, 5), "pos": (0, 0, -5)}
    add(type=kinds.mjGEOM_BOX, **slab, contype=0, conaffinity=_MESHES)


def add_tiles(spec: Any, ground: Ground) -> None:
    """All envs share a model's height fields, so each has all the tiles, and brings one under its robot."""
    part, kinds = spec.worldbody.add_body(name="ground", mocap=True), mujoco.mjtGeom
    solid = {"contype": 0, "conaffinity": _PRIMITIVES | _MESHES}
    for tile in range(len(ground.tiles)):
        middle = np.array([TILE_SPACING * ground.size * tile, 0, 0])
        for centre, halves in ground.boxes(tile):
            part.add_geom(type=kinds.mjGEOM_BOX, pos=middle + centre, size=halves, **solid)
        if (field := ground.field(tile)) is not None:
            # MuJoCo stretches the heights to run from 0 to 1, and takes its rows along y.
            size = ground.size, ground.size, max(np.ptp(field), 1e-9), DEPTH
            spec.add_hfield(
                name=str(tile), size=size, nrow=len(field), ncol=len(field), userdata=field.T.ravel()
            )
            middle[2] = field.min()
            part.add_geom(type=kinds.mjGEOM_HFIELD, hfieldname=str(tile), pos=middle, **solid)


def _add_joint(spec: Any, part: Any, joint: Joint, name: str) -> None:
    part.add_joint(
        name=name,
        type=mujoco.mjtJoint.mjJNT_SLIDE if joint.slides else mujoco.mjtJoint.mjJNT_HINGE,
        axis=joint.axis,
        limited=True,
        range=np.clip((joint.lower, max(joint.upper, joint.lower + 1e-9)), -_FAR, _FAR),
        damping=joint.damping,
        # With this further inertia, damping acts at the step's end velocity. MuJoCo's implicit integrators do
        # the same, but hide it from the constraint solver.
        armature=joint.armature + spec.option.timestep * joint.damping,
        frictionloss=joint.friction,
        solref_limit=_spring(spec),
        solref_friction=_spring(spec),
        # Any softer, and a light link is pushed through its stop, or creeps against its friction.
        solimp_limit=_impedance(0.9999),
        solimp_friction=_impedance(0.9999),
    )
    spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)


def _fill_link(spec: Any, part: Any, link: Link, meets_others: bool) -> None:
    part.explicitinertial, part.mass, part.inertia = True, link.inertial.mass, link.inertial.moments
    part.ipos, part.iquat = link.inertial.origin.xyz, link.inertial.origin.wxyz
    for shape in link.collisions:
        part.add_geom(
            **geometry(spec, shape),
            pos=shape.origin.xyz,
            quat=shape.origin.wxyz,
            friction=(link.contact.get("lateral_friction", DEFAULT_FRICTION) ** 2, 0, 0),
            contype=_PRIMITIVES if shape.vertices is None else _MESHES,
            conaffinity=_PRIMITIVES | _MESHES if meets_others else 0,
        )


def _sense_contacts(spec: Any, description: Description, scene: Scene) -> np.ndarray:
    """For each link with a shape: from the ground, and then from each object. Returns `Layout.sensors`."""
    kinds = mujoco.mjtObj
    others = [(kinds.mjOBJ_BODY, "ground" if scene.ground else "world")]
    others += [(kinds.mjOBJ_XBODY, f"object {number}.0") for number in range(len(scene.objects))]  # Subtrees.
    solid = [index for index, link in enumerate(description.links) if link.collisions]
    sensors = list(product(solid, range(len(others))))
    for link, other in sensors:
        add_contact_sensor(spec, (kinds.mjOBJ_BODY, str(link)), others[other])
    return np.array(sensors, int).reshape(-1, 2)


def add_contact_sensor(spec: Any, part: tuple[int, str], other: tuple[int, str]) -> None:
    """It gives the force of `other` on `part`, and a point. Each of these is a kind and a name."""
    field = mujoco.mjtConDataField
    force_and_point = 1 << int(field.mjCONDATA_FORCE) | 1 << int(field.mjCONDATA_POS)
    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_CONTACT,
        objtype=other[0],
        objname=other[1],
        reftype=part[0],
        refname=part[1],
        intprm=(force_and_point, _NET_FORCE, 1),
    )


def geometry(spec: Any, shape: Shape) -> dict[str, Any]:
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.kind.upper()}")
    if shape.vertices is not None:
        mesh = spec.add_mesh(name=f"hull {len(spec.meshes)}", uservert=shape.vertices.ravel())
        return {"type": kind, "meshname": mesh.name}
    halves = (0.5, 0.5, 0.5) if shape.kind == "box" else (1.0, 0.5, 0.0)
    return {"type": kind, "size": np.resize(shape.size, 3) * halves}


def _constrain(spec: Any, body: Body) -> None:
    description, kinds, objects = body.description, mujoco.mjtEq, mujoco.mjtObj
    stiff = {"solref": _spring(spec), "solimp": _impedance(0.999)}
    for index, joint in enumerate(description.movable):
        if mimic := joint.mimic:
            names = {"name1": str(index), "name2": str(description.joint_index[mimic.joint])}
            equality = spec.add_equality(type=kinds.mjEQ_JOINT, objtype=objects.mjOBJ_JOINT, **names, **stiff)
            equality.data[:5] = mimic.offset, mimic.multiplier, 0, 0, 0
    for number, loop in enumerate(body.loops):
        names = {
            key: spec.body(str(link)).add_site(name=f"{number}-{key}", pos=point).name
            for key, (link, point) in {"name1": loop[:2], "name2": loop[2:]}.items()
        }
        spec.add_equality(type=kinds.mjEQ_CONNECT, objtype=objects.mjOBJ_SITE, **names, **stiff)
    if body.self_collision:
        for a, b in body.neighbours():
            spec.add_exclude(bodyname1=str(a), bodyname2=str(b))


def _add_servos(spec: Any, description: Description) -> None:
    """A servo is a damper that pulls its joint towards a velocity, up to a force: MuJoCo's soft dry friction.

    So each joint has a tendon with friction, whose velocity is the joint's less a share of the clock's. The
    solver then finds which servos saturate. MuJoCo's own actuators decide that before the step, whereupon a
    light link chatters for ever. The engine sets the force, the softness and the share.
    """
    impedance = 0.5  # At this, the constraint's compliance is just the tendon's `invweight0`.
    for index in range(len(description.movable)):
        tendon = spec.add_tendon(
            solref_friction=(0, -impedance / spec.option.timestep),  # It acts on the step's end velocity.
            solimp_friction=_impedance(impedance),
        )
        tendon.wrap_joint(str(index), 1.0)
        tendon.wrap_joint("clock", 1.0)


def _limit_speeds(spec: Any, body: Body) -> None:
    """MuJoCo has no speed limit, but a stop with no stiffness keeps a tendon from getting shorter.

    Each joint gets two such tendons, of length limit * time ± position.
    """
    share = 0.9999
    for index, limit in enumerate(body.speed_limits):
        for sign in (-1, 1) if np.isfinite(limit) else ():
            tendon = spec.add_tendon(
                limited=True,
                range=(1e30, 2e30),  # Always too short.
                solref_limit=(0, -share / spec.option.timestep),  # No stiffness; it stops in one step.
                solimp_limit=_impedance(share),
            )
            tendon.wrap_joint(str(index), sign)
            tendon.wrap_joint("clock", limit / CLOCK_SPEED)
