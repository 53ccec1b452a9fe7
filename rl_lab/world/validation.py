"""How good the model is, on transitions that it was never fitted to."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_lab.core.seeding import Noise, draw_seed
from rl_lab.data.replay import Replay
from rl_lab.models.dynamics import Dynamics
from rl_lab.world.rollout import open_loop
from rl_lab.world.trainer import HELD_OUT, HELD_OUT_ROWS, draw_slots, held_out_stretches

EXCUSED_TERMINATIONS = 2
"""Added to the baseline's errors, so that missing the one or two held-out terminations proves little."""
SHOWN_STEPS, SHOWN_STRETCHES = 50, 8
MAX_NAMED_CHANNELS = 128
"""Beyond this, as with images, errors are logged only as their mean."""


class Validation(NamedTuple):
    metrics: dict[str, float]
    relative_error: float
    """Squared error over that of the better of "nothing changes" and "always the mean": 1 is no skill."""
    disagreement: Tensor
    """On real transitions, as a yardstick for imagined ones."""


@torch.no_grad()
def validate(model: Dynamics, replay: Replay, rng: np.random.Generator) -> Validation:
    slots = draw_slots(replay, HELD_OUT, HELD_OUT_ROWS, rng)
    observation, action, reward, next_observation, terminated = replay.steps(slots)
    predicted = model.predict(observation, action)
    error = (predicted.next_observation - next_observation).square().mean(0)
    unchanged = (observation - next_observation).square().mean(0)
    reward_error = (predicted.reward - reward).square().mean()
    _, distinct = np.unique(slots, return_index=True)
    ends = terminated[distinct].bool()
    relative = max(
        _miscounted_terminations(model, observation[distinct], action[distinct], ends, rng),
        _mean_ratio(error, torch.minimum(unchanged, next_observation.var(0))),
        _relative_reward_error(predicted.reward, reward, terminated.bool() | predicted.terminated),
    )
    metrics = {
        "relative_error": relative,
        "termination_error": _termination_error(predicted.terminated[distinct], ends),
        "reward_error": reward_error.sqrt().item(),
        "reward_baseline": reward.std().item(),
        "disagreement": predicted.disagreement.mean().item(),
        **_per_channel(model, 1, error, unchanged),
        **_multi_step(model, replay),
        **_terminations(predicted.terminated, terminated.bool()),
    }
    if reward.isnan().any():  # A log without rewards.
        del metrics["reward_error"], metrics["reward_baseline"]
    if model.probabilistic:
        means, log_variances = (gaussian[model.elites] for gaussian in model(observation, action))
        spread = (log_variances.exp().mean(0) + means.var(0, correction=0)).sqrt()
        within = (means.mean(0) - model.target(observation, next_observation)).abs() < spread
        metrics["calibration"] = within.float().mean().item()  # 0.68 when errors are as the model expects.
    return Validation(metrics, relative, predicted.disagreement)


def _mean_ratio(error: Tensor, baseline: Tensor) -> float:
    """Over the channels that vary. Each counts as 2 at most, so that one cannot drown the others."""
    varies = baseline > 1e-12
    return (error[varies] / baseline[varies]).clamp(max=2).mean().item() if varies.any() else 0.0


def _relative_reward_error(predicted: Tensor, real: Tensor, ends: Tensor) -> float:
    """Without the steps that end an episode, where one penalty for a fall would outweigh all the rest."""
    if ends.float().mean() < 0.5:
        predicted, real = predicted[~ends], real[~ends]
    return _mean_ratio((predicted - real).square().mean()[None], real.var()[None])


def _miscounted_terminations(
    model: Dynamics, observation: Tensor, action: Tensor, terminated: Tensor, rng: np.random.Generator
) -> float:
    """How far imagined steps end more or less often than real ones, beyond chance, from 0 to 1.

    The sensors often cannot tell at which step a robot falls. The learner needs only the odds.
    """
    drawn = model.predict(observation, action, Noise(draw_seed(rng), observation.device)).next_observation
    _, chance = model.score(observation, action, drawn)
    expected, real = chance.sum().item(), terminated.sum().item()
    excess = abs(expected - real) - 2 * expected**0.5
    return max(excess, 0) / (max(expected, real) + EXCUSED_TERMINATIONS)


def _per_channel(model: Dynamics, steps: int, error: Tensor, unchanged: Tensor) -> dict[str, float]:
    """Root-mean-square errors in each channel's own unit."""
    metrics = {f"error_{steps}": _mean_ratio(error, unchanged)}
    if len(error) <= MAX_NAMED_CHANNELS:
        for name, ours, naive in zip(model.spec.channels, error.sqrt(), unchanged.sqrt(), strict=True):
            metrics[f"error_{steps}/{name}"] = ours.item()
            metrics[f"baseline_{steps}/{name}"] = naive.item()
    return metrics


def _multi_step(model: Dynamics, replay: Replay) -> dict[str, float]:
    """The model fed its own predictions and the real actions."""
    slots = held_out_stretches(replay, HELD_OUT_ROWS // 4)
    if not slots.size:
        return {}
    error, unchanged = (misses.square().mean(0) for misses in _misses(model, replay, slots))
    return _per_channel(model, len(slots), error, unchanged)


def _misses(model: Dynamics, replay: Replay, slots: np.ndarray) -> tuple[Tensor, Tensor]:
    """How far the model, and "nothing changes", are from the truth at the end of each stretch."""
    observations, actions, _, truths, _ = replay.steps(slots)
    imagined = open_loop(model, observations[0], actions).next_observation[-1]
    return imagined - truths[-1], observations[0] - truths[-1]


@torch.no_grad()
def latest_trajectory(model: Dynamics, replay: Replay) -> dict[str, Any]:
    """The longest recent stretch of one episode, and the model's open-loop prediction along its actions."""
    recent = replay.newest(4 * SHOWN_STEPS * replay.num_envs)[:: replay.num_envs]
    episodes = np.split(recent, np.flatnonzero(~replay.next_slots(recent)[1]) + 1)
    return _traces(model, replay, max(reversed(episodes), key=len)[:SHOWN_STEPS, None])


def _traces(model: Dynamics, replay: Replay, slots: np.ndarray) -> dict[str, Any]:
    """A row for each step of the stretches at `slots`, one stretch after another."""
    observations, actions, _, truths, _ = replay.steps(slots)
    traces = {"truth": truths, "predicted": open_loop(model, observations[0], actions).next_observation}
    shown = slice(MAX_NAMED_CHANNELS)
    rows = {name: trace[..., shown].transpose(0, 1).flatten(0, 1).tolist() for name, trace in traces.items()}
    return {"channels": model.spec.channels[shown], **rows}


@torch.no_grad()
def against_log(model: Dynamics, log: Replay, fitted: bool) -> dict[str, Any]:
    """Each channel's errors on the log's held-out steps and stretches. `fitted`: to the log's other steps."""
    steps = np.unique(draw_slots(log, HELD_OUT, 4 * HELD_OUT_ROWS, np.random.default_rng(0)))[None]
    ahead = {}
    for slots in (steps, held_out_stretches(log, HELD_OUT_ROWS)):
        if slots.size:
            missed, unchanged = (misses[:, :MAX_NAMED_CHANNELS] for misses in _misses(model, log, slots))
            ahead[str(len(slots))] = {
                "count": len(missed),
                "error": missed.square().mean(0).sqrt().tolist(),
                "bias": missed.mean(0).tolist(),
                "baseline": unchanged.square().mean(0).sqrt().tolist(),
            }
    if fitted:
        slots = held_out_stretches(log, SHOWN_STRETCHES)
        slots = slots if slots.size else steps[:, :SHOWN_STRETCHES]
        traces, stretch = _traces(model, log, slots), len(slots)
    else:  # Then all of it is held out.
        traces = latest_trajectory(model, log)
        stretch = len(traces["truth"])
    return {"fitted": fitted, "ahead": ahead, "stretch": stretch, **traces}


def _termination_error(predicted: Tensor, real: Tensor) -> float:
    """Wrong steps over those of the better of "never" and "always"; 2 at most, as for a channel."""
    baseline = min(real.sum().item(), (~real).sum().item())
    return min((predicted != real).sum().item() / (baseline + EXCUSED_TERMINATIONS), 2.0)


def _terminations(predicted: Tensor, real: Tensor) -> dict[str, float]:
    """A share of nothing is left out, not made up."""
    hits = (predicted & real).sum().item()
    counts = {"termination_precision": predicted.sum().item(), "termination_recall": real.sum().item()}
    return {name: hits / count for name, count in counts.items() if count}
