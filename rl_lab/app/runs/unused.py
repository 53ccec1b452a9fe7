"""Settings of a feature that is switched off."""

import functools
import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, cast

import yaml

from rl_lab.agents.dyna import DynaAgent
from rl_lab.agents.off_policy import OffPolicyAgent
from rl_lab.agents.on_policy import OnPolicyAgent
from rl_lab.app.hydra.composer import PACKAGED
from rl_lab.app.runs.schema import Plan
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten, schema
from rl_lab.core.specs import Spec
from rl_lab.learners.ddpg import DDPG
from rl_lab.learners.sac import SAC
from rl_lab.models.policies import ActionKindPolicy

log = logging.getLogger(__name__)


class Idle(NamedTuple):
    """Keys under `algorithm` that have nothing to act on, and why."""

    keys: tuple[str, ...]
    reason: str


def refuse_unused(checked: Plan, config: Mapping[str, Any]) -> None:
    """Refuse a setting that would be ignored. A value that a packaged algorithm gives is not the user's."""
    if checked.run.model.dynamics and checked.agent_class in (OffPolicyAgent, OnPolicyAgent):
        raise UserError("model.dynamics: this algorithm learns no model. Remove it, or use algorithm=dyna.")
    for keys, reason in _switched_off(checked, flatten(config)):
        if changed := _changed(config["algorithm"], keys):
            raise UserError(f"{', '.join(changed)}: no effect, since {reason}, or remove this.")
    for keys, reason in _left_out_on_purpose(checked):
        if changed := _changed(config["algorithm"], keys):
            log.warning("%s: no effect, since %s.", ", ".join(changed), reason)


def refuse_unused_std(checked: Plan, spec: Spec) -> None:
    """Only the env can tell that `model/policy=auto` has no Gaussian."""
    policy = cast(functools.partial[Any], checked.run.model.policy)
    if policy.func is ActionKindPolicy and (spec.choices or spec.categories):
        for key, default in (("fixed_std", None), ("std", "learned")):
            if (value := policy.keywords.get(key, default)) != default:
                raise UserError(f"model.policy.{key}={value}: this env's actions are discrete. Remove it.")


def _switched_off(checked: Plan, flat: Mapping[str, Any]) -> Iterator[Idle]:
    for feature in ("prioritized", "hindsight"):
        if flat.get(f"algorithm.{feature}.enabled") is False:
            yield Idle((feature,), f"the feature is off. Add algorithm.{feature}.enabled=true")
    if not checked.run.init:
        yield Idle(("init_lr_fraction",), "this run starts afresh. Add init=RUN")
    if flat.get("env.real"):
        yield Idle(("episode_share",), "a device's episodes are never cut. Set env.max_episode_steps")
    if not flat.get("algorithm.guide"):
        yield Idle(("guide_steps",), "there is no guide. Set algorithm.guide")
    if flat.get("model.dynamics.elites") == 1:
        yield Idle(("rollout.max_disagreement",), "one network predicts. Use model/dynamics=ensemble")
    if checked.make_learner.func is DDPG and not flat.get("algorithm.target_noise"):
        yield Idle(("target_noise_clip",), "there is no noise to clip. Set algorithm.target_noise=0.2")
    if checked.make_learner.func is SAC:
        if flat.get("algorithm.tune_temperature") is False:
            keys = ("target_entropy", "entropy_per_action")
            yield Idle(keys, "the temperature is fixed. Set algorithm.tune_temperature=true")
        if flat.get("algorithm.target_entropy", "auto") != "auto":
            yield Idle(("entropy_per_action",), "the target is given. Set algorithm.target_entropy=auto")
        if flat.get("model.critic.quantiles") == 1:
            yield Idle(("quantile_threshold",), "the critic has no quantiles. Set model.critic.quantiles=16")
        if flat.get("model.critic.members") == 1:
            yield Idle(("pessimism",), "there is one Q network. Set model.critic.members=2")


def _left_out_on_purpose(checked: Plan) -> Iterator[Idle]:
    """These are not refused: a control takes the settings of the run that it is compared with."""
    agent = checked.make_agent
    if not issubclass(checked.agent_class, OffPolicyAgent):
        return
    if checked.run.data.updates:
        keys = ("warmup_steps", "update_every", "replay_capacity", "episode_share", "exploration")
        yield Idle(keys, "with steps=0 the env is not stepped")
    if agent.keywords.get("updates_per_step") == 0 and issubclass(checked.agent_class, DynaAgent):
        learners = schema(checked.make_learner.func)[0]
        yield Idle((*learners, "n_step", "rollout"), "with algorithm.updates_per_step=0 no learner trains")
    if agent.keywords.get("real_ratio") == 1:
        yield Idle(("fit", "rollout", "adaptive"), "with algorithm.real_ratio=1 no model is fitted")


def _changed(algorithm: Mapping[str, Any], keys: tuple[str, ...]) -> list[str]:
    """The user's own settings at or under these keys."""
    prefixes = tuple(f"{key}." for key in keys)
    return [
        f"algorithm.{key}={value}"
        for key, value in flatten(algorithm).items()
        if f"{key}.".startswith(prefixes) and value is not None and (key, value) not in _packaged()
    ]


@functools.cache
def _packaged() -> list[tuple[str, Any]]:
    """Each key under `algorithm`, with each value that a packaged file gives it."""
    found: list[tuple[str, Any]] = []
    for file in (PACKAGED / "algorithm").rglob("*.yaml"):
        content = yaml.safe_load(file.read_bytes())
        prefix = "exploration." if file.parent.name == "exploration" else ""
        found += flatten(content.get("algorithm", content), prefix).items()
    return found
