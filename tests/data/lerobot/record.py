"""Wrote the folder in arm.tar.xz, with lerobot 0.4.4: `python record.py arm`. The tests need no LeRobot."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

JOINTS = {"dtype": "float32", "shape": (2,), "names": ["shoulder_pan.pos", "gripper.pos"]}
AXES = ["height", "width", "channels"]
FEATURES = {
    "observation.state": JOINTS,
    "action": JOINTS,
    "observation.images.front": {"dtype": "video", "shape": (64, 96, 3), "names": AXES},
    "observation.images.wrist": {"dtype": "image", "shape": (64, 96, 3), "names": AXES},
    "next.reward": {"dtype": "float32", "shape": (1,), "names": None},
    "next.done": {"dtype": "bool", "shape": (1,), "names": None},
}

dataset = LeRobotDataset.create("rl-lab/arm", 30, FEATURES, root=sys.argv[1], video_backend="pyav")
count = 0
for length in (7, 5, 7):
    for frame in range(length):
        picture = np.zeros((64, 96, 3), np.uint8)
        picture[:32] = 20 + 12 * count  # The top half counts the frames, and the bottom left is red.
        picture[32:, :48, 0] = 200
        dataset.add_frame(
            {
                "observation.state": np.float32([3 * count, 5 * count]),
                "action": np.float32([3 * count + 3, 5 * count + 5]),
                "observation.images.front": picture,
                "observation.images.wrist": 255 - picture,
                "next.reward": np.float32([count]),
                "next.done": np.array([frame == length - 1]),
                "task": "Wave",
            }
        )
        count += 1
    dataset.save_episode()
dataset.finalize()
