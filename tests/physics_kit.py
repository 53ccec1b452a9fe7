"""Small robots whose motion can be worked out by hand, and the two that ship."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pybullet_data

from rl_lab.physics.bullet import BulletEngine
from rl_lab.physics.engine import Body, Loop, Physics
from rl_lab.physics.mechanics import lowest_points
from rl_lab.physics.mujoco import MujocoEngine
from rl_lab.robots.model.urdf.reader import read_urdf

ENGINES = {"bullet": BulletEngine, "mujoco": MujocoEngine}
G, STEP = 9.81, 0.005
UPRIGHT = np.eye(3)


def link(name, mass=1.0, moments=(0.01, 0.01, 0.01), centre="0 0 0", rpy="0 0 0", shapes=(), extra=""):
    """A shape is a geometry element, or a pair of one and its position."""
    shapes = [(shape, "0 0 0") if isinstance(shape, str) else shape for shape in shapes]
    xx, yy, zz = moments
    return (
        f'<link name="{name}">{extra}<inertial><origin xyz="{centre}" rpy="{rpy}"/><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>'
        + "".join(f'<collision><origin xyz="{at}"/><geometry>{s}</geometry></collision>' for s, at in shapes)
        + "</link>"
    )


def joint(parent, child, kind="continuous", axis="0 0 1", xyz="0 0 0", rpy="0 0 0", extra=""):
    return (
        f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>'
    )


def describe(*parts):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rig.urdf")
        path.write_text('<robot name="rig">\n' + "\n".join(parts) + "\n</robot>")
        return read_urdf(path)


def place(engine, position, rotation, joint_positions, env_ids=None):
    """Put the robot down, motionless. The objects go back to where they were last set."""
    state = engine._start[slice(None) if env_ids is None else env_ids]
    state.position[:, 0], state.rotation[:, 0], state.joint_positions[:] = position, rotation, joint_positions
    engine.set_state(state, env_ids)


def start(engine, *parts, fixed_base=True, height=1.0, pose=0.0, copies=1, physics=None, **settings):
    description = describe(*parts)
    rest = np.zeros(len(description.movable)) + pose
    body = Body(description=description, fixed_base=fixed_base, rest=rest, **settings)
    built = engine(body, physics or Physics(), copies)
    place(built, (0, 0, height), UPRIGHT, rest)
    return built


def vary(engine, **parameters):
    """Set parameters of every env, and apply them where the robots are."""
    for name, values in parameters.items():
        getattr(engine.parameters, name)[:] = values
    engine.set_state(engine.get_state())


def spinner(engine, inertia=0.05, extra="", kind="continuous", fixed_base=True):
    """A wheel on a vertical axle. A floating one is in free fall, on a base too heavy to turn."""
    base, wheel = link("base", 1e5, [1e5] * 3), link("wheel", 1.0, [inertia] * 3)
    axle = joint("base", "wheel", kind, extra=extra)
    return start(engine, base, wheel, axle, fixed_base=fixed_base, height=1000)


def trace(engine, steps, **targets):
    """The first copy's joint positions, velocities and torques after each step: (3, steps, joints)."""
    states = []
    for _ in range(steps):
        assert not engine.step(1, **targets).any()
        states.append(np.array(engine.joints())[:, 0])
    return np.stack(states, axis=1)


@functools.cache
def _shipped(name, inertia_from_file):
    return read_urdf(Path(pybullet_data.getDataPath(), name), inertia_from_file=inertia_from_file)


def a1(**settings):
    rest = np.tile((0.0, 0.9, -1.8), 4)
    return Body(description=_shipped("a1/a1.urdf", True), fixed_base=False, rest=rest, **settings)


def minitaur():
    description = _shipped("quadruped/minitaur.urdf", False)
    rest = np.array(
        [
            (-1 if "left" in j.name else 1) * (np.pi / 2 if j.name.startswith("motor") else -2.1834)
            for j in description.movable
        ]
    )
    legs = [f"lower_leg_{end}_{side}" for end in ("front", "back") for side in ("left", "right")]
    index = description.link_index
    loops = [Loop(index[f"{n}R_link"], (0, 0.005, 0.2), index[f"{n}L_link"], (0, 0.01, 0.2)) for n in legs]
    return Body(description=description, fixed_base=False, rest=rest, loops=loops)


def stand(engine, copies=None):
    body = engine.body
    height = 0.002 - lowest_points(body.description, body.rest).min()
    place(engine, (0, 0, height), UPRIGHT, body.rest, copies)
    return engine
