"""Whether another run's actions mean the same in this env, and in which order."""

from rl_lab.app.runs.transfer.student import OTHER_MEANING
from rl_lab.core.errors import UserError
from rl_lab.core.meaning import Aspect, compare, summarise
from rl_lab.envs.codec import THE_ACTION, Codec


def action_order(source: Codec, codec: Codec, way_out: str, *more: Aspect) -> list[int]:
    """For each of this env's actions, its place among the source's. Any other difference is refused."""
    there, here = source.meaning, codec.meaning
    if any(difference.name == THE_ACTION for difference in compare(there, here, ["layout"])):
        raise UserError(
            f"its actions are {source.actions.space}, and this env's {codec.actions.space}. "
            "Choose a run with the same actions."
        )
    differences = compare(there, here, ["actions"]) or compare(
        there, here, ["control period", "action map", *more]
    )
    if differences:
        raise UserError(f"{OTHER_MEANING}: {summarise(differences)}. {way_out}")
    if there.actions is None or here.actions is None or there.actions == here.actions:
        return list(range(len(codec.actions.low)))
    places = {channel.name: index for index, channel in enumerate(there.actions)}
    return [places[channel.name] for channel in here.actions]
