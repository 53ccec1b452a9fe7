"""The part of an agent that is deployed."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from rl_lab.core.seeding import Noise
from rl_lab.data.normalizer import Normalizer
from rl_lab.models.controller import Carry, Controller
from rl_lab.models.distributions import Distribution
from rl_lab.models.gru import GruEncoder


class Actor(Controller):
    """A policy together with the normaliser that it was trained behind."""

    def __init__(self, normalizer: Normalizer, policy: nn.Module) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.policy = policy
        self.eval()

    @property
    def memory(self) -> GruEncoder | None:
        encoder = getattr(self.policy, "encoder", None)
        return encoder if isinstance(encoder, GruEncoder) else None

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Where training scheduled the policy's `fixed_std`, the state holds the value that it reached."""
        if "fixed_std" in state_dict:
            state_dict = dict(state_dict)
            self.policy.get_buffer("fixed_std").fill_(state_dict.pop("fixed_std"))
        return super().load_state_dict(state_dict, *args, **kwargs)

    def encode(self, observation: Tensor, carry: Carry) -> tuple[Tensor, Carry]:
        """The rows that the policy and its critic take, and the next carry."""
        seen, memory = self.normalizer(observation), self.memory
        return memory.step(seen, carry) if memory else (seen, carry)

    def forward(self, observation: Tensor, carry: Carry = None) -> Distribution:
        return self.policy(self.encode(observation, carry)[0])

    def act(self, observation: Tensor, carry: Carry, noise: Noise | None = None) -> tuple[Tensor, Carry]:
        seen, carry = self.encode(observation, carry)
        distribution = self.policy(seen)
        return distribution.mode if noise is None else distribution.action(distribution.draw(noise)), carry
