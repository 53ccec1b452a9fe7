"""A job that is composed but not yet written, and its way into a folder."""

import copy
import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.variables import REFERENCE, reveal
from rl_lab.app.runs.assets.inputs import Asset, inputs_of, kept_assets, value_at, with_assets
from rl_lab.app.runs.assets.store import AssetStore
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.rerun import kept_by, rerun_of, use_same_code
from rl_lab.app.runs.stored import runnable_config
from rl_lab.app.runs.transfer.student import as_student
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import (
    CONFIG,
    KEPT,
    ORIGIN,
    PRIVATE,
    SWEEP,
    TRAINING_FILES,
    VIDEOS,
    claimed,
    read_config,
    read_record,
    write_config,
    write_record,
)

log = logging.getLogger(__name__)

SHOWN_DIFFERENCES = 10
_ABSENT: Any = object()
_ASK_FOR_EVALUATION = ("eval.episodes", "eval.every")
"""A device is evaluated only if the user sets one of these."""


@dataclass(frozen=True)
class Job:
    """One run, before or after it has a folder.

    config: As it is stored, with the user's paths, and variables by name.
    assets: The inputs that it keeps, or will.
    own_keys: Those that the user's own YAML files set.
    """

    folder: Path
    config: dict[str, Any]
    origin: Origin
    assets: dict[str, Asset]
    own_keys: frozenset[str] = frozenset()

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig, folder_key: str, store: AssetStore) -> Self:
        config, values = composer.resolve_for_storing(composed)
        if REFERENCE.search(str(config.get("name"))):  # A folder is named after it, and reports show that.
            composed = copy.deepcopy(composed)
            composed.name = REFERENCE.sub(r"\1", config["name"])
        folder = Path(composer.select(composed, folder_key)).expanduser().resolve()
        origin, rerun = Origin.of(composer, composed, values), rerun_of(composer)
        assets = {}
        if rerun:
            origin = origin.repeating(rerun)
            if code := use_same_code(rerun, origin):
                assets[code.name] = code
        for name, key in inputs_of(config).items():
            asset = kept_by(rerun, name, key, config) if rerun else None
            if not asset:
                asset = store.read(name, key, Path(reveal(value_at(config, key), values)))
            if asset:
                assets[name] = asset
        config = as_student(config, origin, assets.get("teacher"))
        own_keys = frozenset(composer.loader.users_keys)
        if is_real(config) and not any(key in own_keys or origin.sets(key) for key in _ASK_FOR_EVALUATION):
            config = config | {"eval": config.get("eval", {}) | {"episodes": 0}}
        return cls(folder, config, origin, assets, own_keys)

    @classmethod
    def stored(cls, run: Path) -> Self:
        runnable_config(run, quiet=True)  # Refuses one that cannot be used.
        config = read_config(run)
        return cls(run, config, Origin.read(run), kept_assets(run, config))

    def buildable_config(self) -> dict[str, Any]:
        named = (asset for asset in self.assets.values() if asset.key)
        return reveal(with_assets(self.config, named), self.origin.values)

    def in_folder(self) -> "Job":
        """Itself, or the run that its folder holds already if that is the same one."""
        if (self.folder / SWEEP).exists():
            raise UserError(f"{self.folder} holds a sweep. Use another folder.")
        if (self.folder / CONFIG).exists():
            if drift := self.refuse_changes(self.folder):
                say_drift(self.folder, drift)
            return Job.stored(self.folder)
        names = list(TRAINING_FILES)
        if not read_record(self.folder / ORIGIN):  # Otherwise these are from a write that was cut short.
            names += [PRIVATE, KEPT]
        names += [str(file.relative_to(self.folder)) for file in self.folder.glob(f"{VIDEOS}/step-*.mp4")]
        for name in names:
            if (self.folder / name).exists():
                raise UserError(
                    f"{self.folder} has a {name} that a new run would replace. Use another folder."
                )
        return self

    def refuse_changes(self, run: Path, shown: Path | None = None) -> list[str]:
        """Refuse if the user asks for something other than `run`. Gives what only a release changed."""
        origin = Origin.read(run)
        there, here = flatten(read_config(run)), flatten(self.config)
        differences = {
            key: f"{key}: {there.get(key, 'absent')} there, {here.get(key, 'absent')} here"
            for key in there | here
            if there.get(key, _ABSENT) != here.get(key, _ABSENT)
        }
        # A kept input is known by its digest. Its full path changes when the project moves.
        kept = {".".join(key) for name, key in inputs_of(self.config).items() if name in origin.kept}
        settings = [key for key in differences if key not in kept]
        edited = self._edited_inputs(origin)
        if not edited and (not differences or self._is_same_request(origin, settings)):
            self.origin.vouch_for(origin, self.config)
            return [differences[key] for key in settings]
        lines = [*edited, *differences.values()]
        if len(lines) > SHOWN_DIFFERENCES:
            lines[SHOWN_DIFFERENCES:] = [f"and {len(lines) - SHOWN_DIFFERENCES} more"]
        raise UserError(
            "\n  ".join([f"{run} has a different config:", *lines])
            + f"\nUse another folder, or go on with what is there: {command('resume', shown or run)}"
        )

    def _edited_inputs(self, stored: Origin) -> list[str]:
        lines = [
            f"{asset.dotted_key}: {value_at(self.config, asset.key)} has been edited since the run began"
            for name, asset in self.assets.items()
            if asset.key and stored.kept.get(name, asset.digest) != asset.digest
        ]
        ours, theirs = (origin.environment | origin.values for origin in (self.origin, stored))
        changed = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
        return lines + [f"the variable {name} has another value" for name in changed]

    def _is_same_request(self, stored: Origin, differing: list[str]) -> bool:
        """Whether the user typed the same overrides over the same files, and so set none of these keys."""
        if not self.origin.has_same_overrides(stored) or any(map(self.origin.sets, differing)):
            return False
        if stored.config_files is None:
            return self.own_keys.isdisjoint(differing)
        return stored.config_files == self.origin.config_files

    def like(self, run: Path, recomposed: "Job") -> Self:
        """With the stored values of `run` wherever composing that again, as `recomposed`, gives others."""
        config, assets = _rebased(self.config, recomposed.config, read_config(run)), dict(self.assets)
        for name, key in inputs_of(config).items():
            if asset := kept_by(run, name, key, config):
                assets[name] = asset
        return dataclasses.replace(self, config=config, origin=self.origin.repeating(run), assets=assets)

    def write(self, store: AssetStore) -> None:
        """Make the folder, unless it holds this run already."""
        if self.origin.run:
            return
        with claimed(self.folder):
            if self.in_folder() is self:  # Another process may have come first.
                digests = {name: asset.digest for name, asset in self.assets.items() if asset.digest}
                origin = dataclasses.replace(self.origin, kept=digests, run=self.folder)
                write_record(self.folder / ORIGIN, origin.record())
                origin.write_private(self.folder)
                for asset in self.assets.values():
                    store.keep(asset, self.folder)
                origin.mark(self.config)
                write_config(self.folder, self.config)


def is_real(config: dict[str, Any]) -> bool:
    """For a config that no schema has checked, so it errs on the side of hardware."""
    env = config.get("env")
    return isinstance(env, dict) and str(env.get("real", False)).lower() not in ("false", "0", "no", "off")


def say_drift(folder: Path, differences: list[str]) -> None:
    more = f", and {len(differences) - 1} more" if len(differences) > 1 else ""
    log.info("%s goes on with its stored config, not today's defaults (%s%s).", folder, differences[0], more)


def _rebased(ours: Any, base: Any, stored: Any) -> Any:
    """A three-way merge, in which `ours` wins."""
    if ours == base:
        return stored
    if not all(isinstance(node, dict) for node in (ours, base, stored)):
        return ours
    merged = {
        key: _rebased(*(node.get(key, _ABSENT) for node in (ours, base, stored))) for key in ours | stored
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}
