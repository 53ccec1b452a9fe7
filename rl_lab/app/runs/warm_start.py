"""`init=RUN`: a new agent takes another run's networks, normaliser and model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rl_lab.agents.base import Agent
from rl_lab.agents.dyna import DynaAgent
from rl_lab.app.runs.load import open_run
from rl_lab.app.runs.schema import ModelSettings, RunSettings
from rl_lab.core.errors import UserError
from rl_lab.core.optim import Adam
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Spec
from rl_lab.envs.codec import Codec
from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.policies import Policy
from rl_lab.robots.urdf.document import listed

Tensors = dict[str, Tensor]
_ANY_VALUE = ("init", "fixed_std", "reward", "termination")
"""Settings of a network that leave the meaning of its weights alone."""


def warm_start(agent: Agent, codec: Codec, run: RunSettings) -> list[str]:
    """Load `run.init` into a new agent, and say what could not be taken over."""
    try:
        return _load(agent, codec, run.model, *open_run(Path(str(run.init)), "latest"))
    except UserError as error:
        raise UserError(f"init={run.init}: {error}") from None


def require_same_actions(source: Codec, codec: Codec) -> None:
    if "the action" in source.differences(codec) or source.actions.choices != codec.actions.choices:
        raise UserError(
            f"its actions are {source.actions.space}, and this env's {codec.actions.space}. "
            "Choose a run with the same actions."
        )


def _load(
    agent: Agent,
    codec: Codec,
    ours: ModelSettings,
    theirs: ModelSettings,
    state: dict[str, Any],
    source: Codec,
) -> list[str]:
    old, new = source.spec(), codec.spec()
    require_same_actions(source, codec)
    for key in ("policy", "preprocessor", "normalize_observations"):
        if difference := _difference(key, ours, theirs):
            raise UserError(f"{difference}. Give this run the same, or choose another.")
    same_channels = (old.channels, old.policy_size) == (new.channels, new.policy_size)
    notes = [] if same_channels else _channel_notes(old, new, ours)

    saved = state.get("training", {}).get("agent", {})
    found = saved.get("learner", {}) | {k: v for k, v in state["actor"].items() if k.startswith("policy.")}
    if difference := _difference("critic", ours, theirs) if saved else "that run holds only a policy":
        notes.append(f"The critic starts afresh: {difference}.")
        found = {key: value for key, value in found.items() if "critic" not in key.partition(".")[0]}
    if ("temperature_unit" in found) != ("temperature_unit" in agent.learner.state_dict()):
        found.pop("log_temperature", None)  # It is in other units.
    if "critic.value_scale" not in found:
        found.pop("temperature_unit", None)
    agent.learner.load_state_dict(dict(_weights(agent.learner, found, old, new)), strict=False)

    statistics = agent.normalizer.state_dict()
    statistics["moments"][1] = 1.0  # A new channel starts with unit variance.
    to, origin = _matches(old.channels, new.channels)
    for name, value in statistics.items():
        kept = state["actor"][f"normalizer.{name}"].to(value.device)
        value[(..., to) if value.dim() else ...] = kept[..., origin] if value.dim() else kept

    if isinstance(agent, DynaAgent):
        difference = _difference("dynamics", ours, theirs) if "trainer" in saved else "that run holds none"
        if difference or not same_channels:
            notes.append(f"The dynamics model starts afresh: {difference or 'it predicts other channels'}.")
        else:
            for model in (agent.trainer.model, agent.trainer.online):
                model.load_state_dict(saved["trainer"]["model"])
    return notes


def _difference(key: str, ours: ModelSettings, theirs: ModelSettings) -> str:
    """The first setting in which one part of two models differs, or nothing."""

    def settings(node: Any) -> dict[str, Any]:
        if not isinstance(node, partial):
            return {"": node}
        given = {f".{name}": value for name, value in node.keywords.items() if name not in _ANY_VALUE}
        return {"._target_": node.func.__name__} | given

    here, there = settings(getattr(ours, key)), settings(getattr(theirs, key))
    for name in here | there:
        if here.get(name) != there.get(name):
            return f"model.{key}{name} is {there.get(name)} there and {here.get(name)} here"
    return ""


def _channel_notes(old: Spec, new: Spec, model: ModelSettings) -> list[str]:
    notes = []
    had, has = old.channels[: old.policy_size], new.channels[: new.policy_size]
    if not set(had) & set(has):
        raise UserError(
            f"its policy sees {listed(list(had))}, and this one {listed(list(has))}. "
            "No channel is in both: choose another run, or its sensors."
        )
    if model.preprocessor:
        raise UserError("a model.preprocessor needs the same observation channels. Use that run's sensors.")
    if added := [name for name in new.channels if name not in old.channels]:
        notes.append(f"New channels start with no influence: {listed(added)}.")
    if lost := [name for name in old.channels if name not in (has if name in had else new.channels)]:
        notes.append(f"Channels that are gone are taken to be at their mean: {listed(lost)}.")
    return notes


def _weights(learner: nn.Module, found: Tensors, old: Spec, new: Spec) -> Iterator[tuple[str, Tensor]]:
    """The learner's tensors among those found, less optimisers and random streams, fitted to its channels."""
    modules = dict(learner.named_modules(remove_duplicate=False))
    for key, own in learner.state_dict().items():
        if key not in found or isinstance(modules[key.rpartition(".")[0]], Adam | Noise):
            continue
        value = found[key]
        # The first layer, which in a network without hidden ones is the output.
        network = modules.get(key.removesuffix(".layers.0.weight").removesuffix(".output.weight"))
        if (
            isinstance(network, Policy | QCritic | ValueCritic)
            and not list(network.encoder.parameters())
            and own.data_ptr() == [*network.layers, network.output][0].weight.data_ptr()
            and own.shape[-2] == len(_inputs(network, new))
        ):
            to, origin = _matches(_inputs(network, old), _inputs(network, new))
            value = torch.zeros_like(own, device="cpu")
            value[..., to, :] = found[key][..., origin, :]
        if value.shape != own.shape:
            raise UserError(
                f"its {key} has the shape {tuple(value.shape)}, and this run's {tuple(own.shape)}. "
                "Use that run's model and sensors."
            )
        yield key, value


def _inputs(network: nn.Module, spec: Spec) -> tuple[Any, ...]:
    if isinstance(network, Policy):
        return spec.channels[: spec.policy_size]
    return (*spec.channels, *range(spec.action_size * isinstance(network, QCritic)))


def _matches(old: tuple[Any, ...], new: tuple[Any, ...]) -> tuple[list[int], list[int]]:
    """Where each name that both have is among the new, and among the old."""
    if old == new:  # Names need not be unique then.
        return list(range(len(new))), list(range(len(old)))
    places = {name: index for index, name in enumerate(old)}
    to = [index for index, name in enumerate(new) if name in places]
    return to, [places[new[index]] for index in to]
