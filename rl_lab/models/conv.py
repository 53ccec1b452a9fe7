"""A convolutional encoder for pictures, with DrQ's random shifts (Kostrikov et al., 2020)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import MIN_PICTURE, ObservationPart, Picture, Spec
from rl_lab.models.mlp import LayerNorm, Linear

Width = Annotated[int, Field(ge=1, le=1024)]
GAIN = 8.0
"""Pixels arrive less their mean over the run. One that is an eighth of the range away from it becomes 1."""
CONTRAST = 4.0
"""On what differs between a picture's planes, motion and colour, which is faint beside what they share."""


class Tower(nn.Module):
    """One picture's flat pixels in, its features out."""

    def __init__(self, picture: Picture, brightest: float, channels: Sequence[int], features: int) -> None:
        super().__init__()
        self.picture, self.brightest = picture, brightest
        self.first = nn.Conv2d(picture.planes, channels[0], 8, 4, 2)
        layers: list[nn.Module] = [nn.ReLU()]
        for pair in itertools.pairwise(channels):
            layers += [nn.Conv2d(*pair, 3, 2, 1), nn.ReLU()]
        self.rest = nn.Sequential(*layers)
        size = self.rest(self.first(torch.zeros(1, picture.planes, picture.height, picture.width))).numel()
        self.output, self.norm = Linear(size, features, None, "uniform", 1.0), LayerNorm(features, None)

    def forward(self, pixels: Tensor) -> Tensor:
        # Planes last in memory, which the convolutions are quickest with.
        images = pixels.reshape(-1, *self.picture).permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2)
        # Gain and contrast are linear, so they go on the kernel, which is far smaller than a batch.
        shared = self.first.weight.mean(1, keepdim=True)
        kernel = (shared + CONTRAST * (self.first.weight - shared)) * (GAIN / self.brightest)
        maps = self.rest(conv2d(images, kernel, self.first.bias, self.first.stride, self.first.padding))
        features = torch.tanh(self.norm(self.output(maps.permute(0, 2, 3, 1).flatten(1))))
        return features.float().reshape(*pixels.shape[:-1], -1)

    def shifted(self, pixels: Tensor, reach: int, noise: Noise) -> Tensor:
        """Each of a batch moved by up to `reach` pixels each way, with zeros, the background, let in."""
        before, height, width, after = self.picture
        images = pixels.reshape(-1, before, height, width * after)
        padded = pad(images, (reach * after, reach * after, reach, reach))
        # Choosing among views copies whole rows, where a gather would look up each pixel.
        windows = padded.unfold(2, height, 1).unfold(3, width * after, after)
        down, across = (noise.uniform((2, len(images))) * (2 * reach + 1)).long()
        return windows[torch.arange(len(images), device=images.device), :, down, across].flatten(1)


class ConvEncoder(nn.Module):
    """Turns each picture into features that the policy and the critic share. The critic's loss trains it.

    channels: Of each convolution. The first has a stride of 4, and the others of 2.
    features: How many numbers each picture becomes. Other observations pass unchanged.
    shift: Training moves each picture by up to so many pixels. `auto` is a twentieth of its height for
        off-policy algorithms, and 0 for PPO, whose probability ratios it would disturb.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        channels: Annotated[Sequence[Width], Field(min_length=1, max_length=8)] = (16, 32, 32),
        features: Width = 50,
        shift: Annotated[int, Field(ge=0, le=64)] | Literal["auto"] = "auto",
    ) -> None:
        super().__init__()
        self.parts, self.shift = spec.parts, shift
        starts = itertools.accumulate((part.size for part in spec.parts), initial=0)
        self.towers = nn.ModuleDict(
            {
                str(index): Tower(
                    part.picture, max(float(spec.observation_high[start]), 1), channels, features
                )
                for index, (part, start) in enumerate(zip(spec.parts, starts, strict=False))
                if part.picture
            }
        )
        if not self.towers:
            raise UserError(
                "model/preprocessor=conv: no observation is a picture, which is a Box of uint8 with "
                f"{MIN_PICTURE} by {MIN_PICTURE} pixels or more. Add a camera, or remove this."
            )
        sizes = [features if part.picture else part.size for part in spec.parts]
        self.visible = sum("policy" in part.groups for part in spec.parts)
        self.policy_size, self.critic_size = sum(sizes[: self.visible]), sum(sizes)
        if self.critic_size in (spec.policy_size, spec.observation_size):  # `encode` goes by a row's width.
            raise UserError(
                f"model.preprocessor.features={features} leaves a row as wide as it was. Lower it."
            )

    def encode(self, observation: Tensor, parts: int | None = None) -> Tensor:
        """The first `parts`, or all. What is encoded already passes, so an update can encode a batch once."""
        if observation.shape[-1] == self.critic_size:
            return observation
        pieces = self._split(observation, self.parts[:parts])
        return torch.cat([tower(columns) if tower else columns for tower, columns in pieces], -1)

    def for_policy(self, observation: Tensor) -> Tensor:
        return self.encode(observation, self.visible)[..., : self.policy_size]

    def for_critic(self, observation: Tensor) -> Tensor:
        return self.encode(observation)

    def augmented(self, observation: Tensor, noise: Noise, off_policy: bool) -> Tensor:
        pieces = []
        for tower, columns in self._split(observation, self.parts):
            auto = round(tower.picture.height / 20) if tower and off_policy else 0
            reach = auto if self.shift == "auto" else self.shift
            pieces.append(tower.shifted(columns, reach, noise) if tower and reach else columns)
        return torch.cat(pieces, -1)

    def _split(self, row: Tensor, parts: Sequence[ObservationPart]) -> Iterator[tuple[Tower | None, Tensor]]:
        start = 0
        for index, part in enumerate(parts):
            tower = self.towers[str(index)] if part.picture else None
            yield tower, row[..., start : (start := start + part.size)]  # type: ignore[misc]
