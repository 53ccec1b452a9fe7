"""What a run's folder gives back."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.assemble import build_models
from rl_lab.app.origin import Origin
from rl_lab.app.plan import plan_model
from rl_lab.core.seeding import GlobalStreams, Noise, draw_seed
from rl_lab.envs.codec import Codec
from rl_lab.models.actor import Actor
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.evaluation import choose
from rl_lab.runtime.folder import read_config


@dataclass(frozen=True)
class TrainedPolicy:
    """A callable from one raw observation to one action in the environment's own space and dtype."""

    actor: Actor
    codec: Codec
    noise: Noise | None
    step: int

    def __call__(self, observation: Any) -> Any:
        row = np.empty(self.codec.observations.policy_size, np.float32)
        self.codec.observations.encode(observation, row)
        return self.codec.actions.decode(choose(self.actor, row[None], self.noise)[0])


def load_policy(
    run_dir: str | PathLike[str], checkpoint: str = "latest", deterministic: bool = True
) -> TrainedPolicy:
    """The run's `latest` or `best` policy. From then on the modules that the run used can be imported."""
    run = Path(run_dir)
    Origin.read(run).allow_imports()
    model = plan_model(read_config(run)["model"])
    state = Checkpoints(run).load(checkpoint)
    codec = Codec.from_state(state["codec"])
    with GlobalStreams().undisturbed():
        actor, _ = build_models(model, codec.spec())
    actor.load_state_dict(state["actor"])
    noise = None if deterministic else Noise(draw_seed(np.random.default_rng()))
    return TrainedPolicy(actor, codec, noise, state["step"])
