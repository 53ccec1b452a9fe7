"""Evaluating the policies of a report again, all on one task, so that their scores can be compared."""

from collections.abc import Sequence
from pathlib import Path

import torch

from rl_lab.app.console import shorten
from rl_lab.app.runs.assets.code import edited_code
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.eval_overrides import Variant, require_same_layout, variants
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.core.errors import UserError
from rl_lab.results.code import code_behind
from rl_lab.results.groups import Group
from rl_lab.results.records import RETURN, Metric, Record
from rl_lab.results.runs import find_runs
from rl_lab.results.tasks import on_task_of, sets_the_task
from rl_lab.runtime.evaluation import summarise

_ROBOT = ("env.robot", "env.urdf", "env.mjcf")


class Rejudging:
    """Each policy keeps its own sensors and actions, and takes the rest of the env from one run.

    references: Those runs, one for each env. Without any, the overrides apply to each env's first run.
    """

    def __init__(
        self, folders: Sequence[Path], references: Sequence[Path], overrides: Sequence[str], metric: Metric
    ) -> None:
        if not metric.key.startswith("eval/"):
            raise UserError(f"--metric {metric.key}: an evaluation does not measure it. Choose one in eval/.")
        finished = [
            run.folder for top in folders for run in find_runs(top.resolve()) if run.state == "finished"
        ]
        for reference in references:
            if reference.resolve() not in finished:
                example = f", such as {shorten(finished[0])}" if finished else ""
                raise UserError(f"--task-of {reference}: name a finished run of this report{example}.")
        self.references, self.overrides = {run.resolve() for run in references}, overrides
        self._used: set[Path] = set()
        torch.set_num_threads(1)

    def __call__(self, groups: list[Group]) -> str | None:
        runs = [run for group in groups for run in group.finished]
        named = [run for group in groups for run in group.runs if run.folder in self.references]
        if len(named) > 1:
            raise UserError(f"--task-of: {named[0].path} and {named[1].path} are of one env. Name only one.")
        if not runs or (self.references and not named):
            return None
        _refuse_edited_agents(runs)

        reference = named[0] if named else runs[0]
        self._used.add(reference.folder)
        # An override of the agent's side, such as a sensor's noise, applies to each run's own.
        of_task = [line for line in self.overrides if sets_the_task(_key(line), reference.settings)]
        of_agent = [line for line in self.overrides if line not in of_task]
        task, origin = _overridden(reference, of_task), Origin.read(reference.folder)
        print(f"Evaluating {len(runs)} runs on the task of {reference.path}")
        # The reference first, since a module is imported once, and all are to play in its version of the env.
        for run in sorted(runs, key=lambda run: run is not reference):
            try:
                _evaluate(run, _overridden(run, of_agent), task, origin)
            except UserError as error:
                raise UserError(f"{run.path}, on the task of {reference.path}: {error}") from None
        words = f"the task of {reference.path}"
        if self.overrides:
            words += f", with {' '.join(self.overrides)}"
        if edited := edited_code(reference.folder):
            words += f", and with {', '.join(map(str, edited))} as it is now, edited since that run"
        return words

    def require_all_used(self) -> None:
        if unused := self.references - self._used:
            run = shorten(min(unused))
            raise UserError(f"--task-of {run}: this report does not rank that run. Name one that it does.")


def _key(override: str) -> str:
    return override.partition("=")[0].partition("@")[0].lstrip("+~").replace("/", ".")


def _overridden(run: Record, overrides: Sequence[str]) -> Variant:
    variant, *others = variants(runnable_config(run.folder, TO_EVALUATE), Origin.read(run.folder), overrides)
    if others:
        raise UserError(f"{' '.join(overrides)}: a report judges on one task. Give one value each.")
    return variant


def _evaluate(run: Record, own: Variant, task: Variant, origin: Origin) -> None:
    """Replaces the record's evaluations by one on `task`, whose run has this `origin`."""
    policy = load_policy(run.folder)
    player = Player(policy, on_task_of(own.config, task.config))
    # Only these overrides ask for the policy's rows to change their meaning. Any other change is refused.
    asked = own.overrides | {key: value for key, value in task.overrides.items() if key.startswith(_ROBOT)}
    with origin.restored():
        with player.env() as env:
            require_same_layout(policy.codec, env.codec, asked)
        scores = summarise(player.play())
    run.evaluations = [{"step": run.step} | scores]
    run.result = run.result | {"eval_return": scores[RETURN]}
    run.keep_measured()


def _refuse_edited_agents(runs: Sequence[Record]) -> None:
    """One process holds one version of a module, so some policies would run on code that is not theirs."""
    versions: dict[str, tuple[str, Record]] = {}
    for run in runs:
        agent = {
            key: value
            for key, value in run.settings.items()
            if key.startswith(("model.", "env.")) and not sets_the_task(key, run.settings)
        }
        for file, digest in code_behind(agent, run.sources).items():
            first_digest, first = versions.setdefault(file, (digest, run))
            if digest != first_digest:
                raise UserError(
                    f"{first.path} and {run.path} build their policies or sensors from two versions of "
                    f"{file}, and only one can be loaded. Give each a file of its own, and train again."
                )
