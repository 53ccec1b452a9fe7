"""What a run's folder gives back."""

import contextlib
import dataclasses
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rl_lab.app.runs.build import build_models
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import ModelSettings, plan_env, plan_model
from rl_lab.app.runs.stored import runnable_config
from rl_lab.app.runs.trust import trusting
from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed
from rl_lab.data.replay import first_observations
from rl_lab.envs.build import build_eval_env
from rl_lab.envs.codec import Codec
from rl_lab.envs.learned import LearnedEnv
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Controller, Driver
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.world.planner import Planner, PlanSettings


@dataclass(frozen=True)
class TrainedPolicy:
    """A callable from one raw observation to one action in the environment's own space and dtype."""

    actor: Actor
    codec: Codec
    driver: Driver
    step: int

    def __call__(self, observation: Any) -> Any:
        row = np.empty(self.codec.observations.policy_size, np.float32)
        self.codec.observations.encode(observation, row)
        return self.codec.actions.decode(self.driver(row[None])[0])

    def reset(self) -> None:
        """Call it as an episode begins. It clears a policy's memory, or a planner's last plan."""
        self.driver.carry = None


def load_policy(
    run_dir: str | PathLike[str], checkpoint: str = "latest", deterministic: bool = True, trust: bool = False
) -> TrainedPolicy:
    """The run's `latest` or `best` policy. From then on the modules that the run used can be imported."""
    with trusting(trust):
        model, state, codec = open_run(Path(run_dir), checkpoint)
    with GlobalStreams().undisturbed():
        actor, critic = build_models(model, codec.spec())
        controller: Controller = actor
        if saved := state.get("planner"):
            assert model.dynamics
            controller = Planner(
                model.dynamics(codec.spec()),
                PlanSettings(**saved["settings"]),
                Compiler(enabled=saved["compiled"]),
                (actor, critic) if critic and saved["guided"] else None,
            )
            controller.load_state_dict(saved["state"])
    actor.load_state_dict(state["actor"])
    noise = None if deterministic else Noise(draw_seed(np.random.default_rng()))
    return TrainedPolicy(actor, codec, Driver(controller, noise), state["step"])


def load_dynamics(run_dir: str | PathLike[str], trust: bool = False) -> LearnedEnv:
    """A run's learned model as a Gymnasium env, with the real one's spaces and no time limit."""
    with trusting(trust):
        model, state, codec = open_run(Path(run_dir), "latest")
    starts = model_starts(Path(run_dir), state)
    assert model.dynamics
    with GlobalStreams().undisturbed():
        dynamics = model.dynamics(codec.spec())
    dynamics.load_state_dict(state["training"]["agent"]["trainer"]["model"])
    return LearnedEnv(dynamics.eval(), codec, starts.numpy())


def model_starts(run: Path, state: dict[str, Any]) -> Tensor:
    """The observations that episodes in a run's model begin with."""
    agent = state.get("training", {}).get("agent", {})
    if not agent.get("fitted"):
        raise UserError(f"{run} has no fitted model. Train with algorithm=dyna or mpc, past its warm-up.")
    if "starts" in agent["replay"]:
        return agent["replay"]["starts"]
    return torch.tensor(first_observations(agent["replay"], len(state["training"]["env"]["episodes"])))


def learned_env(*, run: str) -> LearnedEnv:
    """The model that another run learned, as an env to train in.

    run: That run's folder. This run keeps a copy of its model.
    """
    try:
        return load_dynamics(Path(run).expanduser())
    except UserError as error:
        raise UserError(f"env.run={run}: {error}") from None


def open_run(run: Path, checkpoint: str) -> tuple[ModelSettings, dict[str, Any], Codec]:
    config = runnable_config(run, ["model"], quiet=True)
    Origin.read(run).allow_imports()
    model = plan_model(config["model"])
    state = Checkpoints(run).load(checkpoint)
    return model, state, Codec.from_state(state["codec"])


def open_source(run: Path, describe_env: bool = True) -> tuple[ModelSettings, dict[str, Any], Codec]:
    """A run that another learns from. If its checkpoint does not say what its rows mean, its env is asked."""
    model, state, codec = open_run(run, "latest")
    if describe_env and codec.meaning.action_map is None:
        node = runnable_config(run, ["env"], quiet=True)["env"]
        with Origin.read(run).restored(), GlobalStreams().undisturbed():
            settings, factory = plan_env(node)
            with contextlib.closing(build_eval_env(factory, settings)) as env:
                codec = dataclasses.replace(codec, described=env.codec.described)
    return model, state, codec
