"""Hydra's config loader, with what we add between reading a file and merging it."""

import dataclasses
import re
from typing import Any

# Internal: Hydra has no public hook between reading a file and merging it.
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import IConfigRepository
from hydra.core.default_element import ResultDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.plugins.config_source import ConfigResult
from omegaconf import Container, DictConfig, OmegaConf

from rl_lab.app.hydra.limits import refuse_runaway_interpolation
from rl_lab.app.hydra.sources import USERS
from rl_lab.core.settings import flatten

LEARNER = "algorithm.learner"
"""Where Hydra puts the option of the group `algorithm/learner`."""
_OFF_POLICY_AGENT = "rl_lab.agents.off_policy.OffPolicyAgent"


class Loader(ConfigLoaderImpl):
    users_files: dict[str, str]
    """A digest of each of the user's own files in the config that was composed last."""
    users_keys: set[str]
    """The dotted keys that those files set."""
    _overrides: list[str]

    def get_group_options(
        self,
        group_name: str,
        results_filter: ObjectType | None = ObjectType.CONFIG,
        config_name: str | None = None,
        overrides: list[str] | None = None,
    ) -> list[str]:
        if overrides:
            return super().get_group_options(group_name, results_filter, config_name, overrides)
        # Hydra would copy every source first, which over all groups makes --help take seconds.
        return self.repository.get_group_options(group_name, results_filter)

    def load_configuration(
        self, config_name: str | None, overrides: list[str], *args: Any, **kwargs: Any
    ) -> DictConfig:
        """`+KEY` also sets a key that is there, so that one command suits every recipe."""
        forced = [self._forced(line) for line in overrides]
        self.users_files, self.users_keys, self._overrides = {}, set(), overrides
        composed = super().load_configuration(config_name, forced, *args, **kwargs)
        self.record_overrides(composed, overrides)
        content: Any = OmegaConf.to_container(composed)
        refuse_runaway_interpolation(content)
        return composed

    def record_overrides(self, composed: DictConfig, lines: list[str]) -> None:
        own = [
            override
            for override in OverridesParser.create().parse_overrides(lines)
            if not override.is_hydra_override()
        ]
        composed.hydra.overrides.task = [override.input_line for override in own]
        style = composed.hydra.job.config.override_dirname
        composed.hydra.job.override_dirname = get_overrides_dirname(
            own, style.exclude_keys, style.item_sep, style.kv_sep
        )

    def _forced(self, line: str) -> str:
        added = re.match(r"\+(\w[\w.]*)=", line)
        return f"+{line}" if added and not self.repository.group_exists(added[1]) else line

    def _compose_config_from_defaults_list(
        self, defaults: list[ResultDefault], repo: IConfigRepository
    ) -> DictConfig:
        """A robot's per-joint setting is a list or a mapping, and either replaces the other."""
        compose = super()._compose_config_from_defaults_list
        up_to_env = next((n + 1 for n, each in enumerate(defaults) if each.package == "env"), len(defaults))
        composed = compose(defaults[:up_to_env], repo)
        for default in defaults[up_to_env:]:
            part = compose([default], repo)
            _clear_other_forms(composed, OmegaConf.to_container(part))
            composed.merge_with(part)
        for line in self._overrides:
            if typed := re.match(r"\+*(env\.robot\.[\w.]+)=([\[{])", line):
                _clear_other_form(composed, typed[1], is_list=typed[2] == "[")
        return composed

    def _load_single_config(self, default: ResultDefault, repo: IConfigRepository) -> ConfigResult:
        path = str(default.config_path)
        if path.startswith("hydra/sweeper/") and (own := repo.load_config(path)):
            # Hydra would check our file against the config of the same name in its own Optuna plug-in.
            loaded = self._embed_result_config(own, default.package)
        else:
            loaded = super()._load_single_config(default, repo)
        if loaded.provider == USERS:
            self.users_files[str(default.config_path)] = str(loaded.header["digest"])
            settings: Any = OmegaConf.to_container(loaded.config)
            self.users_keys |= flatten(settings).keys() if isinstance(settings, dict) else set()
        # A plugin's own config cannot be extended by a file of its name.
        group, _, option = str(default.config_path).rpartition("/")
        if group.startswith("hydra/") and (settings := repo.load_config(f"{group}/settings/{option}")):
            OmegaConf.select(loaded.config, str(default.package)).merge_with(settings.config)
        if f"{default.package}.".startswith(f"{LEARNER}."):
            loaded = dataclasses.replace(loaded, config=_under_algorithm(loaded.config))
        return loaded


def _clear_other_forms(composed: DictConfig, later: Any, key: str = "") -> None:
    if key.startswith("env.robot.") and isinstance(later, list | dict):
        _clear_other_form(composed, key, isinstance(later, list))
    if isinstance(later, dict) and key in ("", "env", "env.robot", "env.robot.motor"):
        for name, value in later.items():
            _clear_other_forms(composed, value, f"{key}.{name}".removeprefix("."))


def _clear_other_form(composed: DictConfig, key: str, is_list: bool) -> None:
    """OmegaConf refuses to merge a list with a mapping."""
    earlier = OmegaConf.select(composed, key, throw_on_resolution_failure=False)
    if OmegaConf.is_config(earlier) and OmegaConf.is_list(earlier) != is_list:
        OmegaConf.update(composed, key, None)


def _under_algorithm(config: Container) -> DictConfig:
    """A learner's file gives its keys to `algorithm`, where an algorithm with no model has them too."""
    content: Any = OmegaConf.to_container(config)
    algorithm = content["algorithm"]["learner"]
    if (agent := algorithm.pop("agent", _OFF_POLICY_AGENT)) != _OFF_POLICY_AGENT:
        algorithm["learner"] = {"agent": agent}  # For the schema, which checks that it can be wrapped.
    return OmegaConf.create({"algorithm": algorithm})
