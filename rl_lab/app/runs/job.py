"""A job that is composed but not yet written, and its way into a folder."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten
from rl_lab.runtime.folder import CONFIG, SWEEP, locked, read_config, write_config

SHOWN_DIFFERENCES = 10


@dataclass(frozen=True)
class Job:
    folder: Path
    config: dict[str, Any]
    origin: Origin

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig, folder_key: str, group: str = "") -> Self:
        config = composer.resolve(composed)  # First, since the folder's name is made from the config.
        folder = Path(composer.select(composed, folder_key)).expanduser().resolve()
        job, here = composed.hydra.job, Path.cwd()
        environment = composer.select(composed, "hydra.job.env_set")
        overrides: Any = OmegaConf.to_container(composed.hydra.overrides.task)
        origin = Origin(
            config_dirs=[
                str(path.relative_to(here) if path.is_relative_to(here) else path)
                for path in composer.config_dirs
            ],
            overrides=overrides,
            choices={
                group.partition("@")[0]: option
                for group, option in composed.hydra.runtime.choices.items()
                if option and not group.startswith(("hydra/", "preset/"))
            },
            # Copied variables are inherited anyway, and may be secrets.
            environment={name: value for name, value in environment.items() if name not in job.env_copy},
            group=group,
        )
        return cls(folder, config, origin)

    def refuse_other_run(self) -> None:
        if (self.folder / SWEEP).exists():
            raise UserError(f"{self.folder} holds a sweep. Use another folder.")
        if (self.folder / CONFIG).exists():
            refuse_differences(self.folder, read_config(self.folder), self.config)

    def write(self) -> None:
        """Make the folder, unless it holds this run already."""
        if not (self.folder / CONFIG).exists():
            with claimed(self.folder):
                if not (self.folder / CONFIG).exists():
                    self.origin.write(self.folder)
                    write_config(self.folder, self.config)
        self.refuse_other_run()


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder and hold its lock."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder))
        except OSError as error:
            raise UserError(
                f"Cannot write to {folder}: {error.strerror}. Change hydra.run.dir or hydra.sweep.dir."
            ) from None
        yield


def refuse_differences(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    there, here = flatten(stored), flatten(given)
    lines = [
        f"  {key}: {there.get(key, 'absent')} there, {here.get(key, 'absent')} here"
        for key in there | here
        if there.get(key, ...) != here.get(key, ...)
    ]
    if lines:
        more = [f"  and {len(lines) - SHOWN_DIFFERENCES} more"] * (len(lines) > SHOWN_DIFFERENCES)
        advice = "Use another folder, or finish or extend what is there with: rl-lab resume DIR [steps=N]"
        raise UserError(
            "\n".join([f"{folder} has a different config:", *lines[:SHOWN_DIFFERENCES], *more, advice])
        )
