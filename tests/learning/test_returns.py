"""Each family of algorithms, with its packaged settings, learns a packaged task. Select with -m slow."""

import pytest
from lab_kit import result

from rl_lab import train

LEARNT = {"pendulum": -300, "cartpole": 200}
"""Random actions earn about -1,200 and 22; the best policies about -150 and 500."""


@pytest.mark.slow
@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("algorithm", "env", "steps"),
    [
        ("auto_sac", "pendulum", 3000),
        ("sac", "pendulum", 8000),
        ("ddpg", "pendulum", 8000),
        ("td3", "pendulum", 10_000),
        ("dyna", "pendulum", 1000),
        ("dqn", "cartpole", 20_000),
        ("ppo", "cartpole", 20_000),
    ],
)
def test_it_learns(algorithm, env, steps):
    run = train(
        [f"algorithm={algorithm}", f"env={env}", f"steps={steps}", f"eval.every={steps}", "eval.episodes=20"]
    )
    assert result(run)["eval_return"] > LEARNT[env]
