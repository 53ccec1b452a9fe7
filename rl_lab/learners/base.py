"""What every learner is."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import Field
from torch import Tensor, nn

from rl_lab.core.errors import UserError
from rl_lab.core.specs import Spec
from rl_lab.data.logs.replay import Log
from rl_lab.learners.anchor import LogAnchor

M = TypeVar("M")
Rate = Annotated[float, Field(gt=0, le=1)]


class Learner(nn.Module):
    """A batch in, an update out. It is built as `Learner(spec, policy, critic, noise, **settings)`.

    `update` is the compile boundary. It sees normalised observations in batches of one size. It keeps its
    state in parameters and buffers, changes them in place, draws from `noise`, and never calls `.item()`.
    The scalars that it returns are logged under `train/`; `td_error`, one a row, sets replay priorities.
    Its networks are in training mode during an update, except frozen ones, and in eval mode otherwise.
    """

    policy_delay = 1
    """Above 1, `update` takes only every so-many-th batch, and `update_critic` the others."""
    takes_anchor = False
    """Whether `update` heeds `anchor`."""

    def __init__(self) -> None:
        super().__init__()
        self.anchor: LogAnchor | None = None

    def anchor_to(self, log: Log, batch_size: int) -> None:
        """Keep the policy near the log's actions, as far as `data.cloning` asks."""
        if log.cloning and not self.takes_anchor:
            raise UserError(
                f"data.cloning={log.cloning}: {type(self).__name__} cannot stay near logged actions. "
                "Remove it, or use algorithm=auto_sac, sac, td3 or ddpg."
            )
        if log.cloning and not (log.share and log.has_rewards):
            raise UserError(
                f"data.cloning={log.cloning}: a log without rewards, or with data.share=0, is in no batch of "
                "the policy's. Remove it, or use algorithm=bc."
            )
        if self.takes_anchor and (log.cloning or (log.cloning is None and log.offline)):
            self.anchor = LogAnchor(log.cloning, batch_size).to(log.device)

    def update(self, batch: Any) -> dict[str, Tensor]:
        raise NotImplementedError

    def update_critic(self, batch: Any) -> dict[str, Tensor]:
        raise NotImplementedError

    def follow_ramps(self, step: int) -> None:
        """Called before off-policy updates, outside the graph, with the real steps so far."""
        if self.anchor:
            self.anchor.follow(step)


def unshared(policy: nn.Module, critic: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """The policy's parameters, less a preprocessor that it shares with the critic."""
    shared = set(critic.parameters())
    return ((name, parameter) for name, parameter in policy.named_parameters() if parameter not in shared)


def require(model: object, kind: type[M], algorithm: str, options: str) -> M:
    if not isinstance(model, kind):
        raise UserError(f"{algorithm} cannot train a {type(model).__name__}. Use {options}.")
    return model


def require_continuous(spec: Spec, algorithm: str) -> None:
    if spec.choices or spec.categories:
        options = "dqn or ppo" if spec.choices else "ppo"
        raise UserError(f"{algorithm} needs continuous actions. For this env use algorithm={options}.")
