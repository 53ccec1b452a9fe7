"""Stable-Baselines3 or SBX as a contender: peer.py LIBRARY WORK_AS_JSON."""

import importlib
import json
import sys

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from turns import Turns


def model_for(library, work):
    """With the same networks, batch and bursts of updates as rl-lab. SBX compiles a burst as one loop."""
    importlib.import_module("pybullet_envs_gymnasium")
    env, name = gymnasium.make(work["env"], disable_env_checker=True), work["algorithm"]
    settings = {
        "batch_size": work["batch"],
        "policy_kwargs": {"net_arch": work["hidden"]},
        "device": "cpu",
    }
    if name != "ppo":
        settings |= {
            "learning_starts": work["warmup"],
            "train_freq": work["period"],
            "gradient_steps": work["period"],
        }
    if name in ("ddpg", "td3"):
        zeros = np.zeros(env.action_space.shape)
        settings["action_noise"] = NormalActionNoise(zeros, zeros + 0.1)
    if name == "ddpg":
        settings["policy_kwargs"]["n_critics"] = 1
    return getattr(importlib.import_module(library), name.upper())("MlpPolicy", env, seed=0, **settings)


def main():
    work = json.loads(sys.argv[2])
    turns = Turns(work["warmup"], work["period"])
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)

    class TakeTurns(BaseCallback):
        def _on_step(self):
            turns(self.num_timesteps - 1)  # This step's updates are still to come.
            return True

    model_for(sys.argv[1], work).learn(10**6, callback=TakeTurns(), log_interval=None)


main()
