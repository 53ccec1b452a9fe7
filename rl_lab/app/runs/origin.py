"""Where a run was started from: what its config needs in order to mean the same later."""

import contextlib
import dataclasses
import os
import secrets
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from unittest import mock

from rl_lab.runtime.folder import ORIGIN, read_record, write_record


@dataclass(frozen=True)
class Origin:
    """What origin.json holds.

    config_dirs: Relative to `cwd` where they lie below it, so that a project's folder can move.
    choices: The option that was picked in each config group.
    environment: `hydra.job.env_set`.
    group: The same for every job of a sweep.
    """

    cwd: str = field(default_factory=os.getcwd)
    config_dirs: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    group: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def read(cls, run: Path) -> Self:
        return cls.from_record(read_record(run / ORIGIN))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**{f.name: record[f.name] for f in dataclasses.fields(cls) if f.name in record})

    def write(self, run: Path) -> None:
        write_record(run / ORIGIN, dataclasses.asdict(self))

    def home(self) -> Path:
        """The folder it was started in, or the current one if that is gone."""
        return Path(self.cwd) if Path(self.cwd).is_dir() else Path.cwd()

    def allow_imports(self) -> None:
        """Last on the path, so that a user's `random.py` cannot break a library."""
        for base in (self.home(), Path.cwd()):
            for folder in (*self.config_dirs, "."):
                if (path := str(base / folder)) not in sys.path:
                    sys.path.append(path)

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        self.allow_imports()
        with contextlib.chdir(self.home()), mock.patch.dict(os.environ, self.environment):
            yield
