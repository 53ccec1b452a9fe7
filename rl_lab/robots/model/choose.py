"""Settles the keys of `env.robot`: the user's value first, then the file's, then a guess.

A function that has to guess adds that to `guessed`. One that changes the description returns a new one.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rl_lab.core.errors import UserError
from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model import guesses
from rl_lab.robots.model.guesses import Guess, Guesses, frame, rolling
from rl_lab.robots.model.guesses.limbs import neutral_pose
from rl_lab.robots.model.names import PerJoint, per_joint, select
from rl_lab.robots.model.urdf.document import listed

KEY = "env.robot"
_CLEARANCE = 0.002


def joints(
    description: Description, patterns: list[str] | None, idle: list[str], guessed: Guesses
) -> tuple[Description, list[str]]:
    """The actuated joints. `idle` are those that turn freely unless they are named."""
    key = f"{KEY}.joints"
    movable, independent = list(description.joint_index), guesses.actuated_joints(description)
    names: list[str] = []
    if patterns is None:
        names = [name for name in independent if name not in idle]
        if idle:
            guessed[key] = Guess(names, f"rollers and casters turn freely: {listed(idle)}")
    for pattern in patterns or []:
        matches = select([pattern], movable, key, "movable joint")
        leaders = [name for name in matches if name in independent] or matches
        names += [name for name in leaders if name not in names]
    if not names:
        raise UserError(f"{key}: no joint is actuated. The movable ones: {', '.join(movable) or 'none'}.")
    description = rolling.without_motors(description, [name for name in idle if name not in names])
    former_mimics = {name: None for name in names if name not in independent}
    return with_joint_values(description, "mimic", former_mimics), names


def by_name(description: Description, actuated: list[str], given: PerJoint, key: str) -> dict[str, float]:
    """A per-joint setting whose mapping may name any movable joint."""
    if given is None:
        return {}
    if isinstance(given, dict):
        movable = list(description.joint_index)
        return {
            name: value
            for pattern, value in given.items()
            for name in select([pattern], movable, key, "movable joint")
        }
    values = per_joint(given, actuated, np.zeros(len(actuated)), key)
    return dict(zip(actuated, values.tolist(), strict=True))


def with_joint_values(description: Description, field: str, values: dict[str, Any]) -> Description:
    if not values:
        return description
    changed = [replace(j, **{field: values[j.name]}) if j.name in values else j for j in description.joints]
    return replace(description, joints=tuple(changed))


def max_speed(
    description: Description, actuated: list[str], given: PerJoint
) -> tuple[Description, np.ndarray]:
    """A speed that the user asks for raises the file's limit."""
    limits = np.array([description.movable[description.joint_index[name]].velocity for name in actuated])
    speeds = per_joint(given, actuated, np.minimum(limits, 10.0), f"{KEY}.max_speed")
    raised = {actuated[joint]: float(speeds[joint]) for joint in np.flatnonzero(speeds > limits)}
    return with_joint_values(description, "velocity", raised), speeds


def base_frame(
    description: Description, fixed_base: bool, given: str | None, guessed: Guesses
) -> tuple[Description, np.ndarray, np.ndarray]:
    """Also returns how far the base link's origin was moved, and the base frame's origin in that link."""
    if given is None:
        guess = guesses.guess_base_frame(description, fixed_base)
        given = guess.value if guess.value == "link" else guessed.adopt(f"{KEY}.base_frame", guess)
    moved, origin = np.zeros(3), np.zeros(3)
    if given == "body":
        if not any(link.collisions for link in description.links):
            raise UserError(f"{KEY}.base_frame=body: no link has a <collision> shape. Give link.")
        moved = frame.middle_of_body(description)
        description = frame.turned(description, [0.0, 0.0, 0.0], moved)
    elif given == "centre_of_mass":
        origin = np.array(description.links[0].inertial.origin.xyz)
    return description, moved, origin


def wheels(
    description: Description,
    actuated: list[str],
    fixed_base: bool,
    patterns: list[str] | None,
    guessed: Guesses,
) -> np.ndarray:
    """Whether each actuated joint is a wheel."""
    key = f"{KEY}.wheels"
    if patterns is not None:
        names = select(patterns, actuated, key, "actuated joint")
    else:
        guess = guesses.guess_wheels(description)
        names = [name for name in guess.value if name in actuated and not fixed_base]
        if names:
            guessed[key] = Guess(names, guess.reason)
    for name in actuated:
        if name in names and description.movable[description.joint_index[name]].limited:
            raise UserError(
                f"{key}={patterns}: '{name}' has limits, so it cannot roll. "
                'Leave it out, or make its type "continuous" in the URDF.'
            )
    return np.isin(actuated, names)


def pose(
    description: Description, actuated: list[str], fixed_base: bool, given: PerJoint, guessed: Guesses
) -> np.ndarray:
    key = f"{KEY}.pose"
    if given is None:
        return guessed.adopt(key, guesses.guess_pose(description, fixed_base))
    positions = np.array(neutral_pose(description))
    for name, position in by_name(description, actuated, given, key).items():
        joint = description.movable[description.joint_index[name]]
        if not joint.mimic and not joint.lower <= position <= joint.upper:
            unit = "metres" if joint.slides else "radians"
            raise UserError(
                f"{key}: {position} is beyond the limits of '{name}'. "
                f"Give {joint.lower:.4g} to {joint.upper:.4g}, in {unit}, or widen {KEY}.limits."
            )
        positions[description.joint_index[name]] = position
    return positions


def size(description: Description, pose: np.ndarray, origin_moved: bool) -> float:
    if origin_moved:  # Other links' frames may be as far off the body, so measure the shapes alone.
        return float(np.ptp(frame.box_around(description, pose), axis=0).max())
    return mechanics.extent(description, pose)


def standing_height(description: Description, pose: np.ndarray, fixed_base: bool, size: float) -> float:
    """Of the base link's origin, with the lowest point just clear of the ground."""
    points = mechanics.lowest_points(description, pose)
    if fixed_base:  # An arm sags a little, and must not start on the ground.
        points = np.where(description.moves.any(axis=0), points - 0.05 * size, points)
    lowest = points.min()
    if np.isinf(lowest):
        if not fixed_base:
            raise UserError(
                "env.urdf: no link has a <collision> shape, so the robot would fall through the ground. "
                "Add some, or set env.robot.fixed_base=true."
            )
        lowest = description.forward_kinematics(pose)[:, 2, 3].min()
    return _CLEARANCE - lowest


def supports(
    description: Description,
    pose: np.ndarray,
    size: float,
    rolls: bool,
    patterns: list[str] | None,
    guessed: Guesses,
) -> tuple[Description, list[str]]:
    """A skid that is one shape of a link becomes a link of its own, if it is chosen."""
    key = f"{KEY}.supports"
    split, names = rolling.with_skids(description, pose, size) if rolls else (description, [])
    if patterns is not None:
        names = select(patterns, list(split.link_index), key, "link")
    elif names:
        guessed[key] = Guess(names, "it rests on these skids or casters as well as on its wheels")
    if all(name in description.link_index for name in names):
        return description, names
    return split, names


def feet(
    description: Description, pose: np.ndarray, fixed_base: bool, patterns: list[str] | None, guessed: Guesses
) -> dict[str, list[int]]:
    """Each foot's links. The first gives its position, and is repeated so that all feet have as many."""
    links = description.link_index
    if patterns is not None:
        names = select(patterns, list(links), f"{KEY}.feet", "link")
    elif fixed_base:
        names = []
    else:
        names = guessed.adopt(f"{KEY}.feet", guesses.guess_feet(description, pose))
    found = {name: [links[name], *guesses.rollers_of(description, links[name])] for name in names}
    most = max(map(len, found.values()), default=0)
    for own in found.values():
        while len(own) < most:
            own.append(own[0])
    return found
