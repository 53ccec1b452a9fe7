"""Hardware as an env: the limits beneath the policy, and a person's interventions."""

import time
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import gymnasium
import numpy as np
from pydantic import Field

from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.specs import Transition
from rl_lab.envs.codec import Codec
from rl_lab.envs.codec.actions import ActionCodec, Bounds
from rl_lab.envs.codec.spaces import pick
from rl_lab.envs.extras import layers_of
from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.envs.vector import VectorEnv

Share = Annotated[float, Field(gt=0, le=1)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
INTERVENTION = "intervene_action"
"""A key of a step's `info`, as in HIL-SERL: the action that a person gave in place of ours."""
HELD_ACTION = "held_action"
"""A key of a reset's `info`: the action that the device is left under, if that is not the rest action."""


@dataclass(frozen=True, kw_only=True)
class SafetySettings:
    """What a device may be sent, and how long it may take. These need `env.real=true`.

    range: How far an action may go from `rest`, as a share of the way to each end of the action space. Or
        `[low, high]`, numbers or lists, in the env's units.
    change: The most that an action changes in a step, as a share of its whole space; one number or a list.
    rest: The action that `reset` leaves the device under, in the env's units; one number or a list. Null is
        0, or the middle where 0 is out of range.
    timeout: Seconds that a step may take, or the choice of an action. Then the device is closed.
    reset_timeout: Seconds that opening the device, or a reset, may take.
    close_timeout: Seconds that `close` may take.
    late: An action that leaves so many seconds after its observation counts as late.
    """

    range: Share | Bounds = 0.8
    change: Share | list[Share] = 0.1
    rest: float | list[float] | None = None
    timeout: Seconds = 2.0
    reset_timeout: Seconds = 30.0
    close_timeout: Seconds = 10.0
    late: Seconds = 0.01


class Limited(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The innermost wrapper, so that no policy, exploration or other wrapper gets round it.

    Its arrays are flat and in the env's units. `applied`, `limited`, `intervened` and `latency` tell of the
    last step.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], safety: SafetySettings, dtype: str | None, bounds: Bounds | None
    ) -> None:
        super().__init__(env)
        self._actions = actions = ActionCodec(env.action_space, dtype, bounds)
        if not actions.bounded:
            raise UserError(
                f"env.real=true: the device's actions are unbounded, {env.action_space}. "
                "Bound them there, or with env.action.bounds=[LOW,HIGH]."
            )
        if actions.categories:
            _refuse_limits_on_choices(safety)
            self.low, self.high = actions.centre, actions.centre + actions.high
            self.rest, self.change, self._allowed = self.low, np.full(len(self.low), np.inf), actions
        else:
            self.rest, self.low, self.high = _rest_and_range(safety, actions)
            self.change = 2 * actions.scale * _for_each_action("change", safety.change, actions)
            self._allowed = ActionCodec(env.action_space, dtype, (self.low.tolist(), self.high.tolist()))

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self._observed_at = time.perf_counter()
        held = self._reported(info, HELD_ACTION)
        self._previous = self.rest if held is None else held
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        wanted = self._flat(action)
        if not np.isfinite(wanted).all():
            raise NonFiniteError(f"action {np.isfinite(wanted).argmin()} is not finite")
        allowed = wanted.clip(self._previous - self.change, self._previous + self.change)
        self._previous = allowed = allowed.clip(self.low, self.high)
        sent = self._allowed.decode(self._allowed.scaled(allowed))
        self.applied, self.limited = self._flat(sent), bool((allowed != wanted).any())

        self.latency = time.perf_counter() - self._observed_at
        observation, reward, terminated, truncated, info = self.env.step(sent)
        self._observed_at = time.perf_counter()

        persons = self._reported(info, INTERVENTION)
        self.intervened = persons is not None
        if persons is not None:
            self.applied = self._previous = persons
        return observation, reward, terminated, truncated, info

    def _flat(self, action: Any) -> np.ndarray:
        return np.concatenate([np.ravel(pick(action, path)) for path in self._actions.parts], dtype=float)

    def _reported(self, info: dict[str, Any], key: str) -> np.ndarray | None:
        if (action := info.get(key)) is None:
            return None
        try:
            values = self._flat(action)
        except (LookupError, TypeError, ValueError):
            values = np.empty(0)
        is_valid = values.shape == self.low.shape and np.isfinite(values).all()
        if is_valid and self._actions.categories:
            is_valid = (values == values.round().clip(self.low, self.high)).all()
        if not is_valid:
            raise UserError(
                f"The device's info['{key}'] is {action!r}. Give an action of its {self.env.action_space}, "
                "or leave the key out."
            )
        return values

    def summary(self) -> str:
        if self._actions.categories:
            return "Actions are discrete, so any may follow any other."
        low, high, change, rest = map(_shown, (self.low, self.high, self.change, self.rest))
        return (
            f"Actions stay from {low} to {high} (env.safety.range), and change by at most {change} a step "
            f"(env.safety.change), from {rest} after a reset (env.safety.rest)."
        )


def _shown(values: np.ndarray) -> str:
    texts = [f"{value:.4g}" for value in values]
    return texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}]"


def _refuse_limits_on_choices(safety: SafetySettings) -> None:
    for key in ("range", "change", "rest"):
        if (value := getattr(safety, key)) != getattr(SafetySettings, key):
            raise UserError(f"env.safety.{key}={value}: this device's actions are discrete. Remove it.")


def _for_each_action(key: str, value: float | list[float], actions: ActionCodec) -> np.ndarray:
    if isinstance(value, list) and len(value) != len(actions.centre):
        raise UserError(
            f"env.safety.{key}: {value} should be one number, or a list of {len(actions.centre)}."
        )
    return np.full(len(actions.centre), value, float)


def _rest_and_range(
    safety: SafetySettings, actions: ActionCodec
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    low, high = actions.centre - actions.scale, actions.centre + actions.scale
    if isinstance(safety.range, tuple):
        least, most = (_for_each_action("range", side, actions) for side in safety.range)
        if (np.maximum(low, least) > np.minimum(high, most)).any():
            raise UserError(
                f"env.safety.range={list(safety.range)}: give [LOW,HIGH] within the device's "
                f"{_shown(low)} to {_shown(high)}."
            )
        low, high = np.maximum(low, least), np.minimum(high, most)
    if safety.rest is None:
        rest = np.where((low <= 0) & (high >= 0), 0, (low + high) / 2)
    else:
        rest = _for_each_action("rest", safety.rest, actions)
        if not np.allclose(rest, rest.clip(low, high)):
            raise UserError(f"env.safety.rest={safety.rest}: give one from {_shown(low)} to {_shown(high)}.")
    if isinstance(safety.range, tuple):
        return rest, low, high
    return rest, rest + safety.range * (low - rest), rest + safety.range * (high - rest)


class DeviceStep(NamedTuple):
    """A step as it really went: `transition` has the action that the limits, or a person, made of ours."""

    transition: Transition
    first: bool
    episode: Episode | None
    """The one that it ended."""
    latency: float
    limited: bool
    intervened: bool
    evaluates: bool = False
    """Whether an evaluation follows it."""


class DeviceEnv(FlatEnv):
    """It resets only when asked: a reset moves the device, and may be slow or fail."""

    def __init__(self, vector: VectorEnv, codec: Codec, time_limit: int) -> None:
        super().__init__(vector, codec, time_limit)
        [self.limits] = layers_of(vector, Limited)

    def _begin(self, indices: np.ndarray) -> None:
        pass

    def begin_episode(self) -> None:
        super()._begin(np.zeros(1, int))

    def take_step(self, action: np.ndarray) -> DeviceStep:
        first, limits = bool(self.lengths[0] == 0), self.limits
        transition = self.step(action)
        applied = self.codec.actions.scaled(limits.applied)[None].astype(np.float32)
        return DeviceStep(
            transition._replace(action=applied),
            first,
            self.finished[0] if self.finished else None,
            limits.latency,
            limits.limited,
            limits.intervened,
        )
