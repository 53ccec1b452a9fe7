"""`init=RUN`: a new agent takes another run's networks, normaliser and model."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rl_lab.agents.base import Agent
from rl_lab.agents.dyna import DynaAgent
from rl_lab.agents.on_policy import OnPolicyAgent
from rl_lab.app.runs.load import open_source
from rl_lab.app.runs.schema import ModelSettings, RunSettings
from rl_lab.app.runs.transfer.actions import action_order
from rl_lab.core.errors import UserError, listed
from rl_lab.core.optim import Adam
from rl_lab.core.seeding import Noise
from rl_lab.core.specs import Spec
from rl_lab.envs.codec import Codec
from rl_lab.models.critics import QCritic, ValueCritic
from rl_lab.models.policies import DeterministicPolicy, GaussianPolicy, Policy

Tensors = dict[str, Tensor]
_ANY_VALUE = ("init", "fixed_std", "reward", "termination", "sequence_length")
"""Settings of a network that leave the meaning of its weights alone."""
_BY_ACTION = DeterministicPolicy | GaussianPolicy
"""Policies whose outputs are known to follow the order of the actions."""
_SAME_KEYS = (
    "Give this run the same env.action keys and sensor settings, and on a robot the same env.robot.pose and "
    "env.robot.travel; or choose another."
)


def warm_start(agent: Agent, codec: Codec, run: RunSettings) -> list[str]:
    """Load `run.init` into a new agent, and say what could not be taken over."""
    try:
        return _load(agent, codec, run.model, *open_source(Path(str(run.init))))
    except UserError as error:
        raise UserError(f"init={run.init}: {error}") from None


def _load(
    agent: Agent,
    codec: Codec,
    ours: ModelSettings,
    theirs: ModelSettings,
    state: dict[str, Any],
    source: Codec,
) -> list[str]:
    old, new = source.spec(), codec.spec()
    order = action_order(source, codec, _SAME_KEYS, "readings")
    for key in ("policy", "preprocessor", "normalize_observations"):
        if difference := _difference(key, ours, theirs):
            raise UserError(f"{difference}. Give this run the same, or choose another.")
    same_channels = (old.channels, old.policy_size) == (new.channels, new.policy_size)
    notes = [] if same_channels else _channel_notes(old, new, ours)
    reordered = order != sorted(order)
    if reordered:
        notes.append("Its actions are in another order, and were matched by name.")
    adapted = reordered or not same_channels
    policy = agent.parts.actor.policy
    if adapted and not (_takes_rows(policy, new) and (not reordered or isinstance(policy, _BY_ACTION))):
        raise UserError(
            "its channels or actions differ from this env's, or come in another order, and this model "
            "cannot be rearranged for that. Use that run's sensors and env.robot.joints."
        )

    saved = state.get("training", {}).get("agent", {})
    found = _as_each_policy(state["actor"], agent.learner, policy) | saved.get("learner", {})
    difference = _difference("critic", ours, theirs) if saved else "that run holds only a policy"
    critics = [module for name, module in agent.learner.named_modules() if name.endswith("critic")]
    if adapted and not all(_takes_rows(critic, new) for critic in critics):
        difference = difference or "it cannot be rearranged for other channels"
    if difference:
        notes.append(f"The critic starts afresh: {difference}.")
        found = {key: value for key, value in found.items() if "critic" not in key}
    if ("temperature_unit" in found) != ("temperature_unit" in agent.learner.state_dict()):
        found.pop("log_temperature", None)  # It is in other units.
    if "critic.value_scale" not in found:
        found.pop("temperature_unit", None)
    agent.learner.load_state_dict(dict(_weights(agent.learner, found, old, new, order)), strict=False)

    if isinstance(agent, OnPolicyAgent) and agent.tied and not agent.tied.are_tied():
        raise UserError("its networks do not treat left and right alike. Set algorithm.symmetric=false.")

    # A new channel keeps a count of zero, and so soon has statistics of its own.
    statistics = agent.normalizer.state_dict()
    to, origin = _matches(old.channels, new.channels)
    for name, value in statistics.items():
        value[..., to] = state["actor"][f"normalizer.{name}"].to(value.device)[..., origin]

    if isinstance(agent, DynaAgent):
        difference = _difference("dynamics", ours, theirs) if "trainer" in saved else "that run holds none"
        if difference or adapted:
            notes.append(f"The dynamics model starts afresh: {difference or 'it predicts other channels'}.")
        else:
            for model in (agent.trainer.model, agent.trainer.online):
                model.load_state_dict(saved["trainer"]["model"])
    return notes


def _as_each_policy(actor: Tensors, learner: nn.Module, policy: nn.Module) -> Tensors:
    """The saved policy, under the names that this learner has for its policy and any target of it."""
    places = [name for name, module in learner.named_modules() if type(module) is type(policy)]
    saved = {key.removeprefix("policy."): value for key, value in actor.items() if key.startswith("policy.")}
    return {f"{place}.{key}": value for place in places for key, value in saved.items()}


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


def _weights(
    learner: nn.Module, found: Tensors, old: Spec, new: Spec, order: list[int]
) -> Iterator[tuple[str, Tensor]]:
    """The learner's tensors among those found, less optimisers and random streams, fitted to its env."""
    modules = dict(learner.named_modules(remove_duplicate=False))
    for key, own in learner.state_dict().items():
        if key not in found or isinstance(modules[key.rpartition(".")[0]], Adam | Noise):
            continue
        value = found[key]
        network: Any = modules.get(
            re.sub(r"\.(layers\.0\.weight|output\.weight|output\.bias|raw_std)$", "", key)
        )
        if _takes_rows(network, new) and own.data_ptr() == _first_layer(network).data_ptr():
            actions = range(len(order))
            to, origin = _matches(_inputs(network, old, actions), _inputs(network, new, order))
            value = torch.zeros_like(own, device="cpu")
            value[..., to, :] = found[key][..., origin, :]
        if value.shape != own.shape:
            raise UserError(
                f"its {key} has the shape {tuple(value.shape)}, and this run's {tuple(own.shape)}. "
                "Use that run's model and sensors."
            )
        if isinstance(network, _BY_ACTION) and ".layers." not in key:
            # The outputs are the means, and then perhaps the deviations.
            value = value.unflatten(-1, (-1, len(order)))[..., order].flatten(-2)
        yield key, value


def _takes_rows(network: Any, spec: Spec) -> bool:
    """Whether its first layer has an input for each channel, and in a Q critic for each action."""
    return (
        isinstance(network, Policy | QCritic | ValueCritic)
        and not list(network.encoder.parameters())
        and _first_layer(network).shape[-2] == len(_inputs(network, spec, range(spec.action_size)))
    )


def _first_layer(network: Any) -> Tensor:
    return (network.layers[0] if network.layers else network.output).weight


def _inputs(network: nn.Module, spec: Spec, actions: Sequence[int]) -> tuple[Any, ...]:
    if isinstance(network, Policy):
        return spec.channels[: spec.policy_size]
    return (*spec.channels, *actions) if isinstance(network, QCritic) else spec.channels


def _matches(old: tuple[Any, ...], new: tuple[Any, ...]) -> tuple[list[int], list[int]]:
    """Where each name that both have is among the new, and among the old."""
    if old == new:  # Names need not be unique then.
        return list(range(len(new))), list(range(len(old)))
    places = {name: index for index, name in enumerate(old)}
    to = [index for index, name in enumerate(new) if name in places]
    return to, [places[new[index]] for index in to]
