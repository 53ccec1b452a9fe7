"""MuJoCo's model of an MJCF: the file's own, edited only where the description or the scene differs."""

import math
from collections import Counter
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics.description import Description, Joint, Source
from rl_lab.physics.engine import Body, Physics, Scene
from rl_lab.physics.mujoco import mjcf_contacts
from rl_lab.physics.mujoco.model import GRIP_IMPRATIO, add_contact_sensor
from rl_lab.physics.mujoco.parts import Layout, discard_visuals, mujoco, pose_of, source_of, transform
from rl_lab.physics.rotations import to_quaternions

_KIND, _TRANSMISSION = mujoco.mjtObj, mujoco.mjtTrn
_ON_JOINTS = (_TRANSMISSION.mjTRN_JOINT, _TRANSMISSION.mjTRN_JOINTINPARENT)


def edit_model(body: Body, physics: Physics, scene: Scene) -> tuple[Any, Layout]:
    description, source = body.description, source_of(body.description)
    spec = source.spec.copy()
    # Neither moves anything. Keyframes would no longer fit, and we read no sensor but our own.
    for part in (*spec.keys, *spec.sensors):
        spec.delete(part)
    spec.nkey = 0
    _set_options(spec, physics, body.grips)
    owners = _owners(description, source)
    _free_or_fix_base(spec, source, body.fixed_base)
    locked = [joint for joint in description.joints if _is_locked(joint, source)]
    _remove_joints(spec, {joint.name for joint in locked})
    _untie_mimics(spec, description, source)
    joints = [joint for joint in description.movable if spec.joint(joint.name)]
    for joint in joints:
        if not joint.actuator and not joint.mimic:
            _add_motor(spec, joint)
    geoms = mjcf_contacts.set_shapes(spec, description, owners)
    objects = mjcf_contacts.add_surroundings(spec, body, scene, physics)
    sensors = _sense_contacts(spec, source, owners, geoms, objects)
    spec.body(owners[body.trunk]).simple = False  # Or its centre of mass could not be moved.
    discard_visuals(spec)
    spec.compiler.settotalmass = -1  # It would share the mass with what we added. See `_restore_masses`.
    try:
        model = spec.compile()
    except ValueError as error:
        problem = " ".join(str(error).split())
        raise UserError(f"env.mjcf: MuJoCo refuses it with these env.robot keys ({problem}).") from None

    # Compiled values are plain, where a spec's may be in degrees, in a <frame> or left to a default.
    offsets = _offsets(description, source, owners)
    _restore_masses(model, source)
    _set_joints(model, description, source)
    _place_mocap_bodies(model, source)
    for joint in locked:
        _hold_in_place(model, source, joint, offsets[description.link_index[joint.parent]], owners[0])
    if body.fixed_base:
        offsets[owners == "world"] = _mount(model, source, offsets[0]) @ offsets[owners == "world"]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    massive = [index for index, link in enumerate(description.links) if link.name == owners[index] != "world"]
    return model, Layout(
        bodies=np.array([model.body(name).id for name in owners]),
        massive=np.array(massive, int),
        positions=np.array([model.joint(joint.name).qposadr[0] for joint in joints], int),
        dofs=np.array([model.joint(joint.name).dofadr[0] for joint in joints], int),
        objects=[model.body(name).id for name in objects],
        sensors=sensors,
        offsets=offsets,
        floor_height=source.floor_height,
    )


def motor_name(joint: Joint) -> str:
    """Of the motor that a joint gets if the file gives it no actuator. Without gains it does nothing."""
    return f"rl_lab/{joint.name}"


def _set_options(spec: Any, physics: Physics, grips: bool) -> None:
    option = spec.option
    option.timestep, option.iterations = physics.time_step, physics.iterations
    if physics.gravity != math.hypot(*option.gravity):
        option.gravity = (0, 0, -physics.gravity)
    option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)  # A batch keeps no sleep between calls.
    option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    if grips:
        option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, max(option.impratio, GRIP_IMPRATIO)


def _owners(description: Description, source: Source) -> np.ndarray:
    """The name of the body that carries each link."""
    model, owners = source.model, [description.links[0].name]
    for joint in description.joints:
        if source.spec.body(joint.child):
            owners.append(joint.child)
        elif source.spec.joint(joint.name):
            owners.append(model.body(model.joint(joint.name).bodyid[0]).name)
        else:
            owners.append(owners[description.link_index[joint.parent]])
    return np.array(owners, object)


def _offsets(description: Description, source: Source, owners: np.ndarray) -> np.ndarray:
    """Each link's frame in its body's. That of the base may have been turned and moved."""
    as_read, now = (robot.links[0].inertial.origin.matrix for robot in (source.view, description))
    frames = description.forward_kinematics(np.zeros(len(description.movable)))
    bodies = frames[[description.link_index[name] for name in owners]]
    bodies[owners == owners[0]] = now @ np.linalg.inv(as_read)
    return (np.linalg.inv(bodies) @ frames).round(14)  # So that most are exactly the identity.


def _free_or_fix_base(spec: Any, source: Source, fixed: bool) -> None:
    root = spec.body(source.roots[0])
    if fixed and not source.view.anchored:
        spec.delete(root.joints[0])
    elif source.view.anchored and not fixed:
        root.mocap = False
        root.add_freejoint(align=False)


def _is_locked(joint: Joint, source: Source) -> bool:
    return joint.kind == "fixed" and joint.name in source.view.joint_index


def _remove_joints(spec: Any, names: set[str]) -> None:
    """With the tendons, actuators and equalities that need them."""
    tendons = set()
    for tendon in spec.tendons if names else ():
        joints = {step.target.name for step in tendon.path if step.type == mujoco.mjtWrap.mjWRAP_JOINT}
        if joints & names and joints - names:
            raise UserError(
                f"env.robot: the tendon '{tendon.name}' ties {', '.join(sorted(joints))}. Lock all or none."
            )
        if joints & names:
            tendons.add(tendon.name)
            spec.delete(tendon)
    gone = {_TRANSMISSION.mjTRN_TENDON: tendons} | dict.fromkeys(_ON_JOINTS, names)
    for actuator in spec.actuators:
        if actuator.target in gone.get(actuator.trntype, ()):
            spec.delete(actuator)
    gone = {mujoco.mjtEq.mjEQ_JOINT: names, mujoco.mjtEq.mjEQ_TENDON: tendons}
    for equality in spec.equalities:
        if {equality.name1, equality.name2} & gone.get(equality.type, set()):
            spec.delete(equality)
    for joint in spec.joints:
        if joint.name in names:
            spec.delete(joint)


def _untie_mimics(spec: Any, description: Description, source: Source) -> None:
    followers = {joint.name for joint in source.view.movable if joint.mimic}
    freed = followers & {joint.name for joint in description.movable if not joint.mimic}
    for equality in spec.equalities:
        if equality.type == mujoco.mjtEq.mjEQ_JOINT and {equality.name1, equality.name2} & freed:
            spec.delete(equality)


def _add_motor(spec: Any, joint: Joint) -> None:
    motor = spec.add_actuator(name=motor_name(joint), target=joint.name, trntype=_TRANSMISSION.mjTRN_JOINT)
    motor.set_to_motor()  # The file's defaults may describe another kind.
    motor.gear[0], motor.ctrllimited, motor.forcelimited, motor.inheritrange = 1.0, False, False, 0.0
    motor.group, motor.armature, motor.damping = 0, 0.0, np.zeros_like(motor.damping)


def _sense_contacts(
    spec: Any, source: Source, owners: np.ndarray, geoms: dict[int, list[str]], objects: list[str]
) -> np.ndarray:
    """All that is neither the robot nor an object counts as the ground. Returns `Layout.sensors`."""
    scenery = [each for each in spec.worldbody.bodies if each.name not in (*source.roots, *objects)]
    others = [(0, (_KIND.mjOBJ_XBODY, each.name)) for each in scenery if each.find_all("geom")]
    if spec.worldbody.geoms:
        others.append((0, (_KIND.mjOBJ_BODY, "world")))
    others += [(place, (_KIND.mjOBJ_XBODY, name)) for place, name in enumerate(objects, 1)]
    links_on_body, sensors = Counter(owners[link] for link in geoms), []
    for link, names in geoms.items():
        parts = [(_KIND.mjOBJ_GEOM, name) for name in names]
        if links_on_body[owners[link]] == 1:
            parts = [(_KIND.mjOBJ_BODY, owners[link])]
        for part in parts:
            for place, other in others:
                add_contact_sensor(spec, part, other)
                sensors.append((link, place))
    return np.array(sensors, int).reshape(-1, 2)


def _restore_masses(model: Any, source: Source) -> None:
    if source.spec.compiler.settotalmass > 0:
        for index in range(source.model.nbody):
            own = source.model.body(index)
            model.body(own.name).mass, model.body(own.name).inertia = own.mass, own.inertia


def _set_joints(model: Any, description: Description, source: Source) -> None:
    for joint in description.movable:
        if not source.spec.joint(joint.name):
            as_read = source.view.movable[source.view.joint_index[joint.name]]
            if any(
                getattr(joint, name) != getattr(as_read, name) for name in ("damping", "friction", "armature")
            ):
                raise UserError(
                    f"env.robot: '{joint.name}' is an actuator, with no damping, friction or armature. "
                    "Give those as a mapping that names only joints."
                )
            continue
        own = model.joint(joint.name)
        own.damping, own.frictionloss, own.armature = joint.damping, joint.friction, joint.armature
        own.limited = joint.limited
        if joint.limited:
            own.range = joint.lower, joint.upper


def _place_mocap_bodies(model: Any, source: Source) -> None:
    """A reset puts them at the model's pose, so that takes the keyframe's."""
    for index in np.flatnonzero(source.model.body_mocapid >= 0).tolist():
        _place(model.body(source.model.body(index).name), pose_of(source.start, index))


def _hold_in_place(model: Any, source: Source, joint: Joint, parent: np.ndarray, base: str) -> None:
    """Move a removed joint's body to where the description locked it. `parent` is that link's offset."""
    own = source.model.joint(joint.name)
    body = model.body(source.model.body(own.bodyid[0]).name)
    earlier = [
        source.model.joint(each).name for each in range(source.model.body_jntadr[own.bodyid[0]], own.id)
    ]
    if movable := [name for name in earlier if mujoco.mj_name2id(model, _KIND.mjOBJ_JOINT, name) >= 0]:
        raise UserError(
            f"env.robot: '{joint.name}' shares its body with '{movable[0]}'. Lock both or neither."
        )
    as_read = source.view.movable[source.view.joint_index[joint.name]]
    locked_at = parent @ joint.origin.matrix if joint.parent == base else joint.origin.matrix
    turn = np.linalg.inv(as_read.origin.matrix @ as_read.motion(own.qpos0[0])) @ locked_at
    _place(body, transform(body.pos, body.quat) @ transform(own.pos) @ turn @ transform(-own.pos))


def _mount(model: Any, source: Source, base_offset: np.ndarray) -> np.ndarray:
    """Bolt the robot where it is to be. Returns how far that is from where the file has it."""
    assert source.mount is not None
    wanted = transform((0, 0, source.floor_height)) @ source.mount
    move = wanted @ np.linalg.inv(source.base @ base_offset)
    if source.view.anchored and np.allclose(move, np.eye(4), rtol=0, atol=1e-9):
        return np.eye(4)
    for name in source.roots:
        root = model.body(name)
        _place(root, move @ (transform(root.pos, root.quat) if source.view.anchored else source.base))
    return move


def _place(body: Any, pose: np.ndarray) -> None:
    body.pos, body.quat = pose[:3, 3], to_quaternions(pose[None, :3, :3])[0]
