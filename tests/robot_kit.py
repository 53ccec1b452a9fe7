"""Builds the packaged robots, and small ones whose motion can be worked out by hand."""

from pathlib import Path

import numpy as np
import pytest
from physics_kit import place
from scipy.spatial.transform import Rotation

from rl_lab.app.gym import make, make_vector

EXAMPLES = Path(__file__).parents[1] / "examples" / "urdf"
ARM, QUADRUPED = EXAMPLES / "arm.urdf", EXAMPLES / "quadruped.urdf"
EVERY_RANDOMISER = "env/randomisers=[mass,friction,strength,latency,pushes]"
ENGINES = ("env/engine=bullet", "env/engine=mujoco")
on_each_engine = pytest.mark.parametrize("engine", ENGINES, ids=["bullet", "mujoco"])


def _named(name, overrides):
    return ("urdf", (f"env.urdf='{name}'", *overrides)) if isinstance(name, Path) else (name, overrides)


def robot(name, *overrides, render_mode=None):
    """The bare env of a packaged robot, or of a URDF if `name` is a path."""
    return make(*_named(name, overrides), render_mode).unwrapped


def robots(count, name, *overrides):
    """The same as a vector env."""
    return make_vector(*_named(name, overrides), count)


def launch(env, velocity=(0, 0, 0), turn=(0, 0, 0)):
    """Reset, then turn the robot about its starting point and set it moving."""
    env.reset(seed=0)
    place(env.engine, env.robot.start, Rotation.from_euler("xyz", turn).as_matrix(), env.robot.pose)
    env.engine.push(velocity)


def link(name, mass=1.0, geometry='<box size="0.1 0.1 0.1"/>', turn="0 0 0"):
    return (
        f'<link name="{name}"><inertial><origin rpy="{turn}"/><mass value="{mass}"/>'
        '<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>'
        f"<collision><geometry>{geometry}</geometry></collision></link>"
    )


def joint(name, kind, parent, child, inner="", at="0 0 0.5"):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{at}"/><axis xyz="1 0 0"/>{inner}</joint>'
    )


def urdf(*parts):
    return '<?xml version="1.0"?>\n<robot name="test">\n' + "\n".join(parts) + "\n</robot>\n"


def slider(geometry='<box size="0.1 0.1 0.1"/>'):
    """A 2 kg block on a level rail, with a 10 N motor."""
    limit = '<limit lower="-1" upper="1" effort="10" velocity="2"/>'
    return urdf(
        link("rail"), link("block", 2.0, geometry), joint("slide", "prismatic", "rail", "block", limit)
    )


def random_actions(env, count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, *env.action_space.shape))


def numbers(tree):
    """Every number of an observation, as one vector."""
    if isinstance(tree, dict):
        return np.concatenate([numbers(value) for value in tree.values()])
    return np.ravel(tree).astype(float)


def play(env, actions, seed=None):
    """One row of observation and reward for each action, after a reset if there is a seed."""
    if seed is not None:
        env.reset(seed=seed)
    return np.array([np.append(numbers(step[0]), step[1]) for step in map(env.step, actions)])
