"""The files and other runs that a config names, and the copies of them in a run's `kept` folder."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rl_lab.app.hydra.composer import LEARNED_ENV
from rl_lab.core.errors import UserError
from rl_lab.runtime.digests import file_digest, files_in, folder_digest
from rl_lab.runtime.folder import KEPT, WHOLE_STATES, read_origin
from rl_lab.runtime.upgrade import FORMAT, readable_urdf

OTHER_RUNS = ("teacher", "init", "model")
Key = tuple[str, ...]


@dataclass(frozen=True)
class Asset:
    """A folder with one input, whole. Equal digests mean the same input.

    name: Its folder under `kept`.
    key: Where the config names it.
    digest: Empty if an earlier release recorded none.
    original: The user's own file, if it was read just now. Checks use that, so that an error names it.
    first_format: That of the run which first kept it.
    """

    name: str
    key: Key
    folder: Path
    digest: str
    original: Path | None = None
    first_format: int = FORMAT

    @property
    def dotted_key(self) -> str:
        return ".".join(self.key)

    def path(self) -> Path:
        """What the config's key is set to."""
        if self.original:
            return self.original
        files = sorted(file for file in self.folder.glob("[!.]*") if file.is_file())
        if self.name in OTHER_RUNS or not files:
            return self.folder
        if self.key[-1] != "urdf":
            return files[0]
        return readable_urdf(files[0], self.first_format)

    def require_unchanged(self) -> None:
        if self.digest and (now := digest_of(self.name, self.folder)) != self.digest:
            raise UserError(
                f"{self.folder} should hold the {self.dotted_key} that this run began with, and is "
                f"{'changed' if now else 'gone'}. Restore it, or train in a new folder."
            )


def inputs_of(config: Mapping[str, Any]) -> dict[str, Key]:
    """The key of each input, by its name."""
    keys: dict[str, Key] = {"log": ("data", "path"), "teacher": ("teacher",), "init": ("init",)}
    target = value_at(config, ("env", "_target_"))
    if target == LEARNED_ENV:
        keys["model"] = ("env", "run")
    elif str(target).startswith("rl_lab."):  # Another env may look for more files beside its URDF.
        keys["robot"] = ("env", "mjcf" if value_at(config, ("env", "mjcf")) else "urdf")
        objects = value_at(config, ("env", "objects"))
        for name in objects if isinstance(objects, Mapping) else ():
            folder = quote(str(name), safe="").replace(".", "%2E")
            keys[f"objects/{folder}"] = ("env", "objects", name, "urdf")
    return {name: key for name, key in keys.items() if isinstance(value_at(config, key), str)}


def kept_assets(run: Path, config: Mapping[str, Any]) -> dict[str, Asset]:
    """Earlier releases kept fewer inputs than `config` names."""
    origin, kept = read_origin(run), run.absolute() / KEPT
    digests, first_format = origin.get("kept", {}), origin.get("first_format", FORMAT)
    return {
        name: Asset(name, key, kept / name, digests.get(name, ""), first_format=first_format)
        for name, key in inputs_of(config).items()
        if name in digests or (kept / name).is_dir()
    }


def digest_of(name: str, folder: Path) -> str:
    """Empty if it holds nothing. Hidden files are those that a file manager leaves."""
    if name in OTHER_RUNS:
        return file_digest(file) if (file := folder / WHOLE_STATES[0]).is_file() else ""
    files = [file for file in files_in(folder) if not file.name.startswith(".")]
    if name == "log" and len(files) == 1:
        return file_digest(folder / files[0])
    return folder_digest(folder, files) if files else ""


def with_assets(config: Mapping[str, Any], assets: Iterable[Asset]) -> dict[str, Any]:
    changed = copy.deepcopy(dict(config))
    for asset in assets:
        value_at(changed, asset.key[:-1])[asset.key[-1]] = str(asset.path())
    return changed


def value_at(config: Mapping[str, Any], key: Key) -> Any:
    node: Any = config
    for name in key:
        node = node.get(name) if isinstance(node, Mapping) else None
    return node
