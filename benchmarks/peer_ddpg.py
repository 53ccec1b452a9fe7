"""Stable-Baselines3's DDPG at the settings of experiment=ddpg_check: peer_ddpg.py ENV_ID STEPS SEED.

Run it with the Python of .venv-peers, which scripts/benchmark sets up.
"""

import importlib
import sys

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DDPG
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise

importlib.import_module("pybullet_envs_gymnasium")
torch.set_num_threads(1)
name, steps, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
env = gymnasium.make(name)
zeros = np.zeros(env.action_space.shape)
model = DDPG(
    "MlpPolicy",
    env,
    learning_rate=1e-3,
    gamma=0.98,
    tau=0.005,
    batch_size=256,
    learning_starts=1000,
    train_freq=32,
    gradient_steps=32,
    action_noise=NormalActionNoise(zeros, zeros + 0.1),
    policy_kwargs={"net_arch": [128, 128], "n_critics": 1},
    seed=seed,
    device="cpu",
).learn(steps)
judged = Monitor(gymnasium.make(name))
judged.reset(seed=seed + 1000)
print(f"{name}, seed {seed}: {evaluate_policy(model, judged, 100)[0]:.2f}")
