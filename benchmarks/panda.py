"""The RL Baselines3 Zoo's TQC with hindsight, as its 2.9.2 sets it, on panda-gym for given CPU minutes.

pip install stable-baselines3==2.9.2 sb3-contrib==2.9.2 && pip install --no-deps panda-gym==3.0.7
python benchmarks/panda.py PandaReach-v3 0.3 2
"""

import argparse

import numpy as np
import panda_gym  # noqa: F401
import torch
from sb3_contrib import TQC
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize
from stage import Stage

SETTINGS = {
    "PandaReach-v3": {"learning_starts": 1000, "policy_kwargs": {"net_arch": [64, 64], "n_critics": 1}},
    "PandaPush-v3": {"batch_size": 2048, "tau": 0.05, "policy_kwargs": {"net_arch": [512, 512, 512]}},
}
NORMALISED = {"PandaReach-v3"}


def success_rate(model, task, episodes):
    env, ends = make_vec_env(task, seed=1000), []
    if trained := model.get_vec_normalize_env():
        env = VecNormalize(env, training=False)
        env.obs_rms = trained.obs_rms

    def note(step, _):
        if step["done"]:
            ends.append(step["info"]["is_success"])

    evaluate_policy(model, env, episodes, callback=note)
    env.close()
    return np.mean(ends)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=SETTINGS)
    parser.add_argument("minutes", type=float, nargs="+", help="of training in all, rising")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    torch.set_num_threads(1)

    env = make_vec_env(options.task, seed=0)
    if options.task in NORMALISED:
        env = VecNormalize(env, gamma=0.95)
    common = {"gamma": 0.95, "replay_buffer_class": HerReplayBuffer, "seed": 0, "device": "cpu"}
    model = TQC("MultiInputPolicy", env, 1e-3, **common, **SETTINGS[options.task])

    print("minutes steps success_rate")
    for before, minutes in zip([0, *options.minutes], options.minutes, strict=False):
        model.learn(
            10**9, Stage().begin(60 * (minutes - before)), log_interval=None, reset_num_timesteps=False
        )
        print(minutes, model.num_timesteps, success_rate(model, options.task, options.episodes), flush=True)


if __name__ == "__main__":
    main()
