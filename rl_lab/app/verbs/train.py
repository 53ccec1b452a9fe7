"""`rl-lab [train]`: one run, a grid of them, or a search."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from rl_lab.app.hydra.composer import Composer
from rl_lab.app.hydra.errors import UnknownKeyError
from rl_lab.app.hydra.flags import composer_for, parse_flags, show
from rl_lab.app.hydra.launchers import run_here
from rl_lab.app.runs.assets.store import AssetStore
from rl_lab.app.runs.job import Job
from rl_lab.app.runs.preflight import check
from rl_lab.app.runs.rerun import prepare_rerun
from rl_lab.app.runs.stored import outermost_runs
from rl_lab.app.sweeps import grid
from rl_lab.app.verbs import VERBS
from rl_lab.core.errors import UserError, import_extra, suggest


def main(argv: list[str]) -> int:
    flags = parse_flags(argv)
    composer = composer_for(flags)
    prepare_rerun(composer)
    if flags.help:
        print("rl-lab trains robots in simulation.\n")
        for word, verb in VERBS.items():
            print(f"  rl-lab {f'{word} {verb.arguments}':<24}{verb.purpose}")
    if flags.shell_completion and any(word.startswith("query=") for word in flags.overrides):
        _, *words = (os.environ.get("COMP_LINE", "") + "|").split()  # The mark keeps an empty last word.
        if len(words) == 1:
            print(*(verb for verb in VERBS if verb.startswith(words[0][:-1])))
        elif words and words[0] in VERBS:
            return 0  # The shell then offers files.
    if show(composer, flags):
        return 0
    folder = launch(composer, flags.overrides, flags.multirun)
    return int(any(run.state != "finished" for run in outermost_runs(folder)))


def launch(composer: Composer, overrides: Sequence[str], multirun: bool) -> Path:
    for word in overrides:
        if "=" not in word and not word.startswith("~"):
            raise UserError(f"{word[:200]}: neither a verb nor KEY=VALUE. {suggest(word, VERBS)}")
    composer.announce_replacements()
    try:
        master = composer.compose_first(overrides)
    except UnknownKeyError as error:
        raise UserError(f"{error}{_way_to_add(composer, overrides, error.key)}") from None
    if not multirun and getattr(master.hydra.mode, "name", None) != "MULTIRUN":
        for override in composer.parse(overrides):
            if override.is_sweep_override():
                raise UserError(
                    f"{override.input_line}: to sweep over these values, add -m. A list is written [a,b]."
                )
        return _train_one(composer, master)
    sweeper = master.hydra.sweeper._target_
    if sweeper.endswith(".BasicSweeper"):
        return grid.start(composer, master, overrides)
    if sweeper.endswith(".OptunaSweeper"):
        return import_extra("rl_lab.app.sweeps.search", "sweeps").start(composer, master, overrides)
    raise UserError(f"{sweeper} is not supported. Use hydra/sweeper=basic or optuna.")


def _train_one(composer: Composer, composed: DictConfig) -> Path:
    composed.hydra.mode = "RUN"
    store = AssetStore()
    job = Job.of(composer, composed, "hydra.run.dir", store).in_folder()
    workload = check(job)
    job.write(store)
    from rl_lab.app.runs.execute import execute_here  # Late, so that --help does not wait for PyTorch.

    run_here(composer, composed, job.folder, partial(execute_here, workload=workload))
    return job.folder


def _way_to_add(composer: Composer, overrides: Sequence[str], key: str) -> str:
    """Hydra's `+`, but only if the key would then be taken."""
    added = [f"+{line}" if line.startswith(f"{key}=") else line for line in overrides]
    with contextlib.suppress(UserError):
        job = Job.of(composer, composer.compose_first(added), "hydra.run.dir", AssetStore())
        check(job, schema_only=True)
        return f" To add it as a new key, write +{key}=..."
    return ""
