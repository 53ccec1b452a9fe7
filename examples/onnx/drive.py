"""Drives a robot with an exported policy: onnxruntime and NumPy, and no PyTorch.

    python examples/onnx/drive.py RUN [EXPORT_FOLDER]

`Controller` needs only the two exported files, so it can be copied to a real robot. The rest stands in for
the hardware, with the simulator that RUN was trained in, in a process of its own.
"""

import functools
import json
import operator
import sys
from multiprocessing.managers import BaseManager
from pathlib import Path

import numpy as np
import onnxruntime


class Controller:
    """Call `reset` at the start of an episode, and `act` once every `period` seconds."""

    def __init__(self, folder):
        self.manifest = json.loads(Path(folder, "policy.json").read_bytes())
        if self.manifest["format"] != 1:
            raise ValueError("This controller reads format 1 of policy.json.")
        self.period = self.manifest["control_period"]
        self.memory = self.manifest.get("carry")  # Only a recurrent policy has one.
        self.session = onnxruntime.InferenceSession(Path(folder, "policy.onnx"))
        self.reset()

    def reset(self):
        self.filter_state = (0.0, 0.0)
        if self.memory:
            self.carry = np.zeros((1, self.memory["shape"][1]), self.memory["dtype"])

    def act(self, observation):
        """The action for one observation, both nested as the env has them."""
        feed = {}
        for port in self.manifest["inputs"]:
            reading = functools.reduce(operator.getitem, port["path"], observation)
            feed[port["name"]] = np.asarray(reading, port["dtype"])[None]
        if self.memory:
            *actions, self.carry = self.session.run(None, feed | {self.memory["input"]: self.carry})
        else:
            actions = self.session.run(None, feed)
        outputs = zip(self.manifest["outputs"], actions, strict=True)
        return nested(
            [(port["path"], batch[0] if port["discrete"] else batch[0, ...]) for port, batch in outputs]
        )

    def motor_targets(self, action):
        """What the motors must hold until the next step. Call it once for each action: it has a memory."""
        drive = self.manifest["robot_side"]["action"]
        if "offset" not in drive:
            raise ValueError("These actions move the last targets. Use Arm.targets, of arm.py.")
        smooth = action = np.clip(np.asarray(action, float), -1, 1)
        if drive["filter"]:
            b, a = drive["filter"]["b"], drive["filter"]["a"]
            smooth = b[0] * action + self.filter_state[0]
            self.filter_state = (
                b[1] * action - a[1] * smooth + self.filter_state[1],
                b[2] * action - a[2] * smooth,
            )
        low = [-np.inf if bound is None else bound for bound in drive["low"]]
        high = [np.inf if bound is None else bound for bound in drive["high"]]
        return np.clip(drive["offset"] + np.array(drive["matrix"]) @ smooth, low, high)


def nested(parts):
    """From (path, value) pairs. Names make a dict, and numbers a tuple."""
    if not parts[0][0]:
        return parts[0][1]
    keys = sorted({path[0] for path, _ in parts})
    inner = {key: nested([(path[1:], value) for path, value in parts if path[0] == key]) for key in keys}
    return tuple(inner.values()) if isinstance(keys[0], int) else inner


def simulator(run):
    import rl_lab

    return rl_lab.load_env(run)


class Hardware(BaseManager):
    pass


Hardware.register("robot", simulator, exposed=["reset", "step"])


def main(run, exported=None):
    with Hardware() as hardware:
        controller, robot = Controller(exported or run / "export"), hardware.robot(run)
        observation, _ = robot.reset(seed=0)
        rewards, done = [], False
        while not done:
            # A real robot would send controller.motor_targets(action). The simulator does that part itself.
            observation, reward, terminated, truncated, info = robot.step(controller.act(observation))
            rewards.append(reward)
            done = terminated or truncated
    distance = info.get("totals", {}).get("distance")
    print(f"Return {sum(rewards):.2f} in {len(rewards)} steps" + (f", {distance:.2f} m" if distance else ""))
    print("PyTorch was imported:", "torch" in sys.modules)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
