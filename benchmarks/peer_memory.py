"""SB3-contrib's recurrent PPO on Pendulum without its speed, with RL Zoo's settings: peer_memory.py SEED."""

import sys
import time

import gymnasium
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

STEPS, EPISODES = 100_000, 100


def without_speed():
    """The Zoo shows a zero in its place."""
    env, mask = gymnasium.make("Pendulum-v1"), np.float32([1, 1, 0])
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen * mask, env.observation_space)


def main(seed):
    torch.set_num_threads(1)
    env = VecNormalize(make_vec_env(without_speed, 4, seed), gamma=0.9)
    networks = {"lstm_hidden_size": 64, "net_arch": [64], "activation_fn": torch.nn.ReLU, "ortho_init": False}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        env,
        n_steps=1024,
        gamma=0.9,
        learning_rate=1e-3,
        use_sde=True,
        sde_sample_freq=4,
        policy_kwargs=networks,
        seed=seed,
        device="cpu",
    )
    while model.num_timesteps < STEPS:
        model.learn(4096, reset_num_timesteps=False)
        recent = np.mean([episode["r"] for episode in model.ep_info_buffer][-20:])
        print(f"{model.num_timesteps} steps, {time.process_time():.0f} CPU s: {recent:.0f}", flush=True)
    env.training = False
    mean, spread = evaluate_policy(model, env, EPISODES)
    print(f"Without noise, over {EPISODES} episodes: {mean:.0f} ± {spread:.0f}")


main(int(sys.argv[1]))
