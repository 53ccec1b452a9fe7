"""Whether a trained policy does better than doing nothing."""

from collections.abc import Mapping

import numpy as np

from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.runtime.evaluation import STANDING, TRACKING, play

STEP_SHARE = 0.02
"""Of a run's steps: about the most that is spent on a constant action, past its first episode."""
TRACKING_SHARE = 0.9
"""Of a motionless robot's error. One that only sways or leans into its command stays above this."""


def affordable_episodes(played: list[Episode], steps: int) -> int:
    """How many of an evaluation's episodes to play again with a constant action."""
    lengths = np.cumsum([episode.length for episode in played])
    return max(int((lengths <= STEP_SHARE * steps).sum()), 1)


def against_constant_action(env: FlatEnv, played: list[Episode], starts: np.random.Generator) -> list[str]:
    """A warning, unless the episodes earned more than the middle action does, or the first discrete one."""
    spec = env.codec.spec()
    action = np.zeros((env.num_envs, spec.action_size)).clip(spec.action_low, spec.action_high)
    constant = play(env, lambda *_: action.astype(np.float32), len(played), starts)
    ours, theirs = (np.mean([episode.reward for episode in each]) for each in (played, constant))
    if ours > theirs:
        return []
    episodes = "1 episode" if len(played) == 1 else f"{len(played)} episodes"
    return [
        f"The policy is no better than a constant action: its return is {ours:,.2f} against {theirs:,.2f}, "
        f"over {episodes}. Train for more steps, or check the rewards."
    ]


def against_standing_still(metrics: Mapping[str, float]) -> list[str]:
    """A warning for each command that is not followed. A return can rise without that."""
    return [
        f"The robot tracks its command little or no better than standing still: eval/{name} is "
        f"{metrics[f'eval/{name}']:.2f} {unit} against {standing:.2f}."
        for name, unit in TRACKING.items()
        if (standing := metrics.get(f"eval/{STANDING}{name}"))
        and metrics[f"eval/{name}"] > TRACKING_SHARE * standing
    ]
