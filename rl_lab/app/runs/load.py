"""What a run's folder gives back."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.runs.build import build_models
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import ModelSettings, plan_model
from rl_lab.core.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed
from rl_lab.data.replay import first_observations
from rl_lab.envs.codec import Codec
from rl_lab.envs.learned import LearnedEnv
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Controller, Driver
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.folder import read_config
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
        """Call it as an episode begins. Only a planner has anything to forget."""
        self.driver.carry = None


def load_policy(
    run_dir: str | PathLike[str], checkpoint: str = "latest", deterministic: bool = True
) -> TrainedPolicy:
    """The run's `latest` or `best` policy. From then on the modules that the run used can be imported."""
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


def load_dynamics(run_dir: str | PathLike[str]) -> LearnedEnv:
    """A run's learned model as a Gymnasium env, with the real one's spaces and no time limit."""
    model, state, codec = open_run(Path(run_dir), "latest")
    agent, num_envs = state["training"]["agent"], len(state["training"]["env"]["episodes"])
    if model.dynamics is None or not agent.get("fitted"):
        raise UserError(f"{run_dir} has no fitted model. Train with algorithm=dyna or mpc, past its warm-up.")
    with GlobalStreams().undisturbed():
        dynamics = model.dynamics(codec.spec())
    dynamics.load_state_dict(agent["trainer"]["model"])
    replay = agent["replay"]
    starts = replay["starts"].numpy() if "starts" in replay else first_observations(replay, num_envs)
    return LearnedEnv(dynamics, codec, starts)


def learned_env(*, run: str) -> LearnedEnv:
    """The model that another run learned, as an env to train in.

    run: That run's folder. It is read whenever this env is built.
    """
    try:
        return load_dynamics(Path(run).expanduser())
    except UserError as error:
        raise UserError(f"env.run={run}: {error}") from None


def open_run(run: Path, checkpoint: str) -> tuple[ModelSettings, dict[str, Any], Codec]:
    Origin.read(run).allow_imports()
    model = plan_model(read_config(run)["model"])
    state = Checkpoints(run).load(checkpoint)
    return model, state, Codec.from_state(state["codec"])
