"""Where a run was started from: what its config needs in order to mean the same later."""

import contextlib
import dataclasses
import os
import secrets
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.variables import reveal
from rl_lab.app.runs import marks
from rl_lab.app.runs.assets.code import missing_code, use_code
from rl_lab.app.runs.trust import foreign_names, outside_links, refusal, trust_is_remembered, trust_was_given
from rl_lab.runtime.digests import code_digest, read_code, variable_digests
from rl_lab.runtime.folder import (
    CONFIG,
    KEPT,
    KEPT_CODE,
    ORIGIN,
    PRIVATE,
    PRIVATE_KEYS,
    SWEEP,
    read_config,
    read_origin,
    write_record,
)
from rl_lab.runtime.upgrade import FORMAT, allow_old_imports

_NOT_IN_THE_RECORD = (*PRIVATE_KEYS, "run")


@dataclass(frozen=True)
class Origin:
    """What origin.json holds, and private.json beside it.

    config_dirs: Relative to `cwd` where they lie below it, so that a project's folder can move.
    config_files: A digest of each of the user's own YAML files that went into the config, if known.
    choices: The option that was picked in each config group.
    chdir: `hydra.job.chdir`: it trains with its own folder as the current one.
    kept: A digest of each input that it keeps, and of its code.
    variables: A keyed digest of each of `values` and `environment`.
    group: The same for every job of a sweep.
    first_format: That of the release which its code and its kept files were written for.
    values: Of the variables that its config reads. Private.
    environment: `hydra.job.env_set`. Private.
    run: The folder that this was read from.
    """

    cwd: str = field(default_factory=os.getcwd)
    config_dirs: list[str] = field(default_factory=list)
    config_files: dict[str, str] | None = None
    overrides: list[str] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    chdir: bool = False
    kept: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    group: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    first_format: int = FORMAT
    values: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    run: Path | None = None

    @classmethod
    def of(cls, composer: Composer, composed: DictConfig, values: dict[str, str]) -> Self:
        """Of the config that `composer` made last."""
        job, here = composed.hydra.job, Path.cwd()
        to_set = composer.select(composed, "hydra.job.env_set")
        # Copied variables are inherited anyway.
        environment = {name: str(value) for name, value in to_set.items() if name not in job.env_copy}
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
            chdir=bool(job.chdir),
            variables=variable_digests(environment | values),
            values=values,
            environment=environment,
        )

    @classmethod
    def read(cls, run: Path) -> Self:
        return cls.from_record(read_origin(run, private=True) | {"run": run.resolve()})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{f.name: record[f.name] for f in dataclasses.fields(cls) if f.name in record})

    def repeating(self, run: Path) -> Self:
        """Of a new run that takes the code and the files of an earlier one."""
        return dataclasses.replace(self, first_format=Origin.read(run).first_format)

    def record(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        return {name: value for name, value in fields.items() if name not in _NOT_IN_THE_RECORD}

    def write(self, run: Path) -> None:
        self.write_private(run)
        write_record(run / ORIGIN, self.record())

    def write_private(self, run: Path) -> None:
        if self.values or self.environment:
            write_record(run / PRIVATE, {"values": self.values, "environment": self.environment}, 0o600)

    @cached_property
    def trusted(self) -> bool:
        """Whether its code may run: it is new, it bears the user's mark, or they gave `--trust`."""
        if not self.run or marks.is_marked(self.run, self._claim()):
            return True
        if trust_was_given() and trust_is_remembered():
            with contextlib.suppress(OSError):  # A read-only run needs the flag each time.
                self.mark()
                for record in (self.run / KEPT).glob(f"*/{ORIGIN}"):
                    Origin.read(record.parent).mark()
        return trust_was_given()

    def require_trust(self, config: Mapping[str, Any]) -> None:
        """Before building from `config`, which is all or a part of the run's."""
        if self.run and not self.trusted:
            names = foreign_names(reveal(config, self.values, from_system=False))
            if "env" in config:
                names += [f"hydra.job.env_set.{name}" for name in self.environment]
            names += outside_links(self.run)
            if names:
                raise refusal(self.run, names)

    def vouch_for(self, stored: "Origin", config: Mapping[str, Any]) -> None:
        """Mark a run that would execute just what this new one, with `config`, asks for anyway."""
        assert stored.run
        same_place = stored.cwd == self.cwd or not Path(stored.cwd).exists()
        if stored.trusted or not same_place:
            return
        self.allow_imports()
        theirs = sorted(foreign_names(read_config(stored.run))), stored.config_dirs, stored.environment
        ours = sorted(foreign_names(config)), self.config_dirs, self.environment
        if ours == theirs and not missing_code(stored.run) and not outside_links(stored.run):
            with contextlib.suppress(OSError):
                stored.mark()

    def mark(self, config: Mapping[str, Any] | None = None, code: str | None = None) -> None:
        """As the user's own. Before its config or its code's digest changes, give what they will be."""
        assert self.run
        marks.mark(self.run, self._claim(config, code))

    def _claim(self, config: Mapping[str, Any] | None = None, code: str | None = None) -> list[Any]:
        """All that decides which code opening the run executes."""
        assert self.run
        if config is None:
            config = read_config(self.run) if (self.run / CONFIG).exists() else {}
        if code is None:
            code = code_digest(read_code(self.run / KEPT_CODE))
        names = foreign_names(reveal(config, self.values, from_system=False))
        return [sorted(names), code, self.cwd, self.config_dirs, self.environment]

    def sets(self, key: str) -> bool:
        """Whether an override gives this dotted key its value, other than by picking a group's option."""
        typed = by_key(self.overrides).keys() - self.choices.keys()
        return any(f"{key}.".startswith(f"{name}.") for name in typed)

    def has_same_overrides(self, other: "Origin") -> bool:
        """In any order."""
        ours, theirs = (
            {line.lstrip("+") for line in by_key(origin.overrides).values()} for origin in (self, other)
        )
        return ours == theirs

    def home(self) -> Path:
        """The folder it was started in, or the current one if that is gone or someone else's."""
        return Path(self.cwd) if Path(self.cwd).is_dir() and self.trusted else Path.cwd()

    def config_flags(self) -> list[str]:
        """Give a new command the same config folders, in the same order of precedence."""
        return [word for folder in reversed(self.config_dirs) for word in ("--config-dir", folder)]

    def config_folders(self) -> list[Path]:
        return [self.home() / folder for folder in self.config_dirs] if self.trusted else []

    def project_folders(self) -> list[Path]:
        """Where its modules are. A run or a search that was given as `--config-path` holds none."""
        if not self.trusted:
            return []
        bases = (self.home(), Path.cwd())
        folders = [base / folder for base in bases for folder in (*self.config_dirs, ".")]
        return [each for each in folders if not (each / ORIGIN).exists() and not (each / SWEEP).exists()]

    def allow_imports(self) -> None:
        """Last on the path, so that a user's `random.py` cannot break a library."""
        allow_old_imports(self.first_format)
        for folder in self.project_folders():
            if str(folder) not in sys.path:
                sys.path.append(str(folder))
        if self.run and self.trusted and (self.run / KEPT_CODE).is_dir():
            use_code(self.run, read_config(self.run))

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """With its folders to import from, its current folder and its variables, if it is trusted."""
        self.allow_imports()
        with contextlib.ExitStack() as stack:
            folder = self.home()
            if self.chdir and self.trusted:
                folder = self.run or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(contextlib.chdir(folder))
            environment = self.environment if self.trusted else {}
            for name, value in environment.items():
                if name in os.environ:
                    stack.callback(os.environ.__setitem__, name, os.environ[name])
                else:
                    stack.callback(os.environ.pop, name, None)
                os.environ[name] = value
            yield


def by_key(overrides: Iterable[str]) -> dict[str, str]:
    """The last override of each key."""
    return {line.partition("=")[0].lstrip("+~"): line for line in overrides}
