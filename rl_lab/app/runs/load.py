"""What a run's folder gives back."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rl_lab.app.runs.build import build_models
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import ModelSettings, plan_model
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed
from rl_lab.data.replay import first_observations
from rl_lab.envs.codec import Codec
from rl_lab.envs.learned import LearnedEnv
from rl_lab.models.actor import Actor
from rl_lab.models.controller import Driver
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.folder import read_config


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


def load_policy(
    run_dir: str | PathLike[str], checkpoint: str = "latest", deterministic: bool = True
) -> TrainedPolicy:
    """The run's `latest` or `best` policy. From then on the modules that the run used can be imported."""
    model, state, codec = _open(Path(run_dir), checkpoint)
    with GlobalStreams().undisturbed():
        actor, _ = build_models(model, codec.spec())
    actor.load_state_dict(state["actor"])
    noise = None if deterministic else Noise(draw_seed(np.random.default_rng()))
    return TrainedPolicy(actor, codec, Driver(actor, noise), state["step"])


def load_dynamics(run_dir: str | PathLike[str]) -> gymnasium.Env[Any, Any]:
    """A Dyna run's learned model as a Gymnasium env, with the real one's spaces and no time limit."""
    model, state, codec = _open(Path(run_dir), "latest")
    agent, num_envs = state["training"]["agent"], len(state["training"]["env"]["episodes"])
    if model.dynamics is None or not agent.get("fitted"):
        raise UserError(f"{run_dir} has no fitted model. Train with algorithm=dyna, past its warm-up.")
    with GlobalStreams().undisturbed():
        dynamics = model.dynamics(codec.spec())
    dynamics.load_state_dict(agent["trainer"]["model"])
    replay = agent["replay"]
    starts = replay["starts"].numpy() if "starts" in replay else first_observations(replay, num_envs)
    return LearnedEnv(dynamics, codec, starts)


def _open(run: Path, checkpoint: str) -> tuple[ModelSettings, dict[str, Any], Codec]:
    Origin.read(run).allow_imports()
    model = plan_model(read_config(run)["model"])
    state = Checkpoints(run).load(checkpoint)
    return model, state, Codec.from_state(state["codec"])
