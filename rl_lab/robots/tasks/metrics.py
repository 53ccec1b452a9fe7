"""Measures how a robot moves, whatever its rewards are."""

import math

import numpy as np

from rl_lab.robots.state import RobotState

FALLEN_TILT = 1.0
_ERRORS = ("velocity_error", "yaw_rate_error", "standing/velocity_error", "standing/yaw_rate_error")


def tracking_errors(state: RobotState) -> np.ndarray:
    """(4, copies) The planar and the yaw error under a velocity command, then those of standing still."""
    planar, yaw_rate = state.command[:, :2], state.command[:, 2]
    missed = state.along_base(state.mean_world_velocity)[:, :2] - planar
    turned = state.angular_velocity[:, 2] - yaw_rate
    return np.array((np.hypot(*missed.T), np.abs(turned), np.hypot(*planar.T), np.abs(yaw_rate)))


class LocomotionMeter:
    """The figures of each copy's episode. Only evaluation measures, so no checkpoint holds them."""

    def __init__(self, count: int, feet: int, commanded: bool) -> None:
        self._commanded = commanded
        self._errors, self._steps = np.zeros((len(_ERRORS), count)), np.zeros(count)
        self._fallen = np.zeros(count, bool)
        self._peaks = np.full((count, feet), -np.inf)
        self._has_landed = np.zeros((count, feet), bool)
        self.swing_heights: list[list[float]] = [[] for _ in range(count)]
        """The peak of each swing from the ground back to it."""

    def reset(self, copies: np.ndarray) -> None:
        self._errors[:, copies] = self._steps[copies] = 0
        self._fallen[copies] = self._has_landed[copies] = False
        self._peaks[copies] = -np.inf
        for copy in copies.tolist():
            self.swing_heights[copy] = []

    def add(self, state: RobotState, failed: np.ndarray) -> None:
        """Count a step, under the command that was given for it."""
        self._steps += ~state.diverged
        self._fallen = failed | state.trunk_contact | (state.upright < math.cos(FALLEN_TILT))
        if self._commanded:
            self._errors += np.where(state.diverged, 0.0, tracking_errors(state))
        if self._peaks.size:
            down = state.foot_contacts
            for copy, foot in np.argwhere(down & self._has_landed & (self._peaks >= 0)).tolist():
                self.swing_heights[copy].append(float(self._peaks[copy, foot]))
            self._peaks = np.where(down, -np.inf, np.maximum(self._peaks, np.maximum(state.foot_heights, 0)))
            self._has_landed |= down

    def totals(self, copy: int) -> dict[str, float]:
        totals = {"fall_rate": float(self._fallen[copy])}
        if self._commanded:
            totals |= zip(_ERRORS, (self._errors[:, copy] / max(self._steps[copy], 1)).tolist(), strict=True)
        if self._peaks.size:
            totals["foot_clearance"] = float(np.median(self.swing_heights[copy] or 0.0))
        return totals
