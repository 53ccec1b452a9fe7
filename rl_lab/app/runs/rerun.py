"""`--config-path RUN` trains on what RUN keeps, and a search's best on what its trials keep."""

import dataclasses
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.app.console import shorten
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.assets.code import edited_code, use_code
from rl_lab.app.runs.assets.inputs import Asset, Key, digest_of, kept_assets, value_at
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.trust import foreign_names, outside_links, refusal
from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import KEPT_CODE, ORIGIN, RECORD_BESIDE, read_config

_HYDRAS_OWN = ("hydra", "defaults")


def rerun_of(composer: Composer) -> Path | None:
    """The run whose config is being composed. A search's trials all have the same inputs."""
    pattern = {"config": ORIGIN, "best": f"trial-*/{ORIGIN}"}.get(composer.config_name)
    if pattern is None:
        return None
    files = (file for folder in composer.config_dirs for file in sorted(folder.glob(pattern)))
    return next((file.parent for file in files), None)


def prepare_rerun(composer: Composer) -> None:
    """Call it before composing, which would itself read variables and import a config's search path."""
    if not (run := rerun_of(composer)):
        return
    origin, name = Origin.read(run), f"{composer.config_name}.yaml"
    folder = run if RECORD_BESIDE[name] == ORIGIN else run.parent
    composer.stored_variables = origin.values
    if not origin.trusted:
        config = read_config(folder, name=name)
        names = foreign_names(config) + outside_links(run)
        names += [key for key in _HYDRAS_OWN if key in config or (folder / key).exists()]
        if names:
            raise refusal(folder, names)


def kept_by(run: Path, name: str, key: Key, config: Mapping[str, Any]) -> Asset | None:
    """The run's copy of an input, unless `config` names another."""
    stored = read_config(run)
    asset = kept_assets(run, stored).get(name)
    if not asset or value_at(stored, key) != value_at(config, key):
        return None
    asset.require_unchanged()
    return dataclasses.replace(asset, digest=asset.digest or digest_of(name, asset.folder))


def use_same_code(run: Path, origin: Origin) -> Asset | None:
    """The run's code, for a new one to keep. Code that has been edited since is refused."""
    kept, earlier = run / KEPT_CODE, Origin.read(run)
    if not kept.is_dir() or not earlier.trusted:
        return None
    origin.allow_imports()
    if edited := edited_code(run):
        raise UserError(
            f"{', '.join(map(str, edited.values()))}: changed since {shorten(run)} began, so this would not "
            f"be the same run. For the code as it was, add: --config-dir {shlex.quote(shorten(kept))}\n"
            f"For the code as it is now, give that run's own overrides: {shlex.join(earlier.overrides)}"
        )
    # With the new run's folders, so that the copy stands in only for what those lack.
    use_code(run, read_config(run))
    return Asset("code", (), kept, "")
