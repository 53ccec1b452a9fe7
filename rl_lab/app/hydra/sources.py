"""Hydra's access to a folder of YAML files, as people save them."""

import dataclasses
import re
from pathlib import Path
from typing import Any, Self

import yaml

# Internal: Hydra has no public hook between reading a file and merging it.
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import IConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.default_element import ResultDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import CONFIG, ORIGIN, as_yaml, read_config
from rl_lab.runtime.upgrade.configs import current_spelling, with_flat_learner

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 250_000, 20_000, 32
QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|(^|[ \t])#.*""")
FRAGMENTS = ("shared", "flaws", "settings")
"""Folders of pieces that other files include. They are not offered as options."""


class FolderSource(FileConfigSource):
    """Reads each file once, so that editing it does not change the jobs of a sweep that has begun."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self._read: dict[Path, tuple[Any, dict[str, str | None]]] = {}

    def __deepcopy__(self, _: Any) -> Self:  # Hydra copies its sources for each composition.
        return self

    @staticmethod
    def scheme() -> str:
        return "folder"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self.path, self._normalize_file_name(config_path))
        if file not in self._read:
            self._read[file] = _read(file)
        content, header = self._read[file]
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(content), dict(header))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        names = super().list(config_path, results_filter)
        folder = Path(self.path, config_path)
        return [
            name
            for name in names
            if (folder / f"{name}.yaml").is_file()
            or ((folder / name).is_dir() and name not in FRAGMENTS and not name.startswith("."))
        ]


class Loader(ConfigLoaderImpl):
    """Lays `GROUP/settings/NAME.yaml` over a plugin's own config, which no file of its name may extend."""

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
        """`+KEY` also sets a key that is there, so that scripts outlive a release that lists the key."""
        typed = {self._forced(line): line for line in map(current_spelling, overrides)}
        forced = [self._forced(current_spelling(line)) for line in overrides]
        composed = super().load_configuration(config_name, forced, *args, **kwargs)
        self.record_overrides(composed, [typed[line] for line in composed.hydra.overrides.task])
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

    def _load_single_config(self, default: ResultDefault, repo: IConfigRepository) -> ConfigResult:
        loaded = super()._load_single_config(default, repo)
        group, _, option = str(default.config_path).rpartition("/")
        if group.startswith("hydra/") and (settings := repo.load_config(f"{group}/settings/{option}")):
            OmegaConf.select(loaded.config, str(default.package)).merge_with(settings.config)
        if isinstance(loaded.config, DictConfig) and "algorithm" in loaded.config:
            # File by file, so that the last one to set a key wins, however it spells it.
            content: Any = OmegaConf.to_container(loaded.config)
            if (flat := with_flat_learner(content)) is not content:
                loaded = dataclasses.replace(loaded, config=OmegaConf.create(flat))
        return loaded


def _read(file: Path) -> tuple[Any, dict[str, str | None]]:
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"{file} is larger than the {MAX_BYTES:,} bytes that a config file may have.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        _refuse_no_break_spaces(text, file)
        _refuse_oversized(text, file)
        if file.name == CONFIG and file.with_name(ORIGIN).exists():  # A run's, perhaps of an earlier release.
            text = as_yaml(read_config(file.parent))
        content = OmegaConf.to_container(OmegaConf.create(current_spelling(text)))
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OmegaConfBaseException as error:
        raise UserError(f"{file}, {error.full_key}: {str(error).splitlines()[0]}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{file}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{file}: not valid YAML: {str(error).splitlines()[0]}.") from None
    # Hydra itself would miss a package line that follows another comment or `---`.
    package = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
    return content, {"package": package[1] if package else None}


def _refuse_no_break_spaces(text: str, file: Path) -> None:
    """YAML takes them for letters, so an indent pasted from a web page would become part of a key."""
    for number, line in enumerate(text.split("\n"), 1):
        if "\xa0" in QUOTED_OR_COMMENT.sub("", line):
            raise UserError(f"{file}, line {number} has no-break spaces. Replace them with plain ones.")


def _refuse_oversized(text: str, file: Path) -> None:
    """Counts what the aliases would expand to, without expanding them."""
    total = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text):
        if not opened and isinstance(event, yaml.NodeEvent) and not isinstance(event, yaml.MappingStartEvent):
            if isinstance(event, yaml.ScalarEvent) and not event.value:
                continue
            raise UserError(f"{file} should hold lines of `key: value`, with a space after each colon.")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise UserError(f"{file} is nested more than {MAX_DEPTH} deep.")
        if total > MAX_VALUES:
            raise UserError(f"{file} has more than {MAX_VALUES:,} keys and values, counting its aliases.")
