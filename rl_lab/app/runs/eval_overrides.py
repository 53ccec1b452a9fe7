"""A trained run's config under overrides, for trying its policy in other conditions."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer, Override, escape
from rl_lab.app.hydra.errors import explained
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import plan_env
from rl_lab.core.errors import UserError, suggest
from rl_lab.core.meaning import WHAT_ROWS_MEAN, compare, summarise
from rl_lab.envs.build import build_eval_env
from rl_lab.envs.codec import Codec
from rl_lab.envs.extras import RobotExtras, require
from rl_lab.results.tables import as_text

log = logging.getLogger(__name__)

OTHER_KEYS = ("seed", "eval.episodes")
MAX_VARIANTS = 1000
_ABSENT = object()


class Variant(NamedTuple):
    overrides: dict[str, Any]
    config: dict[str, Any]


def variants(
    config: dict[str, Any],
    origin: Origin,
    arguments: Sequence[str],
    config_dirs: Sequence[Path] | None = None,
) -> list[Variant]:
    """One for each combination of the listed values, in Hydra's own grammar.

    Given `config_dirs`, even none, `env=NAME` may take the place of the run's whole env.
    """
    own_folders = [folder for folder in origin.config_folders() if folder.is_dir()]
    composer = Composer([*reversed(config_dirs or ()), *own_folders])
    if config_dirs is not None and any(each.key_or_group == "env" for each in composer.parse(arguments)):
        return [_in_other_env(composer, config, lines) for lines in composer.grid(arguments, MAX_VARIANTS)]
    for override in composer.parse(arguments):
        _refuse_fixed(override)
        if override.key_or_group in ("env.urdf", "env.mjcf") and "robot" in config["env"]:
            with origin.restored():
                config = _with_trained_action_map(config)
    return [
        _variant(composer, config, composer.parse(lines)) for lines in composer.grid(arguments, MAX_VARIANTS)
    ]


def _in_other_env(composer: Composer, config: dict[str, Any], lines: list[str]) -> Variant:
    """The env is composed as for a new run, and takes nothing from the stored one."""
    overrides = composer.parse(lines)
    for override in overrides:
        if override.key_or_group != "env":
            _refuse_fixed(override)
    of_env = [str(each.input_line) for each in overrides if each.key_or_group not in OTHER_KEYS]
    env = composer.resolve(composer.compose([*of_env, "preset=none"]))["env"]
    others = _variant(composer, config, [each for each in overrides if each.key_or_group in OTHER_KEYS])
    return Variant(_values(overrides), others.config | {"env": env})


def _values(overrides: list[Override]) -> dict[str, Any]:
    return {o.get_key_element().lstrip("+~"): None if o.is_delete() else o.value() for o in overrides}


def _with_trained_action_map(config: dict[str, Any]) -> dict[str, Any]:
    """Another file may give other guesses, where a deployed policy would keep those that it trained with."""
    settings, factory = plan_env(config["env"])
    with contextlib.closing(build_eval_env(factory, settings)) as env:
        robot = require(env.vector, RobotExtras).robot
    trained = {
        "joints": robot.joint_names,
        "pose": dict(zip(robot.description.joint_index, robot.pose.tolist(), strict=True)),
        "travel": robot.travel.tolist(),
    }
    node = config["env"]["robot"]
    guessed = {key: value for key, value in trained.items() if key in node and node[key] is None}
    return config | {"env": config["env"] | {"robot": node | guessed}}


def _refuse_fixed(override: Override) -> None:
    key, line = override.key_or_group, str(override.input_line)
    if not key.startswith(("env.", "env/")) and key not in OTHER_KEYS:
        raise UserError(f"{line}: the policy is fixed. Override env.KEY, env/GROUP, eval.episodes or seed.")
    if override.is_interval_sweep():
        raise UserError(f"{line}: list the values, as in {key}=0,0.5,1 or {key}='range(0,1,0.1)'.")


def _variant(composer: Composer, config: dict[str, Any], overrides: list[Override]) -> Variant:
    tree = OmegaConf.create(escape({key: config[key] for key in ("env", "eval", "seed")}))
    if str(config["env"].get("_target_")).startswith("rl_lab."):
        # Only training follows the curriculum, and it may name what an override removes.
        tree.env.pop("curriculum", None)
    with explained(composer.config_loader):
        # Groups first, as in Hydra, so that a value can adjust what a group brings.
        for override in sorted(overrides, key=lambda override: "/" not in override.key_or_group):
            if "/" in override.key_or_group:
                _pick(composer, tree, override)
            else:
                _set(tree, override)
        changed: Any = OmegaConf.to_container(tree, resolve=True)
    values = _values(overrides)
    for file in ("urdf", "mjcf"):
        if isinstance(
            values.get(f"env.{file}"), str
        ):  # The env is built in the folder that the run began in.
            changed["env"][file] = str(Path(changed["env"][file]).expanduser().absolute())
    return Variant(values, config | changed)


def _set(tree: DictConfig, override: Override) -> None:
    """The schemas check a new last name. A new name before it would only show as a missing `_target_`."""
    key = override.key_or_group
    names = key.split(".")
    adds = override.is_add() or override.is_force_add()
    for depth in range(2, len(names)):
        parent = ".".join(names[:depth])
        if not adds and OmegaConf.select(tree, parent, default=_ABSENT) is _ABSENT:
            beside = OmegaConf.select(tree, parent.rpartition(".")[0])
            hint = suggest(names[depth - 1], map(str, beside if OmegaConf.is_dict(beside) else ()))
            raise UserError(
                f"{override.input_line}: this run has no {parent}. {hint} To add it, write +{key}."
            )
    try:
        OmegaConf.update(tree, key, None if override.is_delete() else override.value())
    except (TypeError, ValueError) as error:
        raise UserError(f"{override.input_line}: {str(error).splitlines()[0]}.") from None


def _pick(composer: Composer, tree: DictConfig, override: Override) -> None:
    """An option replaces its node, or with "+" joins it. An action mode is only a part of its node."""
    group, key = override.get_key_element().lstrip("+~"), override.key_or_group.replace("/", ".")
    key = override.package or key
    known = [f"env/{name}" for name in composer.config_loader.list_groups("env")]
    if override.key_or_group not in known:
        raise UserError(f"{override.key_or_group}: no such group. {suggest(override.key_or_group, known)}")
    picked = None
    if not override.is_delete() and override.value():
        line = f"+{group}={override.get_value_element_as_str()}"
        picked = OmegaConf.select(composer.compose_group([line]), key)
    OmegaConf.update(tree, key, picked or {}, merge=override.is_add() or key == "env.action")


def require_same_layout(trained: Codec, offered: Codec, overrides: dict[str, Any]) -> None:
    """Refuse an env whose observations or actions would mean something else to the policy."""
    layouts = (trained.observations, offered.observations)
    hidden = {part.name for layout in layouts for part in layout.parts if part.privileged}
    names = sorted({each.name for each in compare(trained.meaning, offered.meaning, ["layout"])} - hidden)
    if "observation" in names:  # In a flat one, only the channels' names tell the sensors apart.
        ours, theirs = ({c.name for c in layout.channels[: layout.policy_size]} for layout in layouts)
        sensors = {name.removeprefix("observation.").partition(".")[0] for name in ours ^ theirs}
        if named := {sensor for sensor in sensors if not sensor.isdigit()}:
            names = sorted(named | set(names) - {"observation"})
    cause = " ".join(f"{key}={as_text(value)}" for key, value in overrides.items()) or "The env has changed"
    if names:
        raise UserError(
            f"{cause}: the layout is no longer the one that the policy was trained on. It differs in: "
            f"{', '.join(names)}.\nNoise, latency, physics and randomisers may change; "
            "other sensors, channels or history need a new run."
        )
    differences = compare(trained.meaning, offered.meaning, WHAT_ROWS_MEAN)
    of_kind = [each for each in differences if isinstance(each.there, str) or isinstance(each.here, str)]
    if not of_kind and trained.meaning.actions not in (None, offered.meaning.actions):
        raise UserError(f"{cause}: its actions come in another order than in training. That needs a new run.")
    # Trying a policy at another rate or scale is what overrides are for.
    refused = of_kind if any(key.startswith("env") for key in overrides) else differences
    if refused:
        raise UserError(
            f"{cause}: readings or actions would mean something else than in training: {summarise(refused)}. "
            "That needs a new run."
        )
    if differences:
        log.warning("%s: this is not what the policy was trained with: %s.", cause, summarise(differences))
