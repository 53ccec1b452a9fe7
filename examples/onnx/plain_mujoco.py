"""A legged robot in plain MuJoCo, from its URDF or MJCF. It stands in for the hardware in joystick.py.

It needs mujoco, and trimesh for a URDF's meshes.
"""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

GEOM = mujoco.mjtGeom


class Robot:
    """With MuJoCo's own contacts, and the servos of policy.json. `side` is its `robot_side`."""

    def __init__(self, file, side):
        drive, frame = side["action"], side["base_frame"]
        if drive["mode"] != "position" or "wheels" in drive["motor"]:
            raise ValueError("This robot takes position actions, and has no wheels.")
        if "no_load_speed" in drive["motor"]:
            print("These servos keep their torque at any speed, unlike those that the policy trained with.")
        spec = read(Path(file))
        self.actuators = files_actuators(side) or add_servos(spec, drive)
        self.held = {name: each["target"] for name, each in held(drive).items()}
        locked = drive.get("locked_joints", {})
        for name, position in locked.items():
            lock = spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT, name1=name, solimp=(0.999, 0.999, 1e-3, 0.5, 2)
            )
            lock.data[0] = position
        self.model = model = spec.compile()
        self.data = data = mujoco.MjData(model)
        self.base = base = model.body(frame["link"])
        self.turn = rotation(frame["rpy"])  # From the base link's axes to those that the policy knows.
        self.origin = self.turn.T @ frame["origin"]

        if model.nkey:  # It places the scene's objects.
            mujoco.mj_resetDataKeyframe(model, data, 0)
        # By name: the policy's order of joints need not be the file's.
        self.joints = [data.joint(name) for name in drive["joints"]]
        pose = dict(zip(drive["joints"], drive["rest_pose"], strict=True)) | self.held | locked
        for name, position in pose.items():
            data.joint(name).qpos = position
        place = data.joint(base.jntadr[0]).qpos
        place[2] = 5.0
        mujoco.mju_mat2Quat(place[3:], self.turn.ravel())
        mujoco.mj_forward(model, data)
        floor = np.flatnonzero(model.geom_type == GEOM.mjGEOM_PLANE)[0]
        own = np.flatnonzero(model.body_rootid[model.geom_bodyid] == base.id)
        place[2] -= min(mujoco.mj_geomDistance(model, data, floor, geom, 10.0, None) for geom in own)

    def measure(self):
        free, link = self.data.joint(self.base.jntadr[0]), np.zeros(9)
        mujoco.mju_quat2Mat(link, free.qpos[3:])
        link, spin = link.reshape(3, 3), free.qvel[3:]  # A free joint's spin is about the body's own axes.
        return {
            "motor_angle": np.concatenate([joint.qpos for joint in self.joints]),
            "motor_velocity": np.concatenate([joint.qvel for joint in self.joints]),
            "imu": self.turn @ spin,
            "projected_gravity": -self.turn @ link[2],
            "base_velocity": self.turn @ (free.qvel[:3] @ link + np.cross(spin, self.origin)),
        }

    def hold(self, targets, seconds):
        for actuator, target in zip(self.actuators, [*targets, *self.held.values()], strict=True):
            self.data.ctrl[actuator["control"]] = actuator["scale"] * target + actuator["offset"]
        mujoco.mj_step(self.model, self.data, round(seconds / self.model.opt.timestep))


def files_actuators(side):
    """An MJCF's own, if they are the servos that the policy trained with."""
    drive = side["action"]
    actuators = [side.get("actuators", {}).get(joint, {}) for joint in drive["joints"]]
    own = [(each.get("kind"), each.get("kp"), each.get("kd")) for each in actuators]
    trained = [
        ("position", kp, kd) for kp, kd in zip(drive["motor"]["kp"], drive["motor"]["kd"], strict=True)
    ]
    return actuators if own == trained and not held(drive) else None


def add_servos(spec, drive):
    """They take the place of any actuator that the file has on these joints. Held joints come last."""
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    motor, actuators = drive["motor"], []
    gains = list(zip(drive["joints"], motor["kp"], motor["kd"], motor["max_torque"], strict=True))
    gains += [(name, each["kp"], each["kd"], each["max_torque"]) for name, each in held(drive).items()]
    for name, kp, kd, limit in gains:
        if name not in [each.target for each in spec.actuators]:
            spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        control = [each.target for each in spec.actuators].index(name)
        servo = spec.actuators[control]
        servo.set_to_position(kp, kd)
        servo.gear[0], servo.ctrllimited = 1.0, False
        if limit:
            servo.forcelimited, servo.forcerange = True, (-limit, limit)
        actuators.append({"control": control, "scale": 1.0, "offset": 0.0})
    return actuators


def held(drive):
    return drive.get("held_joints", {})


def rotation(rpy):
    quaternion, matrix = np.zeros(4), np.zeros(9)
    mujoco.mju_euler2Quat(quaternion, np.array(rpy, float), "XYZ")
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def read(file):
    """The robot on a floor, as an `MjSpec`."""
    text = re.sub(r"(?s)<!--.*?-->|<\?xml.*?>", "", file.read_text("utf-8-sig")).strip()
    spec = mujoco.MjSpec.from_file(str(file)) if text.startswith("<mujoco") else read_urdf(text, file)
    if not any(geom.type == GEOM.mjGEOM_PLANE for geom in spec.geoms):
        spec.worldbody.add_geom(type=GEOM.mjGEOM_PLANE, size=(0, 0, 1), contype=1, conaffinity=1)
    return spec


def read_urdf(text, file):
    """MuJoCo knows neither `package://` nor DAE, so each collision mesh is handed over as its convex hull."""
    robot, meshes = ElementTree.fromstring(re.sub(r"(?s)<gazebo\b[^>]*(?<!/)>.*?</gazebo>", "", text)), {}
    robot[:] = robot.findall("link") + robot.findall("joint")
    for link in robot.findall("link"):
        link[:] = link.findall("inertial") + link.findall("collision")
        for collision in link.findall("collision"):
            collision.attrib.pop("name", None)
    for number, mesh in enumerate(robot.iter("mesh")):
        import trimesh

        hull = trimesh.load_mesh(find(mesh.get("filename"), file)).convex_hull
        mesh.set("filename", f"{number}.stl")
        meshes[f"{number}.stl"] = hull.export(file_type="stl")
    # These repair what files often get wrong: an impossible inertia, or a moving link with no mass.
    repairs = {"balanceinertia": "true", "boundmass": "1e-6", "boundinertia": "1e-12"}
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", repairs)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=meshes)
    spec.worldbody.first_body().add_freejoint()
    for geom in spec.geoms:
        geom.conaffinity = 0  # Links meet the ground, and not one another.
    return spec


def find(name, urdf):
    """A mesh's file. `package://NAME/PATH` lies around the URDF, or where ROS would look for it."""
    scheme, _, path = name.rpartition("://")
    folders = list(urdf.absolute().parents)
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        folders += [Path(top, below) for top in os.environ.get(variable, "").split(os.pathsep) if top]
    # The second form finds a package whose folder has another name.
    for form in (path, path.partition("/")[2]) if scheme in ("package", "model") else (path,):
        for folder in folders:
            if (folder / form).is_file():
                return folder / form
    raise FileNotFoundError(f"{name} is not around {urdf}. Give the run's copy, which is in RUN/kept/robot.")
