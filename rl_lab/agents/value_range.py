"""Noticing a critic that diverges."""

import logging
import math
from collections.abc import Mapping

from rl_lab.core.specs import Batch

log = logging.getLogger(__name__)

SLACK = 0.5
"""The share of the range's width by which a healthy critic may overshoot it."""


class ValueRange:
    """The values that the rewards so far allow. It warns, once, when the critic's mean is far outside.

    A target is `reward + discount * value`, so no true value passes the largest `reward / (1 - discount)`.
    """

    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self.entropy_low = self.entropy_high = 0.0
        self.started = self.warned = False

    def add_rewards(self, batches: Batch) -> None:
        values = (batches.reward / (1 - batches.discount).clamp(min=1e-9)).aminmax()
        self.low, self.high = min(self.low, values.min.item()), max(self.high, values.max.item())

    def check(self, results: Mapping[str, float], gamma: float, step: int) -> None:
        """`results` are an update's."""
        if self.warned or gamma == 1 or "q_mean" not in results:
            return
        value = results["q_mean"]
        if not self.started:  # After `init` or a resume, the critic has learnt from rewards not seen here.
            self.started = True
            self.low, self.high = min(self.low, value), max(self.high, value)
        bonus = results.get("ent_coef", 0.0) * results.get("entropy", 0.0) / (1 - gamma)
        self.entropy_low, self.entropy_high = min(self.entropy_low, bonus), max(self.entropy_high, bonus)
        low, high = self.low + self.entropy_low, self.high + self.entropy_high
        slack = max(SLACK * (high - low), 1.0)
        if not low - slack <= value <= high + slack:
            self.warned = True
            log.warning(
                "At step %d train/q_mean is %.4g, and the rewards so far allow only %.4g to %.4g. The critic "
                "is diverging, so the policy may be poor. Set model.critic.layer_norm=true (under DQN, "
                "model.policy.layer_norm), or lower algorithm.updates_per_step.",
                *(step, value, low, high),
            )
