"""The training loop's steps and evaluations, when another process takes them on a device."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rl_lab.agents.base import Agent
from rl_lab.agents.off_policy import OffPolicyAgent
from rl_lab.envs.adapters.device import DeviceStep
from rl_lab.envs.flat import FlatEnv
from rl_lab.envs.resumable import ResumableEnv
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.device.acting import Weights, collect
from rl_lab.runtime.device.process import POLL_SECONDS, DeviceProcess
from rl_lab.runtime.evaluation import summarise
from rl_lab.runtime.loop import Cadence, Log, Training

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 0.5
"""The least time between two sets of weights that the device's process is sent."""


class DeviceTraining(Training):
    """It learns whenever no step is waiting to be read. Its own envs are stand-ins, which it never steps.

    make_actor: Builds an agent like `agent` for a given step. The device's process calls it.
    """

    saved = ("journal", "learned", "late")
    agent: OffPolicyAgent

    def __init__(
        self,
        env: ResumableEnv,
        eval_env: FlatEnv,
        agent: Agent,
        cadence: Cadence,
        *,
        device: DeviceProcess,
        make_actor: Callable[[int], Agent],
    ) -> None:
        super().__init__(env, eval_env, agent, cadence)
        self.device, self.journal, self._make_actor = device, device.journal, make_actor
        self.learned = 0
        """The steps whose updates have been made."""
        self.late = 0
        self._latencies: list[float] = []
        self._logged_latencies = 0
        self._evaluates = self._device_is_done = False

    def catch_up(self) -> None:
        """Take the steps that the journal holds beyond the checkpoint."""
        before = self.step
        self._take_waiting()
        if self.step > before:
            log.info("%s more steps were read back from %s.", f"{self.step - before:,}", self.journal.file)
            self.totals.take()  # Rows of metrics already count them.
            self._latencies.clear()

    def _loop(self, checkpoints: Checkpoints, log: Log, stop: Callable[[], bool]) -> None:
        def is_over() -> bool:
            stop()  # The device's process hears of a stop by itself. Its last steps are still to be read.
            return self._device_is_done

        self._stop = stop
        self._save(checkpoints)
        self._published = self.learned, time.monotonic()
        make_agent, weights = partial(self._make_actor, self.step), Weights.of(self.agent)
        self.device.send(partial(collect, make_agent, weights, self.step, self.evaluated_at, self.cadence))
        try:
            super()._loop(checkpoints, log, is_over)
            self.device.close()
            self.device.raise_error()
        except Exception:
            self.device.close()
            self._take_waiting()
            # Otherwise the checkpoint before, with the journal, is the better one to resume from.
            if all(parameter.isfinite().all() for parameter in self._parameters()):
                self._save(checkpoints)
            raise
        finally:
            self.device.close()
            self.device.report_latencies(self._latencies)

    def _parameters(self) -> list[Any]:
        dynamics = self.agent.parts.dynamics
        return [*self.agent.learner.parameters(), *(dynamics.parameters() if dynamics else ())]

    def _advance(self) -> None:
        self._evaluates = False
        while True:
            has_ended = self.device.ended.is_set()  # Before reading, or its last steps could be missed.
            if step := self.journal.read():
                self._take(step)
                self._evaluates = step.evaluates
                return
            if has_ended:
                self._device_is_done = True
                return
            self._learn_or_wait()

    def _take_waiting(self) -> None:
        while step := self.journal.read():
            self._take(step)

    def _take(self, step: DeviceStep) -> None:
        if step.first and self.step:  # The episode before it may have been broken off.
            self.agent.cut_episode(0)
        self._observe(step.transition, [step.episode] if step.episode else [])
        self.late += step.latency > self.device.safety.late
        self._latencies.append(step.latency)
        self.totals.add({"limited_share": step.limited, "intervened_share": step.intervened}, "device/")

    def _learn_or_wait(self) -> None:
        if self.learned < self.step:
            self._learn()
        else:
            time.sleep(POLL_SECONDS)
        learned, at = self._published
        if self.learned > learned and time.monotonic() - at > PUBLISH_SECONDS:
            self.device.send(Weights.of(self.agent))
            self._published = self.learned, time.monotonic()

    def _learn(self) -> None:
        self.agent.learn_for(self.learned + 1)
        self.learned += 1

    def _evaluation_is_due(self, before: int) -> bool:
        return self._evaluates if self.cadence.evaluation.episodes else super()._evaluation_is_due(before)

    def _evaluate(self, checkpoints: Checkpoints) -> dict[str, float]:
        if self.step >= self.cadence.steps and not self.cadence.evaluation.episodes:
            self._finish_learning()
            if self.learned < self.step:
                return {}
        return super()._evaluate(checkpoints)

    def _finish_learning(self) -> None:
        self.device.close()
        if self.device.error:
            return
        if (behind := self.step - self.learned) > self.step / 10:
            log.info(
                "The device is closed. The updates of the last %s steps are still to come.", f"{behind:,}"
            )
        while self.learned < self.step and not self._stop():
            self._learn()

    def _play(self, checkpoints: Checkpoints) -> dict[str, float]:
        """A run ends with the policy that was evaluated: the device is not kept waiting for a later one."""
        is_last = self.step >= self.cadence.steps
        while not self.device.ended.is_set() and self.device.messages.empty():
            if is_last:
                time.sleep(POLL_SECONDS)
            else:
                self._learn_or_wait()
        if self.device.messages.empty():
            return {}
        episodes, evaluated = self.device.messages.get()
        metrics, newest = summarise(episodes), Weights.of(self.agent)
        evaluated.load_into(self.agent)
        self._keep_if_best(metrics, checkpoints)
        if not is_last:
            newest.load_into(self.agent)
        elif self.step - self.learned > self.step / 10:
            log.warning(
                "The learner fell behind the device, and made the updates of only %s of %s steps. With "
                "eval.episodes=0 it makes the rest once the device is closed.",
                *(f"{self.learned:,}", f"{self.step:,}"),
            )
        return metrics

    def _row(self, evaluation: dict[str, float]) -> dict[str, float]:
        row = super()._row(evaluation)
        row |= {"device/late_actions": self.late, "device/learner_lag": self.step - self.learned}
        if latencies := self._latencies[self._logged_latencies :]:
            row["device/max_latency"] = max(latencies)
        self._logged_latencies = len(self._latencies)
        return row

    def _save_is_due(self, before: int) -> bool:
        return self._evaluates or super()._save_is_due(before)  # A resume takes best.pt from the checkpoint.
