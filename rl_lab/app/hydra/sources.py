"""Hydra's access to a folder of YAML files, as people save them."""

import hashlib
import re
from pathlib import Path
from typing import Any, Self

import yaml

# Internal: a ConfigSource is public, but Hydra's own for files and the registry of them are not.
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rl_lab.app.hydra.limits import MAX_BYTES, refuse_oversized
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import RECORD_BESIDE, as_yaml, read_config

USERS, UNLISTED = "command-line", "results"
"""The providers of the user's folders, and of the experiments behind the results page."""
QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|(^|[ \t])#.*""")
FRAGMENTS = ("shared", "flaws", "settings", "results")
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
        names = [] if self.provider == UNLISTED else super().list(config_path, results_filter)
        folder = Path(self.path, config_path)
        return [
            name
            for name in names
            if (folder / f"{name}.yaml").is_file()
            or ((folder / name).is_dir() and name not in FRAGMENTS and not name.startswith("."))
        ]


def _read(file: Path) -> tuple[Any, dict[str, str | None]]:
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"{file} is larger than the {MAX_BYTES:,} bytes that a config file may have.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        _refuse_no_break_spaces(text, file)
        refuse_oversized(text, file)
        if (record := RECORD_BESIDE.get(file.name)) and file.with_name(record).exists():
            text = as_yaml(read_config(file.parent, name=file.name))  # Perhaps of an earlier release.
        content = OmegaConf.to_container(OmegaConf.create(text))
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OmegaConfBaseException as error:
        raise UserError(f"{file}, {error.full_key}: {str(error).splitlines()[0]}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{file}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{file}: not valid YAML: {str(error).splitlines()[0]}.") from None
    digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
    # Hydra itself would miss a package line that follows another comment or `---`.
    package = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
    return content, {"package": package[1] if package else None, "digest": digest}


def _refuse_no_break_spaces(text: str, file: Path) -> None:
    """YAML takes them for letters, so an indent pasted from a web page would become part of a key."""
    for number, line in enumerate(text.split("\n"), 1):
        if "\xa0" in QUOTED_OR_COMMENT.sub("", line):
            raise UserError(f"{file}, line {number} has no-break spaces. Replace them with plain ones.")
