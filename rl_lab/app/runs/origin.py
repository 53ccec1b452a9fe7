"""Where a run was started from: what its config needs in order to mean the same later."""

import contextlib
import dataclasses
import os
import secrets
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.kept_code import check_code
from rl_lab.runtime.folder import ORIGIN, read_record, write_record
from rl_lab.runtime.upgrade.configs import current_spelling


@dataclass(frozen=True)
class Origin:
    """What origin.json holds.

    config_dirs: Relative to `cwd` where they lie below it, so that a project's folder can move.
    config_files: A digest of each of the user's own YAML files that went into the config.
    choices: The option that was picked in each config group.
    environment: `hydra.job.env_set`.
    chdir: `hydra.job.chdir`: it trains with its own folder as the current one.
    robot: A digest of the URDF and meshes that it keeps.
    log: A digest of the log that it keeps.
    group: The same for every job of a sweep.
    run: The folder that this was read from. It is not stored.
    """

    cwd: str = field(default_factory=os.getcwd)
    config_dirs: list[str] = field(default_factory=list)
    config_files: dict[str, str] = field(default_factory=dict)
    overrides: list[str] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    chdir: bool = False
    robot: str = ""
    log: str = ""
    group: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    run: Path | None = None

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig) -> Self:
        """Of the config that `composer` made last."""
        job, here = composed.hydra.job, Path.cwd()
        environment = composer.select(composed, "hydra.job.env_set")
        overrides: Any = OmegaConf.to_container(composed.hydra.overrides.task)
        return cls(
            config_dirs=[
                str(path.relative_to(here) if path.is_relative_to(here) else path)
                for path in composer.config_dirs
            ],
            config_files=composer.loader.users_files,
            overrides=overrides,
            choices={
                group.partition("@")[0]: option
                for group, option in composed.hydra.runtime.choices.items()
                if option and not group.startswith(("hydra/", "preset/"))
            },
            # Copied variables are inherited anyway, and may be secrets.
            environment={name: value for name, value in environment.items() if name not in job.env_copy},
            chdir=bool(job.chdir),
        )

    @classmethod
    def read(cls, run: Path) -> Self:
        return cls.from_record(read_record(run / ORIGIN) | {"run": run.resolve()})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**{f.name: record[f.name] for f in dataclasses.fields(cls) if f.name in record})

    def record(self) -> dict[str, Any]:
        return {name: value for name, value in dataclasses.asdict(self).items() if name != "run"}

    def write(self, run: Path) -> None:
        write_record(run / ORIGIN, self.record())

    def is_same_request(self, other: "Origin") -> bool:
        """Whether the user typed the same overrides, in any order, over the same files of their own."""
        ours, theirs = (
            {line.lstrip("+") for line in by_key(origin.overrides).values()} for origin in (self, other)
        )
        return ours == theirs and self.config_files == other.config_files

    def sets(self, key: str) -> bool:
        """Whether an override gives this dotted key its value, other than by picking a group's option."""
        typed = by_key(self.overrides).keys() - self.choices.keys()
        return any(f"{key}.".startswith(f"{name}.") for name in typed)

    def home(self) -> Path:
        """The folder it was started in, or the current one if that is gone."""
        return Path(self.cwd) if Path(self.cwd).is_dir() else Path.cwd()

    def config_flags(self) -> list[str]:
        """Give a new command the same config folders, in the same order of precedence."""
        return [word for folder in reversed(self.config_dirs) for word in ("--config-dir", folder)]

    def project_folders(self) -> list[Path]:
        return [base / folder for base in (self.home(), Path.cwd()) for folder in (*self.config_dirs, ".")]

    def allow_imports(self) -> None:
        """Last on the path, so that a user's `random.py` cannot break a library."""
        for folder in self.project_folders():
            if str(folder) not in sys.path:
                sys.path.append(str(folder))
        if self.run:
            check_code(self.run)

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        self.allow_imports()
        with contextlib.ExitStack() as stack:
            folder = self.home()
            if self.chdir:
                folder = self.run or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(contextlib.chdir(folder))
            for name, value in self.environment.items():
                if name in os.environ:
                    stack.callback(os.environ.__setitem__, name, os.environ[name])
                else:
                    stack.callback(os.environ.pop, name, None)
                os.environ[name] = value
            yield


def by_key(overrides: Iterable[str]) -> dict[str, str]:
    """The last override of each key."""
    return {line.partition("=")[0].lstrip("+~"): line for line in map(current_spelling, overrides)}
