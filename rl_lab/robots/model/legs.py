"""What gait terms and metrics need to know of a robot's legs."""

import math
from dataclasses import dataclass

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.physics.description import Description
from rl_lab.robots.model.guesses import rollers_of
from rl_lab.robots.model.guesses.biped import sole_corners
from rl_lab.robots.model.guesses.limbs import legs

STRIDES_PER_UNIT_TIME = 0.55
DUTY = 0.5
FLAT_FOOT = 0.1
"""The least length of a sole that counts as flat, in leg lengths."""
_DOWN = np.array([[0.0, 0.0, -1.0]])


@dataclass(frozen=True, eq=False)
class Legs:
    """Measured in the rest pose. Robots of any size move alike in units of `length`, `seconds` and `speed`.

    length: Of a leg, along its joints. Without legs it is half the robot's size.
    seconds: sqrt(length / g).
    speed: sqrt(length * g).
    frequency: Of the gait clock, in Hz. A task may set it.
    offsets: (feet,) Each foot's lead on the clock, in cycles. Neighbours alternate: a trot, on four legs.
    duty: The share of a cycle for which each foot is down. A task may set it, and the offsets.
    soles: (feet, 3) A point in each foot's frame, which is `radii` above the ground when the foot is on it.
    corners: (feet, points, 3) Likewise, but only the lowest need be: those of a biped's flat soles.
    places, rotations: (feet, 3) and (feet, 3, 3) Each sole, and its foot's axes, in the base link's frame.
    trunk: (links,) Those that no joint moves, that are clear of the ground and that are no supports.
    steps_at_rest: Whether the clock runs on under a command of zero. A task may set it.
    """

    length: float
    seconds: float
    speed: float
    frequency: float
    offsets: np.ndarray
    duty: float
    soles: np.ndarray
    corners: np.ndarray
    radii: np.ndarray
    places: np.ndarray
    rotations: np.ndarray
    trunk: np.ndarray
    steps_at_rest: bool = False


def measure_legs(
    description: Description, pose: np.ndarray, size: float, feet: np.ndarray, supports: list[str]
) -> Legs:
    found = legs(description)
    length = float(np.mean([leg.length for leg in found])) if found else size / 2
    seconds = math.sqrt(length / mechanics.GRAVITY)
    frequency = round(STRIDES_PER_UNIT_TIME / seconds, 2)

    frames, lowest = description.forward_kinematics(pose), mechanics.lowest_points(description, pose)
    trunk = ~description.moves.any(axis=0) & (lowest > lowest.min() + 0.01 * size)
    trunk[[description.link_index[name] for name in supports]] = False
    places, soles, radii = np.zeros((len(feet), 3)), np.zeros((len(feet), 3)), np.zeros(len(feet))
    for foot, link in enumerate(feet):
        frame, shapes = frames[link], description.links[link].collisions
        if not shapes or rollers_of(description, link):
            places[foot], radii[foot] = frame[:3, 3], frame[2, 3] - lowest.min()
            continue
        bottoms = np.concatenate([mechanics.support(shape, frame, _DOWN) for shape in shapes])
        shape = shapes[bottoms[:, 2].argmin()]
        # What rolls keeps its centre at one height, while its lowest point changes.
        lying = shape.kind == "cylinder" and abs((frame @ shape.origin.matrix)[2, 2]) < 0.1
        radii[foot] = shape.size[0] if lying or shape.kind in ("sphere", "capsule") else 0.0
        places[foot] = bottoms[bottoms[:, 2].argmin()] + (0, 0, radii[foot])
        soles[foot] = (places[foot] - frame[:3, 3]) @ frame[:3, :3]

    corners = soles[:, None]
    if len(found) == 2 and all(description.links[link].collisions for link in feet):
        outlines = np.array([sole_corners(description, [link], pose) for link in feet]).reshape(-1, 4, 3)
        if len(feet) and np.ptp(outlines[..., 0], axis=1).min() > FLAT_FOOT * length:
            corners = (outlines - frames[feet, None, :3, 3]) @ frames[feet, :3, :3]
            places, soles, radii = outlines.mean(axis=1), corners.mean(axis=1), np.zeros(len(feet))

    is_left = places[:, 1] > places[:, 1].sum() / max(len(feet), 1)
    feet_ahead_on_its_side = ((places[:, 0] > places[:, :1]) & (is_left == is_left[:, None])).sum(axis=1)
    offsets = (feet_ahead_on_its_side + np.where(is_left, 0, 1)) % 2 / 2
    return Legs(
        length,
        seconds,
        length / seconds,
        frequency,
        offsets,
        DUTY,
        soles,
        corners,
        radii,
        places,
        frames[feet, :3, :3],
        trunk,
    )
