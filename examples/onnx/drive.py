"""Drives a robot with an exported policy: onnxruntime and NumPy, and no PyTorch.

    python examples/onnx/drive.py RUN

`Controller` needs only the two exported files, so it can be copied to a real robot. The rest stands in for
the hardware, with the simulator that RUN was trained in.
"""

import functools
import json
import operator
import sys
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
        self.session = onnxruntime.InferenceSession(Path(folder, "policy.onnx"))
        self.reset()

    def reset(self):
        self.carry = (0.0, 0.0)

    def act(self, observation):
        """The action for one observation, which is nested as the env gives it."""
        feed = {}
        for port in self.manifest["inputs"]:
            reading = functools.reduce(operator.getitem, port["path"], observation)
            feed[port["name"]] = np.asarray(reading, port["dtype"])[None]
        (actions,) = self.session.run(None, feed)
        return actions[0]

    def motor_targets(self, action):
        """What the motors must hold until the next step. Call it once for each action: it has a memory."""
        drive = self.manifest["robot_side"]["action"]
        smooth = action = np.clip(np.asarray(action, float), -1, 1)
        if drive["filter"]:
            b, a = drive["filter"]["b"], drive["filter"]["a"]
            smooth = b[0] * action + self.carry[0]
            self.carry = (b[1] * action - a[1] * smooth + self.carry[1], b[2] * action - a[2] * smooth)
        low = [-np.inf if bound is None else bound for bound in drive["low"]]
        high = [np.inf if bound is None else bound for bound in drive["high"]]
        return np.clip(drive["offset"] + np.array(drive["matrix"]) @ smooth, low, high)


def simulator(run):
    from rl_lab.core.settings import configure
    from rl_lab.runtime.folder import read_config

    node = read_config(run)["env"]
    if node.pop("wrappers"):
        sys.exit("This example builds no env.wrappers.")
    del node["name"], node["num_envs"], node["action"]["dtype"], node["action"]["bounds"]
    steps = node.pop("max_episode_steps") or 1000
    return configure({key: value for key, value in node.items() if value != {}}, "env")(), steps


def main(run):
    controller = Controller(run / "export")
    env, steps = simulator(run)
    observation, _ = env.reset(seed=0)
    rewards = []
    for _ in range(steps):
        # A real robot would send controller.motor_targets(action). The simulator does that part itself.
        observation, reward, terminated, truncated, info = env.step(controller.act(observation))
        rewards.append(reward)
        if terminated or truncated:
            break
    env.close()
    distance = info.get("totals", {}).get("distance")
    print(f"Return {sum(rewards):.2f} in {len(rewards)} steps" + (f", {distance:.2f} m" if distance else ""))
    print("PyTorch was imported:", "torch" in sys.modules)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
