"""What the device's process does with it: explore with the learner's newest policy, or evaluate one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from rl_lab.agents.base import Agent
from rl_lab.agents.mpc import MPCAgent
from rl_lab.core.schedules import crossed
from rl_lab.core.seeding import stream
from rl_lab.core.specs import Spec, Transition
from rl_lab.envs.flat import Episode
from rl_lab.models.controller import Driver
from rl_lab.runtime.device.worker import Device
from rl_lab.runtime.evaluation import Act
from rl_lab.runtime.loop import Cadence

GENTLE_STEPS = 100
"""Without `init`, actions grow from the rest action to their full size over so many steps."""
GENTLE_STD, GENTLE_CORRELATION = 0.35, 0.95
"""Of the noise that is sent until there is a policy, in units of half the action range."""


class Weights(NamedTuple):
    """A copy of all that an agent acts by, in arrays, which unpickle far quicker than tensors."""

    actor: dict[str, Any]
    planner: dict[str, Any] | None
    trained: bool

    @classmethod
    def of(cls, agent: Agent) -> "Weights":
        if isinstance(agent, MPCAgent):
            return cls(_arrays(agent.actor_state()), _arrays(agent.planner.state_dict()), bool(agent.fitted))
        return cls(_arrays(agent.actor_state()), None, agent.parts.pretrained or agent.updates > 0)

    def load_into(self, agent: Agent) -> None:
        agent.parts.actor.load_state_dict(_tensors(self.actor))
        if self.planner:
            agent.controller.load_state_dict(_tensors(self.planner))


def _arrays(state: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.cpu().numpy().copy() if isinstance(value, torch.Tensor) else value
        for name, value in state.items()
    }


def _tensors(state: dict[str, Any]) -> dict[str, Any]:
    return {
        name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for name, value in state.items()
    }


class Evaluation(NamedTuple):
    episodes: list[Episode]
    weights: Weights


class SmoothNoise:
    """A slow drift about the rest action. A discrete action is held for a while."""

    def __init__(self, spec: Spec, rest: np.ndarray, rng: np.random.Generator) -> None:
        self.spec, self.rest, self.rng = spec, rest, rng
        self.action = rest

    def __call__(self, first: bool) -> np.ndarray:
        if first:
            self.action = self.rest
        if self.spec.categories:
            if self.rng.random() > GENTLE_CORRELATION**4:
                self.action = self.spec.random_actions(1, self.rng)
            return self.action
        fresh = GENTLE_STD * (1 - GENTLE_CORRELATION**2) ** 0.5 * self.rng.standard_normal(self.rest.shape)
        self.action = self.rest + GENTLE_CORRELATION * (self.action - self.rest) + fresh
        return self.action.clip(self.spec.action_low, self.spec.action_high).astype(np.float32)


class Explorer:
    """Acts with an agent that never learns, and takes its weights from the one that does."""

    def __init__(self, device: Device, agent: Agent, weights: Weights, step: int) -> None:
        self.device, self.agent, self.weights = device, agent, weights
        rest = device.env.codec.actions.scaled(device.env.limits.rest)[None].astype(np.float32)
        self.noise = SmoothNoise(agent.parts.spec, rest, stream(agent.parts.seed, "gentle start"))
        weights.load_into(agent)
        if isinstance(agent, MPCAgent):
            agent.fitted = 1
        self._rehearse()
        agent.step = step

    def _rehearse(self) -> None:
        """A first call is slow, and may compile."""
        agent, observation, ended = self.agent, self.device.env.observation, np.ones(1, bool)
        agent.step = agent.parts.steps
        action = agent.act(observation)
        agent.observe(Transition(observation, action, np.zeros(1, np.float32), observation, ~ended, ended))
        Driver(agent.controller)(observation)

    def refresh(self) -> None:
        if weights := self.device.newest_policy():
            self.weights = weights
            weights.load_into(self.agent)

    def __call__(self, observation: np.ndarray, first: np.ndarray) -> np.ndarray:
        self.refresh()
        agent = self.agent
        # An untrained policy's samples are white noise over the whole range.
        action = agent.act(observation) if self.weights.trained else self.noise(first[0])
        if agent.parts.pretrained or agent.parts.spec.categories or agent.step >= GENTLE_STEPS:
            return action
        return self.noise.rest + (agent.step + 1) / GENTLE_STEPS * (action - self.noise.rest)


def collect(
    make_agent: Callable[[], Agent],
    weights: Weights,
    step: int,
    evaluated_at: int,
    cadence: Cadence,
    device: Device,
) -> None:
    """Take the rest of the run's steps. An evaluation that is due waits for its episode's end."""
    agent, evaluation = make_agent(), cadence.evaluation
    explorer = Explorer(device, agent, weights, step)
    device.prepare(stream(agent.parts.seed, "env"))
    evaluates = bool(evaluation.episodes) and step >= cadence.steps and evaluated_at != step
    while evaluates or step < cadence.steps:
        if evaluates:
            explorer.refresh()
            episodes = play(device, Driver(agent.controller), evaluation.episodes)
            device.send(Evaluation(episodes, explorer.weights))
            evaluates, evaluated_at = False, step
            continue
        for taken in device.episode(explorer):
            step += 1
            is_due = taken.episode is not None and crossed(max(evaluated_at, 0), step, evaluation.every)
            evaluates = bool(evaluation.episodes) and (is_due or step >= cadence.steps)
            device.journal.append(taken._replace(evaluates=evaluates))
            agent.observe(taken.transition)
            if step >= cadence.steps:
                break


def evaluate(act: Act, episodes: int, seed: int, device: Device) -> None:
    """Play a policy's episodes into the journal."""
    act(device.env.observation, np.ones(1, bool))  # A first call is slow, and may compile.
    device.prepare(stream(seed, "evaluation"))
    device.send(play(device, act, episodes, record=True))


def play(device: Device, act: Act, episodes: int, record: bool = False) -> list[Episode]:
    played = []
    for _ in range(episodes):
        counts = {"late_actions": 0.0, "limited_actions": 0.0, "interventions": 0.0}
        for step in device.episode(act):
            if record:
                device.journal.append(step)
            counts["late_actions"] += step.latency > device.settings.safety.late
            counts["limited_actions"] += step.limited
            counts["interventions"] += step.intervened
            if step.episode:
                played.append(step.episode._replace(totals=step.episode.totals | counts))
    return played
