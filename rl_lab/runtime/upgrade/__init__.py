"""From what an earlier release stored to what this one reads. Nothing else knows an old name.

Each format has a package with its step to the next. A stored thing takes every step from its own format on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rl_lab.runtime.upgrade.common import Node, StoredRun
from rl_lab.runtime.upgrade.format_1_to_2 import checkpoint as checkpoint_1
from rl_lab.runtime.upgrade.format_1_to_2 import config as config_1
from rl_lab.runtime.upgrade.format_2_to_3 import checkpoint as checkpoint_2
from rl_lab.runtime.upgrade.format_2_to_3 import config as config_2
from rl_lab.runtime.upgrade.format_2_to_3 import imports as imports_2
from rl_lab.runtime.upgrade.format_2_to_3 import records as records_2
from rl_lab.runtime.upgrade.format_2_to_3 import robots as robots_2

FORMAT = 3
REMOVED_ALGORITHMS = ("brisk_sac", "lean_sac")
"""The default replaces them. Their runs need no step, since each holds all of its settings."""


@dataclass(frozen=True)
class Step:
    """From one format to the next. Configs, checkpoints and records are changed in place.

    checkpoint: Is also given a function that reads the run's config, in today's format.
    origin: Is also given the config as it is stored, and the run's folder.
    records: For the other JSON files, by name.
    urdf: Gives the file to read in place of a kept one.
    imports: Lets the run's own code import what it did.
    """

    config: Callable[[Node, StoredRun], None]
    checkpoint: Callable[[Node, Callable[[], Node]], None]
    origin: Callable[[Node, Node, Path], None] | None = None
    records: Mapping[str, Callable[[Node], None]] = field(default_factory=dict)
    urdf: Callable[[Path], Path] | None = None
    imports: Callable[[], None] | None = None


STEPS = {
    1: Step(config=config_1.upgrade, checkpoint=checkpoint_1.upgrade),
    2: Step(
        config=config_2.upgrade,
        checkpoint=checkpoint_2.upgrade,
        origin=records_2.upgrade_origin,
        records={"result.json": records_2.upgrade_result, "sweep.json": records_2.upgrade_sweep},
        urdf=robots_2.readable_urdf,
        imports=imports_2.allow_old_imports,
    ),
}
"""By the format that each starts from."""


def _steps_from(stored: int) -> list[Step]:
    return [step for start, step in STEPS.items() if start >= stored]


def upgrade_config(config: Node, stored: int, run: StoredRun) -> None:
    for step in _steps_from(stored):
        step.config(config, run)


def upgrade_checkpoint(state: Node, read_config: Callable[[], Node]) -> None:
    """Any of a run's three checkpoints, still packed."""
    for step in _steps_from(state["format"]):
        step.checkpoint(state, read_config)
    state["format"] = FORMAT


def upgrade_origin(origin: Node, stored_config: Node, run: Path) -> None:
    """`format` stays as it is stored, because a config with no format of its own is read in that one."""
    origin.setdefault("first_format", origin["format"])
    for step in _steps_from(origin["format"]):
        if step.origin:
            step.origin(origin, stored_config, run)


def upgrade_record(name: str, record: Node) -> None:
    for step in _steps_from(record["format"]):
        if name in step.records:
            step.records[name](record)


def readable_urdf(kept: Path, first_format: int) -> Path:
    """A kept file is never rewritten, so this goes by the format that the run began in."""
    for step in _steps_from(first_format):
        if step.urdf:
            kept = step.urdf(kept)
    return kept


def allow_old_imports(first_format: int) -> None:
    """A run's code is never rewritten either. The old paths then stay for the rest of the process."""
    for step in _steps_from(first_format):
        if step.imports:
            step.imports()
