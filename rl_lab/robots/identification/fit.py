"""Fits armature, damping, friction and delay, by least squares on the error of an open-loop replay."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from rl_lab.data.logs.joints import JointLog
from rl_lab.robots.identification.rig import QUANTITIES, Dynamics, Rig, columns, limbs, servos

COARSE_STEP = 0.006
"""The Jacobian only steers the search, so it is simulated in long steps."""
COARSE_ERROR = 0.25
"""If those miss a joint's fine replay by this share of its motion, they are given up."""
USUAL_SECONDS = 0.02
"""A servo's usual time constant, which turns its stiffness into a usual armature and damping."""
USUAL_STICTION = 0.02
"""The usual share of a joint's motion that is lost to dry friction."""
NUDGE = 0.02
"""The finite difference, as a share of the value and its usual size. Smaller ones see only stick and slip."""
MAX_DELAY = 0.5
MAX_REPLAYS = 25
MAX_ROWS = 5000
SETTLING_SECONDS = 0.2
"""At a replay's start, the error is that of its noisy first state."""
BLOCK_SECONDS = 0.5
"""Errors that are further apart are taken to be independent."""
LOOSE = 0.25
NEGLIGIBLE = 0.1
"""A value is not pinned down if its margin is over LOOSE of it, and over this share of its usual size."""


@dataclass(frozen=True)
class Fit:
    """The fitted values, and how far to trust them.

    margins: Two standard errors of each value; infinite for a joint that was not fitted.
    loose_joints: Whether the log does not pin down each of `values.joints`.
    """

    values: Dynamics
    margins: Dynamics
    loose_joints: np.ndarray
    loose_delay: bool
    converged: bool


def fit(rig: Rig, log: JointLog, moving: np.ndarray) -> Fit:
    """Joints that are not `moving` keep the robot's values."""
    problem = _Problem(rig, log, moving)
    upper = np.append(np.full(len(problem.usual) - 1, np.inf), MAX_DELAY)
    nominal = np.append(problem.nominal.joints[:, moving], problem.nominal.delay)
    start = np.minimum(np.maximum(nominal, problem.usual), upper / 2)
    result = least_squares(
        problem.residuals,
        start,
        problem.jacobian,
        bounds=(0.0, upper),
        x_scale=problem.usual,
        ftol=2e-3,
        xtol=2e-3,
        gtol=None,
        max_nfev=MAX_REPLAYS,
    )
    margins = problem.margins(result.fun, result.jac)
    loose = margins > np.maximum(LOOSE * result.x, NEGLIGIBLE * problem.usual)
    all_margins = np.full(problem.nominal.joints.shape, np.inf)
    loose_joints = np.ones(all_margins.shape, bool)
    all_margins[:, moving] = margins[:-1].reshape(len(QUANTITIES), -1)
    loose_joints[:, moving] = loose[:-1].reshape(len(QUANTITIES), -1)
    return Fit(
        problem.dynamics(result.x),
        Dynamics(all_margins, float(margins[-1])),
        loose_joints,
        bool(loose[-1]),
        result.success,
    )


class _Problem:
    """The unknowns are the moving joints' armatures, their dampings, their frictions and the delay."""

    def __init__(self, rig: Rig, log: JointLog, moving: np.ndarray) -> None:
        robot = rig.robot
        self._rig, self._coarse_rig = rig, Rig(robot, max(COARSE_STEP, rig.time_step))
        self._log, self._moving = log, moving
        self.nominal = Dynamics.of(robot, log.joints)
        self._limbs = limbs(robot, log.joints)[moving]
        self._motion = log.target.std(axis=0)[moving]
        kp = servos(robot).kp[columns(robot, log.joints)][moving]
        usual = kp * USUAL_SECONDS**2, kp * USUAL_SECONDS, kp * USUAL_STICTION * self._motion
        self.usual = np.append(usual, USUAL_SECONDS / 2)
        settled = [piece.time >= piece.time[0] + SETTLING_SECONDS for piece in log.pieces()]
        [rows] = np.nonzero(np.concatenate(settled))
        self._rows = rows[:: math.ceil(len(rows) / MAX_ROWS)]

    def dynamics(self, unknowns: np.ndarray) -> Dynamics:
        joints = self.nominal.joints.copy()
        joints[:, self._moving] = unknowns[:-1].reshape(len(QUANTITIES), -1)
        return replace(self.nominal, joints=joints, delay=float(unknowns[-1]))

    def residuals(self, unknowns: np.ndarray) -> np.ndarray:
        [self._latest] = self._errors(self._rig, [unknowns])
        return self._latest.ravel()

    def jacobian(self, unknowns: np.ndarray) -> np.ndarray:
        """By finite differences. Limbs do not feel one another, so an env nudges one value in each."""
        count = len(self._limbs)
        place_in_limb = np.array(
            [np.sum(self._limbs[:joint] == self._limbs[joint]) for joint in range(count)]
        )
        envs = (len(QUANTITIES) * place_in_limb + np.arange(len(QUANTITIES))[:, None]).ravel()
        envs = np.append(envs, envs.max() + 1)
        nudges = NUDGE * (unknowns + self.usual)
        nudged = [unknowns + np.where(envs == env, nudges, 0.0) for env in range(envs.max() + 1)]
        *errors, base = self._errors(self._coarse_rig, [*nudged, unknowns])
        # SciPy asks for the Jacobian where it last asked for the residuals.
        if self._coarse_rig is not self._rig and (base - self._latest).std(axis=0).max() > COARSE_ERROR:
            self._coarse_rig = self._rig
            return self.jacobian(unknowns)

        same_limb = self._limbs[:, None] == self._limbs
        felt_by = np.vstack((*[same_limb] * len(QUANTITIES), np.ones(count, bool)))
        slopes = [
            (np.where(felt, errors[env] - base, 0.0) / nudge).ravel()
            for env, felt, nudge in zip(envs, felt_by, nudges, strict=True)
        ]
        return np.column_stack(slopes)

    def margins(self, residuals: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
        """What the model misses changes slowly, so rows count as evidence only by the block."""
        errors = residuals.reshape(len(self._rows), -1)
        blocks = (self._log.time[self._rows] // BLOCK_SECONDS).astype(int)
        sums = np.array([errors[blocks == block].sum(axis=0) for block in np.unique(blocks)])
        variance = np.maximum((sums**2).sum(axis=0) / len(errors), (errors**2).mean(axis=0)) + 1e-12
        scaled = jacobian * self.usual / np.tile(np.sqrt(variance), len(errors))[:, None]
        # The small ridge gives a value that has no effect a huge margin, and no error.
        information = scaled.T @ scaled + 1e-6 * np.eye(len(self.usual))
        return 2 * self.usual * np.sqrt(np.abs(np.diag(np.linalg.inv(information))))

    def _errors(self, rig: Rig, candidates: list[np.ndarray]) -> np.ndarray:
        """(candidates, rows, moving joints) As shares of each joint's motion, so that units do not matter."""
        reached = rig.replay(self._log, [self.dynamics(each) for each in candidates])
        return (reached - self._log.position)[:, self._rows][..., self._moving] / self._motion
