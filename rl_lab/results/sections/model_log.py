"""The learned model against a log."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rl_lab.core.errors import counted
from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import Group
from rl_lab.results.records import Record
from rl_lab.results.sections.blocks import Block
from rl_lab.results.sections.model import MAX_CHANNELS
from rl_lab.results.wording import number

AGAINST_LOG = "model_against_log.json"
MAX_SHOWN, MAX_RANKED = 4, 24


def cautions(env: EnvComparison) -> Iterator[str]:
    if any(group.settings.get("steps") == 0 for group in env.groups):
        yield "Runs with steps=0 learnt from a log alone. Their steps here count updates, not real steps."


def against_logs(env: EnvComparison) -> Iterator[Block]:
    """For the highest groups: the log that a run trained with, and that of its last `eval --against`."""
    files = (AGAINST_LOG, f"eval/{AGAINST_LOG}")
    found = [
        (group, run, file)
        for group in env.groups
        for file in files
        if (run := next((run for run in group.finished if (run.folder / file).is_file()), None))
    ]
    for index, (group, run, file) in enumerate(found[:MAX_SHOWN]):
        try:
            yield from list(_blocks(group, run, json.loads((run.folder / file).read_bytes()), index))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            yield Block("The model against a log", f"{run.path}/{file} cannot be read.")
    if len(found) > MAX_SHOWN:
        note = f"{MAX_SHOWN} of {len(found)} are shown. Report on a run alone."
        yield Block("More models against logs", note)


def _blocks(group: Group, run: Record, saved: dict[str, Any], index: int) -> Iterator[Block]:
    channels = [str(name) for name in saved["channels"]]
    log = str(saved.get("log") or run.config["data"]["path"]).rpartition("/")[2]
    title = f"{log} against the model of {group.label}"
    offline = run.config.get("steps") == 0
    own = "its own log" if offline else "its own env"
    table: dict[str, np.ndarray] = {}
    panels: dict[str, dict[str, np.ndarray]] = {}
    for horizon, measured in saved["ahead"].items():
        error, bias, baseline = (
            np.array(measured[key], float).reshape(len(channels)) for key in ("error", "bias", "baseline")
        )
        ahead = f"{counted(int(horizon), 'step')} ahead"
        table |= {f"Error, {ahead}": error, f"Bias, {ahead}": bias, f"Unchanged, {ahead}": baseline}
        panels[ahead] = {f"On {log}": _ratio(error, baseline)}
        if not (offline and saved["fitted"]):  # Otherwise the run's own errors are those on this log.
            last = run.evaluations[-1]
            at_home = np.array([last.get(f"model/error_{horizon}/{name}") for name in channels], float)
            unchanged = np.array([last.get(f"model/baseline_{horizon}/{name}") for name in channels], float)
            table[f"Error in {own}, {ahead}"] = at_home
            panels[ahead][f"In {own}"] = _ratio(at_home, unchanged)

    first = next(iter(panels.values()))[f"On {log}"]
    worst = np.argsort(-np.nan_to_num(first), kind="stable")
    drawn = {ahead: {k: v[worst[:MAX_RANKED]] for k, v in panel.items()} for ahead, panel in panels.items()}
    note = (
        "The model was fitted to this log, but never to the steps that it is judged on here. "
        if saved["fitted"]
        else f"The model never saw this log. Where it errs more on the log than in {own}, the two differ, or "
        "the log visits states that the run did not. "
    )
    counts = " and ".join(f"{each['count']:,}" for each in saved["ahead"].values())
    note += f"From {run.path}, over {counts} stretches, with the worst channels first."
    if len(channels) > MAX_RANKED:
        note += f" {MAX_RANKED} of {len(channels)} are drawn."
    names = [channels[i] for i in worst[:MAX_RANKED]]
    yield Block(title, note, (f"log-errors-{index}", partial(figures.channel_errors, names, drawn)))
    note = "Errors are root mean square. Bias is the mean of the model less the log."
    cells = [[number(value if np.isfinite(value) else None) for value in column] for column in table.values()]
    rows = [[channels[i], *(column[i] for column in cells)] for i in worst]
    yield Block(f"{title}, in each channel's unit", note, columns=["Channel", *table], rows=rows, folded=True)

    traces = np.array([saved["truth"], saved["predicted"]], float)
    stretches = traces.reshape(2, -1, saved["stretch"], len(channels))
    # A step of NaN after each stretch breaks the line there.
    parted = np.pad(stretches, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    kept = np.sort(worst[:MAX_CHANNELS])
    truth, predicted = parted.reshape(2, -1, len(channels))[:, :-1, kept]
    note = "The model begins each stretch from the log's observation, and is given only its actions."
    draw = partial(figures.predictions, [channels[i] for i in kept], truth, predicted, "Log")
    yield Block(f"{title}, step by step", note, (f"log-traces-{index}", draw))


def _ratio(error: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """NaN where a channel never changes, or is never missed, which a log scale cannot show."""
    return np.divide(error, baseline, out=np.full(len(error), np.nan), where=(baseline > 0) & (error > 0))
