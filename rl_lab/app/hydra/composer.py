"""From overrides to configs, with Hydra."""

import contextlib
import itertools
import logging
import math
import re
import secrets
import shutil
import textwrap
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic
from hydra import version

# Internal: hydra.compose keeps one global search path, and offers no --help, --cfg or grid of overrides.
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf

from rl_lab.app.hydra import resolvers
from rl_lab.app.hydra.errors import explained
from rl_lab.app.hydra.loader import LEARNER, Loader
from rl_lab.app.hydra.sources import FRAGMENTS, UNLISTED, USERS, FolderSource
from rl_lab.app.hydra.variables import REFERENCE, hide, recording
from rl_lab.app.naming import slug
from rl_lab.core.errors import UserError, suggest
from rl_lab.core.settings import flatten

log = logging.getLogger(__name__)

INTEGER = pydantic.TypeAdapter(int)
PACKAGED = Path(str(resources.files("rl_lab.conf")))
LEARNED_ENV = "rl_lab.app.runs.load.learned_env"


class Composer(Hydra):
    """Hydra over the user's folders, then the packaged configs, then its own. The first file found wins."""

    def __init__(self, config_dirs: Sequence[Path] = (), config_name: str | None = None) -> None:
        self.config_dirs = [folder.expanduser().resolve() for folder in config_dirs]
        self.config_name = config_name or "config"
        version.setbase("1.3")
        search_path = create_config_search_path(None)
        SourcesRegistry.instance().register(FolderSource)
        search_path.prepend(UNLISTED, f"{FolderSource.scheme()}://{PACKAGED / UNLISTED}")
        search_path.prepend("main", f"{FolderSource.scheme()}://{PACKAGED}")
        for folder in reversed(self.config_dirs):
            if not folder.is_dir():
                raise UserError(f"--config-dir {folder}: there is no such folder.")
            search_path.prepend(USERS, f"{FolderSource.scheme()}://{folder}")
        self.loader = Loader(search_path)
        super().__init__("rl-lab", self.loader)
        self.stored_variables: dict[str, str] = {}
        """Those of a run that is composed again. They win over the system's."""
        OmegaConf.register_new_resolver("rl_lab.unique", _unique, use_cache=True, replace=True)
        resolvers.register()

    def announce_replacements(self) -> None:
        names = [file.relative_to(PACKAGED).as_posix() for file in PACKAGED.rglob("*.yaml")]
        for folder in self.config_dirs:
            for name in names:
                own = folder / name.removeprefix(f"{UNLISTED}/")
                if folder != PACKAGED and own.is_file():
                    log.info("%s replaces the packaged file of that name.", own)

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        for line in overrides:
            self._refuse_dotted_group(line)
            _refuse_key_under_learner(line.lstrip("+~").partition("=")[0])
        with explained(self.config_loader):
            return OverridesParser.create(self.config_loader).parse_overrides(list(overrides))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        for override in self.parse(overrides):
            self._refuse_false_option(override)
        with explained(self.config_loader):
            composed = self.compose_config(self.config_name, list(overrides), RunMode.RUN)
        self._refuse_false_choices(composed.hydra.runtime.choices)
        return composed

    def compose_first(self, overrides: Sequence[str]) -> DictConfig:
        """With the first value of each swept key. Hydra takes the defaults, which may lack other keys."""
        first = []
        for override in self.parse(overrides):
            if not override.is_sweep_override():
                first.append(str(override.input_line))
            elif override.is_hydra_override():
                raise UserError(
                    f"{override.input_line}: Hydra's own settings cannot be swept. Give one value."
                )
            elif override.is_discrete_sweep() and (value := next(override.sweep_string_iterator(), None)):
                first.append(f"{override.get_key_element()}={value}")
        return self.compose(first)

    def compose_group(self, overrides: Sequence[str]) -> DictConfig:
        """Only what the overrides add, as in `+env=a1`, with no primary config."""
        with explained(self.config_loader):
            return self.compose_config(None, list(overrides), RunMode.RUN)

    def grid(self, overrides: Sequence[str], limit: int) -> list[list[str]]:
        """Every combination of the swept values, of which there may be from 1 to `limit`."""
        parsed, sizes = self.parse(overrides), {}
        for override in parsed:
            if override.is_interval_sweep():
                raise UserError(f"{override.input_line}: an interval needs a search. Add search=ALGORITHM.")
            values = override.sweep_iterator() if override.is_sweep_override() else [None]
            sizes[override.get_key_element()] = len(list(itertools.islice(values, limit + 1)))
        if not 1 <= math.prod(sizes.values()) <= limit:
            swept = ", ".join(key for key, size in sizes.items() if size != 1)
            raise UserError(f"There may be from 1 to {limit:,} combinations. Change the values of {swept}.")
        return BasicSweeper.split_arguments(parsed, None)[0]

    def swept_options(self, overrides: Sequence[str], limit: int) -> list[list[str]]:
        """Every combination of the options of swept groups, leaving swept values aside."""
        swept = [override for override in self.parse(overrides) if override.is_sweep_override()]
        groups = [str(o.input_line) for o in swept if self.loader.repository.group_exists(o.key_or_group)]
        return self.grid(groups, limit) if groups else [[]]

    def apply(self, overrides: Sequence[str], composed: DictConfig) -> None:
        """Set values, not groups, in a config that is composed already."""
        with explained(self.config_loader):
            Loader._apply_overrides_to_config(self.parse(overrides), composed)

    def reseed(self, composed: DictConfig, overrides: Sequence[str]) -> None:
        """Make it the config of `overrides`, which differ only in `seed=`. Composing is slower."""
        self.apply([line for line in overrides if line.startswith("seed=")], composed)
        self.loader.record_overrides(composed, list(overrides))

    def resolve(self, composed: DictConfig) -> dict[str, Any]:
        """The job's config as plain values, as config.yaml holds it."""
        raw: Any = OmegaConf.to_container(OmegaConf.masked_copy(composed, _job_keys(composed)))
        for key, value in flatten(raw).items():
            if value == MISSING:
                raise UserError(f"{key}: this key is required. Add {key}=VALUE.")
            _refuse_key_under_learner(key)
        if isinstance(raw.get("experiment"), dict):
            raise UserError("An experiment's file must start with the line `# @package _global_`.")
        config = {key: self.select(composed, key) for key in raw}
        for key in config.keys() & {"steps", "seed"}:  # Read from the file by those who check no schema.
            config[key] = whole_number(config[key])
        _make_paths_absolute(config)
        return config

    def resolve_for_storing(self, composed: DictConfig) -> tuple[dict[str, Any], dict[str, str]]:
        """The job's config with `${oc.env:NAME}` in place of each variable's value, and those values."""
        config, values = self.resolve(composed), dict[str, str]()
        with self._resolving(composed) as read:
            hidden = hide(config, composed, read, values)
        # Those who read a run's folder count on these two numbers, which its curves show anyway.
        hidden |= {key: config[key] for key in ("seed", "steps") if key in config}
        named = set(REFERENCE.findall(str(hidden)))
        return hidden, {name: value for name, value in values.items() if name in named}

    def select(self, composed: DictConfig, key: str) -> Any:
        """The plain value at `key`, with interpolations resolved."""
        with self._resolving(composed):
            value = OmegaConf.select(composed, key, throw_on_missing=True)
            if OmegaConf.is_config(value):
                return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            return value

    @contextlib.contextmanager
    def _resolving(self, composed: DictConfig) -> Iterator[dict[str, str]]:
        """Gives the variables that are read meanwhile."""
        holder: Any = HydraConfig.instance()
        callers, holder.cfg = holder.cfg, composed  # What ${hydra:...} reads.
        try:
            with explained(self.config_loader), recording(self.stored_variables) as read:
                yield read
        finally:
            holder.cfg = callers

    def format_config_groups(self, predicate: Callable[[str], bool], compact: bool = True) -> str:
        """For --help, wrapped to the terminal."""
        width = min(shutil.get_terminal_size().columns, 120)
        lines = super().format_config_groups(predicate, compact).splitlines()
        return "\n".join(textwrap.fill(line, width, subsequent_indent="    ") for line in lines)

    def list_all_config_groups(self, parent: str = "") -> Sequence[str]:
        return [group for group in super().list_all_config_groups(parent) if not group.startswith("preset/")]

    def _refuse_dotted_group(self, line: str) -> None:
        """`env.engine=mujoco` would put text in place of the group's whole node."""
        if typed := re.match(r"\+*(\w+(?:\.\w+)+)=(\[?(\w+).*)", line):
            group = typed[1].replace(".", "/")
            if self.loader.repository.config_exists(f"{group}/{typed[3]}"):
                raise UserError(f"{line}: a group's option is chosen with a slash: {group}={typed[2]}")

    def _refuse_false_option(self, override: Override) -> None:
        """Hydra's own message for `env=5` names neither the group nor the value."""
        group = override.key_or_group
        if isinstance(override.value(), int | float) and self.loader.repository.group_exists(group):
            options = self.config_loader.get_group_options(group) or self.config_loader.list_groups(group)
            raise UserError(f"{override.input_line}: {group} is a group, of {', '.join(options)}.")

    def _refuse_false_choices(self, choices: DictConfig) -> None:
        """Hydra passes over a preset that is not there, since an algorithm need not have one."""
        presets = self.config_loader.get_group_options("preset")
        for group, option in choices.items():
            misspelt = group == "preset" and option not in (None, choices.get("algorithm"), *presets)
            if misspelt or ("/" in str(option) and str(option).partition("/")[0] in FRAGMENTS):
                options = self.config_loader.get_group_options(str(group))
                raise UserError(f"{group!s}={option}: no such option. {suggest(option, options)}")


def sweeper_params(composed: DictConfig) -> list[str]:
    """As overrides, which are stored. So a variable is left for each job to read."""
    params = composed.hydra.sweeper.params
    given: Any = OmegaConf.to_container(params) if params else {}
    return [f"{key}={value if 'oc.env:' in str(value) else params[key]}" for key, value in given.items()]


def whole_number(value: Any) -> Any:
    """1e6 or '20' as an int; anything else as it is."""
    with contextlib.suppress(pydantic.ValidationError):
        return value if isinstance(value, bool) else INTEGER.validate_python(value)
    return value


def escape(value: Any, keep_variables: bool = False) -> Any:
    """Plain values in a form that OmegaConf takes as they are, not as interpolations."""
    if isinstance(value, dict):
        return {name: escape(item, keep_variables) for name, item in value.items()}
    if isinstance(value, list):
        return [escape(item, keep_variables) for item in value]
    opening = r"(\\*)\$\{(?!oc\.env:|oc\.decode:)" if keep_variables else r"(\\*)\$\{"
    return re.sub(opening, r"\1\1\\${", value) if isinstance(value, str) else value


def _refuse_key_under_learner(key: str) -> None:
    if key.startswith(f"{LEARNER}.") and key != f"{LEARNER}.agent":
        name = key.removeprefix(f"{LEARNER}.")
        raise UserError(f"{key}: a learner's keys are directly under algorithm. Write algorithm.{name}.")


def _make_paths_absolute(config: dict[str, Any]) -> None:
    """A run may be resumed from another folder."""
    flat = flatten(config)
    keys = ["init", "teacher", "data.path"]
    if flat.get("env._target_") == LEARNED_ENV:
        keys.append("env.run")
    for key in ("env.urdf", "env.mjcf"):
        if isinstance(file := flat.get(key), str) and Path(file).expanduser().exists():
            keys.append(key)
    for key in keys:
        if isinstance(flat.get(key), str):
            parent, _, name = key.rpartition(".")
            node = config[parent] if parent else config
            node[name] = str(Path(flat[key]).expanduser().absolute())


def _job_keys(composed: DictConfig) -> list[str]:
    return [str(key) for key in composed if key != "hydra"]


def _unique(label: object) -> str:
    return f"{slug(label or 'sweep')}-{secrets.token_hex(3)}"
