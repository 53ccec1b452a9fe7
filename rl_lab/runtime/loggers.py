"""Where metrics go besides the run's folder."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rl_lab.core.errors import import_extra
from rl_lab.core.seeding import GlobalStreams
from rl_lab.core.settings import configure

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunInfo:
    """What a logger is told of its run.

    id: The same in every process that works on the run.
    group: Shared by the jobs of a sweep.
    segment: 1 at first, and one more each time the run is resumed.
    film: Records the last checkpoint's policy into a file, for so many seconds at most.
    copy_policy: Writes a copy of the run that is fit to send into a folder, with the user's code or without.
    """

    folder: Path
    config: dict[str, Any]
    label: str
    id: str
    group: str
    segment: int
    film: Callable[[Path, float], None]
    copy_policy: Callable[[Path, bool], None]


class LocalLogger:
    """Only the run's own files. Other loggers have these methods too."""

    def __init__(self, run: RunInfo, /) -> None:
        pass

    def log(self, row: Mapping[str, float]) -> None:
        """One row of metrics.jsonl."""

    def close(self, result: Mapping[str, Any]) -> None:
        """Called however training ends, with what result.json holds. The last checkpoint is written."""


class GuardedLogger:
    """Keeps a logger's failures from the run, and its random draws from the run's streams."""

    def __init__(self, make: Callable[[RunInfo], LocalLogger], run: RunInfo) -> None:
        self._logger = self._attempt(make, run)
        self._failed = self._logger is None

    def log(self, row: Mapping[str, float]) -> None:
        if not self._failed:
            self._attempt(self._logger.log, row)

    def close(self, result: Mapping[str, Any]) -> None:
        if self._logger is not None:
            self._attempt(self._logger.close, result)

    def _attempt(self, method: Callable[[Any], Any], argument: Any) -> Any:
        try:
            with GlobalStreams().undisturbed():
                return method(argument)
        except Exception as error:
            self._failed = True
            log.warning("The logger failed (%r). The run's own files are not affected.", error)
            return None


class SeveralLoggers:
    """Each goes on if another fails."""

    def __init__(self, makers: list[Callable[[RunInfo], LocalLogger]], run: RunInfo) -> None:
        self._loggers = [GuardedLogger(make, run) for make in makers]

    def log(self, row: Mapping[str, float]) -> None:
        for logger in self._loggers:
            logger.log(row)

    def close(self, result: Mapping[str, Any]) -> None:
        for logger in self._loggers:
            logger.close(result)


def plan_logger(node: Any) -> Any:
    """Hydra merges a list of options into one node: TensorBoard's key, beside those of any other logger."""
    if not isinstance(node, Mapping) or not isinstance(node.get("tensorboard"), Mapping):
        return node
    import_extra("tensorboard", "tensorboard")
    other = dict(node)
    makers: list[Any] = [configure(other.pop("tensorboard"), "logger.tensorboard")]
    return partial(SeveralLoggers, [*makers, configure(other, "logger")] if other else makers)
