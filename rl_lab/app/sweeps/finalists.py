"""A search's final stage. The best of many trials is partly luck, so fresh seeds choose among the best."""

import itertools
import logging
import shlex
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.trial import FrozenTrial

from rl_lab.app.console import command
from rl_lab.app.hydra.composer import escape
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.app.sweeps.study import Study
from rl_lab.app.sweeps.trials import Trials, measure, task_difference, trial_name, trial_runs
from rl_lab.core.errors import counted
from rl_lab.core.settings import flatten
from rl_lab.results.records import FINAL, Metric
from rl_lab.results.verdict import judge
from rl_lab.runtime.folder import BEST_CONFIG, FORMAT_LINE, as_yaml, read_config, write_atomically

log = logging.getLogger(__name__)

DEFAULT, RESULTS = "default", "optimization_results.yaml"
FIRST_FRESH_SEED = 1000


@dataclass(frozen=True)
class Candidate:
    """Settings that may become best.yaml. `values` has one for each of `runs` that gave one."""

    name: str
    params: dict[str, Any]
    runs: list[Path]
    values: list[float]

    @property
    def failures(self) -> int:
        return len(self.runs) - len(self.values)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)


def train(trials: Trials, study: Study, used_seeds: list[int], with_default: bool) -> list[Candidate]:
    """The finalists of an earlier, shorter search in this folder stay among them."""
    folder, final = trials.sweep.folder, study.settings.final
    fresh = (seed for seed in itertools.count(FIRST_FRESH_SEED) if seed not in used_seeds)
    seeds = list(itertools.islice(fresh, final.seeds))

    jobs = {DEFAULT: trials.jobs({}, f"{FINAL}/{DEFAULT}", seeds)} if with_default else {}
    params: dict[str, dict[str, Any]] = {DEFAULT: {}}
    earlier, wanted = trial_runs(folder / FINAL), final.trials
    for trial in study.completed():
        if wanted > 0 or trial.number in earlier:
            name = trial_name(trial.number)
            params[name] = _params(trial)
            own = trials.jobs(params[name], f"{FINAL}/{name}", seeds)
            is_repeat = any(own[0].config == other[0].config for other in jobs.values())
            if not is_repeat:  # A sampler may draw the same settings twice.
                jobs[name] = own
                wanted -= 1

    runs = {name: trials.write(own) for name, own in jobs.items()}
    log.info("The final stage, on fresh seeds: %s.", ", ".join(runs))
    trials.finish([run for own in runs.values() for run in own])
    metric = study.settings.objective
    return [Candidate(name, params[name], own, measure(own, metric)) for name, own in runs.items()]


def conclude(folder: Path, study: Study, finalists: list[Candidate]) -> None:
    """Write best.yaml and say what was found. With no `finalists`, by the trials' own seeds."""
    metric, runs = study.settings.objective, trial_runs(folder)
    if finalists:
        print(_table(finalists, metric))
    if sound := [finalist for finalist in finalists if not finalist.failures]:
        best = max(sound, key=lambda finalist: metric.sign * finalist.mean)  # The default wins a tie.
        basis = "on fresh seeds"
        beats_default, verdict = _against_default(best, finalists, metric)
    elif trial := next((trial for trial in study.completed() if trial.number in runs), None):
        best = Candidate(trial_name(trial.number), _params(trial), runs[trial.number], [trial.value or 0.0])
        basis = "on the seeds that it was picked on"
        beats_default = False
        verdict = f"No fresh seeds confirm {best.name}: its {metric.name} is partly luck."
    else:
        return

    config = read_config(best.runs[0])
    heading = f"# The config of {best.name}, whose mean {metric.name} is {best.mean:.6g} {basis}.\n"
    write_atomically(
        folder / BEST_CONFIG, heading + FORMAT_LINE + as_yaml(escape(config, keep_variables=True))
    )
    results = {
        "name": "optuna",
        "best": best.name,
        "best_params": best.params or _default_params(best.runs[0], study),
        "best_value": best.mean,
        "beats_default": beats_default,
        "verdict": verdict,
        "fresh_seeds": {finalist.name: finalist.values for finalist in finalists},
    }
    write_atomically(folder / RESULTS, as_yaml(results))
    again = command(
        "--config-path", folder, "--config-name", "best", *Origin.read(best.runs[0]).config_flags()
    )
    print(f"{verdict}\n{BEST_CONFIG} is {best.name}. To train with its settings: {again}")
    if best.params:
        overrides = shlex.join(
            f"{key}={'null' if value is None else value}" for key, value in best.params.items()
        )
        print(f"To use them on another env, add these to your command: {overrides}")


def _params(trial: FrozenTrial) -> dict[str, Any]:
    """An earlier release searched the seed like any other key."""
    return {key: value for key, value in trial.params.items() if key.lstrip("+") != "seed"}


def _default_params(run: Path, study: Study) -> dict[str, Any]:
    """The default's own value of each searched key that it has."""
    values = flatten(read_config(run)) | Origin.read(run).choices
    return {typed: values[key] for key, typed in by_key(study.space.distributions).items() if key in values}


def _table(finalists: list[Candidate], metric: Metric) -> str:
    lines = [f"Mean {metric.name} on {counted(len(finalists[0].runs), 'fresh seed')}:"]
    for finalist in finalists:
        outcome = f"failed on {finalist.failures} of them" if finalist.failures else f"{finalist.mean:.6g}"
        lines.append(f"  {finalist.name:<12}{outcome}")
    return "\n".join(lines)


def _against_default(best: Candidate, finalists: list[Candidate], metric: Metric) -> tuple[bool, str]:
    """Whether `best` is shown to beat the default, and a sentence that says so."""
    default = next((finalist for finalist in finalists if finalist.name == DEFAULT), None)
    if default is None:
        return False, "There is no untuned default to compare with."
    not_compared = f"{best.name} cannot be compared with the default"
    if default.failures:
        return False, f"{not_compared}, which failed on a fresh seed."
    if difference := task_difference([read_config(run) for run in (default.runs[0], best.runs[0])], metric):
        return False, f"{not_compared}, as their tasks differ in {difference}."
    scores = {finalist.name: finalist.values for finalist in finalists if not finalist.failures}
    if len(scores) == 1:
        return False, "The search is not shown to beat the default: no other settings lasted on fresh seeds."
    found = judge(scores, DEFAULT, metric.name, metric.minimize)
    if found.best in (None, DEFAULT):
        return False, f"The search is not shown to beat the default. {found.sentence}"
    return True, f"The search beats the default. {found.sentence}"
