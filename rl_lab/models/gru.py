"""A policy's memory: a gated recurrent unit (Cho et al., 2014)."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from rl_lab.core.specs import Spec
from rl_lab.models.encoders import Encoder
from rl_lab.models.mlp import Linear

KEEP_BIASES = (-2.0, 4.0)
"""The update gates start between these, so that some units follow the last step and others keep fifty."""


class GruEncoder(Encoder):
    """A memory of the episode so far, for PPO or a student. The policy and the critic share it.

    They take its state, the carry, beside the observation. Privileged channels never enter it.

    features: Size of the carry.
    sequence_length: The most steps that a gradient goes back through. The carry itself lasts the episode.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        features: Annotated[int, Field(ge=1, le=2048)] = 64,
        sequence_length: Annotated[int, Field(ge=1, le=256)] = 16,
    ) -> None:
        super().__init__(spec)
        self.features, self.sequence_length, self.inputs = features, sequence_length, spec.policy_size
        self.visible = self.policy_size = features + spec.policy_size
        self.critic_size = features + spec.observation_size
        # The outputs of each are the reset gates, the update gates and the candidates.
        self.from_input = Linear(self.inputs, 3 * features, None, "uniform", 1.0)
        self.from_carry = Linear(features, 3 * features, None, "orthogonal", 1.0)
        with torch.no_grad():
            nn.init.zeros_(self.from_input.bias)
            self.from_input.bias[features : 2 * features] = torch.linspace(*KEEP_BIASES, features)

    def step(self, observation: Tensor, carry: Tensor | None) -> tuple[Tensor, Tensor]:
        """The rows that the policy and the critic take, and the next carry."""
        if carry is None:
            carry = observation.new_zeros(len(observation), self.features)
        carry = self._next_carry(self._project(observation), carry)
        return torch.cat([carry, observation], -1), carry

    def unroll(self, observation: Tensor, carry: Tensor, ended: Tensor) -> Tensor:
        """`step`'s rows for observations shaped (steps, sequences, channels). `ended` marks last steps."""
        carries = []
        for projected, continues in zip(self._project(observation), (~ended)[..., None].float(), strict=True):
            carries.append(self._next_carry(projected, carry))
            carry = carries[-1] * continues
        return torch.cat([torch.stack(carries), observation], -1)

    def _project(self, observation: Tensor) -> Tensor:
        # In float32 whatever the run's precision, since bfloat16 would round a slow gate shut.
        return self.from_input(observation[..., : self.inputs]).float()

    def _next_carry(self, projected: Tensor, carry: Tensor) -> Tensor:
        sizes = [2 * self.features, self.features]
        input_gates, input_candidate = projected.split(sizes, -1)
        carry_gates, carry_candidate = self.from_carry(carry).split(sizes, -1)
        reset, keep = torch.sigmoid(input_gates + carry_gates).chunk(2, -1)
        candidate = torch.tanh(input_candidate + reset * carry_candidate)
        return candidate + keep * (carry - candidate)
