"""Measures how a robot moves, whatever its rewards are."""

import math

import numpy as np

from rl_lab.robots.state import VELOCITY, RobotState

FALLEN_TILT = 1.0
_ERRORS = ("velocity_error", "yaw_rate_error", "standing/velocity_error", "standing/yaw_rate_error")


def tracking_errors(state: RobotState) -> np.ndarray:
    """(4, envs) The planar and the yaw error under a velocity command, then those of standing still."""
    command = state.commanded(*VELOCITY)
    planar, yaw_rate = command[:, :2], command[:, 2]
    missed = state.along_base(state.mean_world_velocity)[:, :2] - planar
    turned = state.angular_velocity[:, 2] - yaw_rate
    return np.array((np.hypot(*missed.T), np.abs(turned), np.hypot(*planar.T), np.abs(yaw_rate)))


class LocomotionMeter:
    """The figures of each env's episode. Only evaluation measures, so no checkpoint holds them."""

    def __init__(self, num_envs: int, feet: int, commanded: bool) -> None:
        self._commanded = commanded
        self._errors, self._steps = np.zeros((len(_ERRORS), num_envs)), np.zeros(num_envs)
        self._fallen = np.zeros(num_envs, bool)
        self._peaks = np.full((num_envs, feet), -np.inf)
        self._has_landed = np.zeros((num_envs, feet), bool)
        self.swing_heights: list[list[float]] = [[] for _ in range(num_envs)]
        """The peak of each swing from the ground back to it."""

    def reset(self, env_ids: np.ndarray) -> None:
        self._errors[:, env_ids] = self._steps[env_ids] = 0
        self._fallen[env_ids] = self._has_landed[env_ids] = False
        self._peaks[env_ids] = -np.inf
        for env_id in env_ids.tolist():
            self.swing_heights[env_id] = []

    def add(self, state: RobotState, failed: np.ndarray) -> None:
        """Count a step, under the command that was given for it."""
        self._steps += ~state.diverged
        self._fallen = failed | state.trunk_contact | (state.upright < math.cos(FALLEN_TILT))
        if self._commanded:
            self._errors += np.where(state.diverged, 0.0, tracking_errors(state))
        if self._peaks.size:
            down = state.foot_contacts
            for env_id, foot in np.argwhere(down & self._has_landed & (self._peaks >= 0)).tolist():
                self.swing_heights[env_id].append(float(self._peaks[env_id, foot]))
            self._peaks = np.where(down, -np.inf, np.maximum(self._peaks, np.maximum(state.foot_heights, 0)))
            self._has_landed |= down

    def totals(self, env_id: int) -> dict[str, float]:
        totals = {"fall_rate": float(self._fallen[env_id])}
        if self._commanded:
            totals |= zip(
                _ERRORS, (self._errors[:, env_id] / max(self._steps[env_id], 1)).tolist(), strict=True
            )
        if self._peaks.size:
            totals["foot_clearance"] = float(np.median(self.swing_heights[env_id] or 0.0))
        return totals
