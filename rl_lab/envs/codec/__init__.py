"""The one conversion between an environment's spaces and the library's flat arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from rl_lab.core.channels import Channel
from rl_lab.core.meaning import Meaning
from rl_lab.core.specs import Spec
from rl_lab.core.state import pack, unpack
from rl_lab.envs.codec.actions import ActionCodec
from rl_lab.envs.codec.observations import ObservationLayout
from rl_lab.envs.codec.spaces import describe, restore

THE_ACTION = "the action"
"""Its name in a meaning's layout."""


@dataclass(frozen=True)
class Codec:
    """Saved with every policy, so that a policy loads without its environment."""

    observations: ObservationLayout
    actions: ActionCodec
    described: Meaning = field(default_factory=Meaning)
    """What the env said of its rows. Checkpoints before format 3 lack it."""

    def spec(self) -> Spec:
        layout, actions = self.observations, self.actions
        return Spec(
            *layout.bounds(),
            parts=tuple(part.spec() for part in layout.parts),
            channels=tuple(channel.name for channel in layout.channels),
            action_low=actions.low,
            action_high=actions.high,
            choices=actions.choices,
            categories=actions.categories,
            bounded=actions.bounded,
            one_hot=layout.one_hot(),
            whole=layout.whole(),
        )

    @cached_property
    def meaning(self) -> Meaning:
        channels = self.observations.channels
        layout: dict[str, Any] = {
            part.name: (part.space.shape, channels[part.start : part.stop])
            for part in self.observations.parts
        }
        shapes = {path: held.shape for path, (_, held) in self.actions.parts.items()}
        layout[THE_ACTION] = (shapes, self.actions.categories, self.actions.choices)
        return replace(self.described, observations=tuple(channels), layout=layout)

    def state_dict(self) -> dict[str, Any]:
        return pack(
            {
                "observation_space": describe(self.observations.space),
                "channels": [(channel.name, channel.unit) for channel in self.observations.channels],
                "action_space": describe(self.actions.space),
                "action_dtype": self.actions.dtype,
                "action_bounds": self.actions.bounds,
                "meaning": self.described.record(),
            }
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Codec":
        state = unpack(state)
        layout = ObservationLayout(restore(state["observation_space"]))
        layout.channels = [Channel(*pair) for pair in state["channels"]]
        actions = ActionCodec(restore(state["action_space"]), state["action_dtype"], state["action_bounds"])
        return cls(layout, actions, Meaning.from_record(state.get("meaning", {})))
