"""The one training loop."""

import copy
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from rl_lab.agents.base import Agent
from rl_lab.core.averages import Averages
from rl_lab.core.errors import NonFiniteError, UserError
from rl_lab.core.schedules import crossed
from rl_lab.core.seeding import GlobalStreams, stream
from rl_lab.core.settings import Count, Natural, NonNegative
from rl_lab.core.specs import Transition
from rl_lab.core.state import Stateful
from rl_lab.envs.adapters.stand_in import StandIn
from rl_lab.envs.extras import layers_of
from rl_lab.envs.flat import Episode, FlatEnv
from rl_lab.envs.resumable import ResumableEnv
from rl_lab.models.controller import Driver
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.evaluation import play, summarise
from rl_lab.runtime.folder import write_record
from rl_lab.runtime.value_bias import ValueBias
from rl_lab.world.planner import Planner

RECENT_EPISODES = 20
"""`rollout/ep_rew_mean` and `rollout/ep_len_mean` average this many."""
SATURATED = 0.99
"""An action counts as saturated beyond this share of the way from the middle of its range to an end."""
SAVE_SECONDS, SAVE_SHARE = 30, 0.01
"""Under `checkpoint.every=auto`: the least time between saves, and the most of a run's time they take."""
Log = Callable[[dict[str, float]], None]


@dataclass(frozen=True, kw_only=True)
class EvalSettings:
    """Evaluation of the deterministic policy, on a separate env, from the same starts each time.

    every: Steps between evaluations. There is always one at the end.
    episodes: Episodes in each; 0 makes no evaluation. That is the default under `env.real=true`, unless you
        set `eval.every`. A device is evaluated on itself, once the training episode under way has ended.
    video_seconds: Film so many seconds of the first episode at each, for `videos/` and the loggers.
    """

    every: Count = 10_000
    episodes: Natural = 10
    video_seconds: NonNegative = 0

    def __post_init__(self) -> None:
        if self.video_seconds and not self.episodes:
            raise UserError(
                f"eval.video_seconds={self.video_seconds:g}: with eval.episodes=0 there is nothing to film. "
                "Set it to 0."
            )


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings:
    """When the whole state is saved, besides at the end and on an interruption.

    every: Steps between saves. `auto` saves every 30 seconds, or less often to stay within 1% of the time.
    """

    every: Count | Literal["auto"] = "auto"


@dataclass(frozen=True, kw_only=True)
class Cadence:
    steps: int
    log_every: int
    evaluation: EvalSettings
    checkpoint: CheckpointSettings


class Training(Stateful):
    """A run between two steps: all that a checkpoint holds."""

    saved: ClassVar[tuple[str, ...]] = (
        *("env", "agent", "streams", "recent", "totals"),
        *("best", "best_return", "eval_return", "evaluated_at", "seconds", "cpu_seconds"),
    )

    def __init__(self, env: ResumableEnv, eval_env: FlatEnv, agent: Agent, cadence: Cadence) -> None:
        self.env, self.eval_env, self.agent, self.cadence = env, eval_env, agent, cadence
        self.streams = GlobalStreams()
        self.recent: list[list[float]] = []
        self.totals = Averages()
        self.best: dict[str, Any] | None = None
        """The policy in best.pt, so that a resumed run can take back one from after its checkpoint."""
        self.best_return = -math.inf
        self.eval_return: float | None = None
        self.evaluated_at = -1
        self.evaluation: list[Episode] = []
        """The episodes of this process's latest evaluation."""
        self.seconds = 0.0
        """Wall time in the loop, over all the processes that have worked on this run."""
        self.cpu_seconds = 0.0
        self._can_saturate = env.codec.actions.bounded and not env.codec.actions.categories

    @property
    def step(self) -> int:
        return self.agent.step

    @property
    def finished(self) -> bool:
        return self.step >= self.cadence.steps and self.evaluated_at == self.step

    def run(self, checkpoints: Checkpoints, log: Log, stop: Callable[[], bool]) -> None:
        """Train until the last step, or until `stop()`; either way, save."""
        self._origins = time.perf_counter() - self.seconds, _cpu_clock() - self.cpu_seconds
        self._last_row = (self.step, self.seconds)
        self._next_save = time.perf_counter() + SAVE_SECONDS
        self._loop(checkpoints, log, stop)

    def _loop(self, checkpoints: Checkpoints, log: Log, stop: Callable[[], bool]) -> None:
        cadence, before = self.cadence, self.step
        try:
            if self.step >= cadence.steps and self.evaluated_at != self.step:  # Resumed only to finish.
                log(self._row(self._evaluate(checkpoints)))
            while self.step < cadence.steps and not stop():
                before = self.step
                self._advance()
                evaluate = self.step >= cadence.steps or self._evaluation_is_due(before)
                if evaluate or crossed(before, self.step, cadence.log_every):
                    log(self._row(self._evaluate(checkpoints) if evaluate else {}))
                if self.step < cadence.steps and self._save_is_due(before):
                    self._save(checkpoints)
        except NonFiniteError as error:
            raise NonFiniteError(
                f"At step {before + self.env.num_envs}, {error}. The run has stopped."
            ) from None
        self._save(checkpoints)

    def _advance(self) -> None:
        if self.agent.offline:
            self.agent.learn_offline()
            return
        self.env.cut_at = self.agent.episode_limit()
        transition = self.env.step(self.agent.act(self.env.observation))
        self._observe(transition, self.env.finished)
        self.agent.learn()

    def _observe(self, transition: Transition, finished: list[Episode]) -> None:
        self.agent.observe(transition)
        if self._can_saturate:
            action = transition.action
            self.totals.add(
                {"train/saturated_actions": np.count_nonzero(abs(action) > SATURATED) / action.size}
            )
        if diverged := self.env.diverged:
            self.agent.discard_step(diverged)
        for episode in finished:
            self.recent = [*self.recent, [episode.reward, episode.length]][-RECENT_EPISODES:]
            self.totals.add(episode.totals, "rollout/")

    def _evaluation_is_due(self, before: int) -> bool:
        return crossed(before, self.step, self.cadence.evaluation.every)

    def _evaluate(self, checkpoints: Checkpoints) -> dict[str, float]:
        metrics = {}
        if self.cadence.evaluation.episodes and not (metrics := self._play(checkpoints)):
            return {}  # It was interrupted, so a resume makes it again.
        for name, artifact in self.agent.artifacts().items():
            write_record(checkpoints.folder.parent / f"{name}.json", {"step": self.step, **artifact})
        self.evaluated_at = self.step
        return metrics

    def _play(self, checkpoints: Checkpoints) -> dict[str, float]:
        agent, episodes = self.agent, self.cadence.evaluation.episodes
        bias = ValueBias(agent.values, agent.gamma, self.eval_env.num_envs)
        # A wrapper that rescales rewards has other statistics here than in training.
        comparable = agent.critic() is not None and not self.eval_env.vector.reward_scalers
        with self.streams.undisturbed():
            driver, starts = Driver(agent.controller), stream(agent.parts.seed, "evaluation")
            self.evaluation = play(self.eval_env, driver, episodes, starts, bias.add if comparable else None)
        metrics = summarise(self.evaluation)
        if (value_bias := bias.mean()) is not None:
            metrics["eval/value_bias"] = value_bias
        self._keep_if_best(metrics, checkpoints)
        return metrics

    def _keep_if_best(self, metrics: dict[str, float], checkpoints: Checkpoints) -> None:
        self.eval_return = metrics["eval/mean_reward"]
        if self.eval_return > self.best_return:
            self.best_return, self.best = self.eval_return, copy.deepcopy(self._policy())
            checkpoints.save_best(self.best)

    def _row(self, evaluation: dict[str, float]) -> dict[str, float]:
        row = {"step": self.step, **self.totals.take(), **self.agent.metrics(), **evaluation}
        if self.recent:
            row["rollout/ep_rew_mean"], row["rollout/ep_len_mean"] = np.mean(self.recent, 0).tolist()
        self._read_clocks()
        (step, seconds), self._last_row = self._last_row, (self.step, self.seconds)
        return row | {
            "time/fps": (self.step - step) / (self.seconds - seconds),
            "time/time_elapsed": self.seconds,
            "time/cpu_seconds": self.cpu_seconds,
        }

    def _save_is_due(self, before: int) -> bool:
        every = self.cadence.checkpoint.every
        return (
            time.perf_counter() >= self._next_save if every == "auto" else crossed(before, self.step, every)
        )

    def _save(self, checkpoints: Checkpoints) -> None:
        began = time.perf_counter()
        self._read_clocks()
        checkpoints.save_latest(self._policy() | {"training": self.state_dict()})
        ended = time.perf_counter()
        self._next_save = ended + max(SAVE_SECONDS, (ended - began) / SAVE_SHARE)

    def _read_clocks(self) -> None:
        self.seconds = time.perf_counter() - self._origins[0]
        self.cpu_seconds = _cpu_clock() - self._origins[1]

    def _policy(self) -> dict[str, Any]:
        policy = {
            "step": self.step,
            "codec": self.env.codec.state_dict(),
            "actor": self.agent.actor_state(),
        }
        if isinstance(planner := self.agent.controller, Planner):
            policy["planner"] = planner.snapshot()
        if stand_ins := layers_of(self.env.vector, StandIn):  # An export must not open the device to ask.
            policy["deployment"] = stand_ins[0].deployment
        return policy

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.best = state["best"]  # As it was saved, with its arrays still packed.
        for index in self.env.restarted:
            self.agent.cut_episode(index)

    def close(self) -> None:
        self.env.close()
        self.eval_env.close()


def _cpu_clock() -> float:
    """This process's time, and that of the compilers it has waited for."""
    return sum(os.times()[:4])
