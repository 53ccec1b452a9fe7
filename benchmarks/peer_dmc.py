"""Stable-Baselines3's or SBX's SAC, at its defaults, on a dm_control task for given CPU minutes.

pip install stable-baselines3==2.9.2 sbx-rl==0.28.0
taskset -c 0 python benchmarks/peer_dmc.py sbx cheetah-run 10 --step-ms 27 >> docs/peers.csv
"""

import argparse
import importlib

import torch
from gymnasium.wrappers import FlattenObservation
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stage import Stage

from rl_lab.envs.build import EnvSettings, build_gym_env
from rl_lab.envs.dmc import ControlSuite


def make(task, seed):
    env = Monitor(FlattenObservation(build_gym_env(lambda: ControlSuite(id=task), EnvSettings(repeat=2))))
    env.reset(seed=seed)
    return env


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library", choices=["stable_baselines3", "sbx"])
    parser.add_argument("task")
    parser.add_argument("minutes", type=float, help="of training, without evaluation")
    parser.add_argument(
        "--step-ms", type=float, required=True, help="a step of `scripts/benchmark sac-zoo` here"
    )
    parser.add_argument("--evaluations", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)

    sac = importlib.import_module(options.library).SAC
    model = sac("MlpPolicy", make(options.task, options.seed), seed=options.seed, device="cpu")
    minutes = options.minutes / options.evaluations
    for stage in range(1, options.evaluations + 1):
        model.learn(10**9, Stage().begin(60 * minutes), log_interval=None, reset_num_timesteps=False)
        earned, _ = evaluate_policy(model, make(options.task, 1000 + options.seed), options.episodes)
        row = (options.library, options.task, options.seed, f"{stage * minutes:.2f}", model.num_timesteps)
        print(*row, f"{earned:.1f}", options.step_ms, sep=",", flush=True)


if __name__ == "__main__":
    main()
