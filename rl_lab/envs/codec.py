"""The one conversion between an environment's spaces and the library's flat arrays."""

from dataclasses import dataclass
from typing import Any

from rl_lab.core.channels import Channel
from rl_lab.core.specs import Spec
from rl_lab.core.state import pack, unpack
from rl_lab.envs.actions import ActionCodec
from rl_lab.envs.observations import ObservationLayout
from rl_lab.envs.spaces import describe, restore


@dataclass(frozen=True)
class Codec:
    """Saved with every policy, so that a policy loads without its environment."""

    observations: ObservationLayout
    actions: ActionCodec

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

    def differences(self, other: "Codec") -> list[str]:
        """The names of the observations that one has and the other lacks or lays out otherwise."""

        def signature(codec: Codec) -> dict[str, Any]:
            layout = codec.observations
            parts: dict[str, Any] = {
                part.name: (part.space.shape, layout.channels[part.start : part.stop])
                for part in layout.parts
            }
            shapes = {path: held.shape for path, (_, held) in codec.actions.parts.items()}
            return parts | {"the action": (shapes, codec.actions.categories)}

        ours, theirs = signature(self), signature(other)
        return sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))

    def state_dict(self) -> dict[str, Any]:
        return pack(
            {
                "observation_space": describe(self.observations.space),
                "channels": [(channel.name, channel.unit) for channel in self.observations.channels],
                "action_space": describe(self.actions.space),
                "action_dtype": self.actions.dtype,
                "action_bounds": self.actions.bounds,
            }
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Codec":
        state = unpack(state)
        layout = ObservationLayout(restore(state["observation_space"]))
        layout.channels = [Channel(*pair) for pair in state["channels"]]
        return cls(
            layout, ActionCodec(restore(state["action_space"]), state["action_dtype"], state["action_bounds"])
        )
