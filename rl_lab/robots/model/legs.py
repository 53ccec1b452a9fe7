"""What gait terms and metrics need to know of a robot's legs."""

import math
from typing import TYPE_CHECKING

import numpy as np

from rl_lab.physics import mechanics
from rl_lab.robots.model.guesses import rollers_of
from rl_lab.robots.model.guesses.limbs import legs

if TYPE_CHECKING:
    from rl_lab.robots.robot import Robot

STRIDES_PER_UNIT_TIME = 0.55
_DOWN = np.array([[0.0, 0.0, -1.0]])


class Legs:
    """Measured in the rest pose. Robots of any size move alike in units of `length`, `seconds` and `speed`.

    length: Of a leg, along its joints. Without legs it is half the robot's size.
    seconds: sqrt(length / g).
    speed: sqrt(length * g).
    frequency: Of the gait clock, in Hz. A task may set it.
    offsets: (feet,) Each foot's lead on the clock, in cycles. Neighbours alternate: a trot, on four legs.
    soles: (feet, 3) A point in each foot's frame, which is `radii` above the ground when the foot is on it.
    trunk: (links,) Those that no joint moves, that are clear of the ground and that are no supports.
    """

    def __init__(self, robot: "Robot") -> None:
        description, found = robot.description, legs(robot.description)
        self.length = float(np.mean([leg.length for leg in found])) if found else robot.size / 2
        self.seconds = math.sqrt(self.length / mechanics.GRAVITY)
        self.speed = self.length / self.seconds
        self.frequency = round(STRIDES_PER_UNIT_TIME / self.seconds, 2)

        frames = description.forward_kinematics(robot.pose)
        lowest = mechanics.lowest_points(description, robot.pose)
        self.trunk = ~description.moves.any(axis=0) & (lowest > lowest.min() + 0.01 * robot.size)
        self.trunk[[robot.links[name] for name in robot.supports]] = False
        feet = robot.foot_links[0]
        places, self.soles, self.radii = (
            np.zeros((len(feet), 3)),
            np.zeros((len(feet), 3)),
            np.zeros(len(feet)),
        )
        for foot, link in enumerate(feet):
            frame, shapes = frames[link], description.links[link].collisions
            if not shapes or rollers_of(description, link):
                places[foot], self.radii[foot] = frame[:3, 3], frame[2, 3] - lowest.min()
                continue
            bottoms = np.concatenate([mechanics.support(shape, frame, _DOWN) for shape in shapes])
            shape = shapes[bottoms[:, 2].argmin()]
            # What rolls keeps its centre at one height, while its lowest point changes.
            lying = shape.kind == "cylinder" and abs((frame @ shape.origin.matrix)[2, 2]) < 0.1
            self.radii[foot] = shape.size[0] if lying or shape.kind in ("sphere", "capsule") else 0.0
            places[foot] = bottoms[bottoms[:, 2].argmin()] + (0, 0, self.radii[foot])
            self.soles[foot] = (places[foot] - frame[:3, 3]) @ frame[:3, :3]

        left = places[:, 1] > places[:, 1].sum() / max(len(feet), 1)
        ahead = ((places[:, 0] > places[:, :1]) & (left == left[:, None])).sum(axis=1)
        self.offsets = (ahead + ~left) % 2 / 2
