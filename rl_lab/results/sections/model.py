"""The learned model's errors and predictions."""

import itertools
import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from rl_lab.core.errors import counted
from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import Group
from rl_lab.results.sections.blocks import Block, coloured, median_and_range, step_axis
from rl_lab.results.series import thinned
from rl_lab.results.wording import number

MAX_CHANNELS = 12
PREDICTIONS = "model_predictions.json"


def model_errors(env: EnvComparison) -> Iterator[Block]:
    modelled = [group for group in coloured(env) if group.final_means("model/error_")]
    if not modelled:
        return
    best = modelled[0]
    errors, baselines = best.final_means("model/error_"), best.final_means("model/baseline_")
    horizons = sorted((name for name in errors if name.isdigit()), key=int)
    panels: dict[str, list[figures.Curve]] = {}
    for horizon, group in itertools.product(horizons, modelled):
        history = group.near(group.steps, f"model/error_{horizon}")
        known = np.flatnonzero(np.isfinite(history).all(1))
        known = known[thinned(len(known))]
        if len(history := history[known]):
            curve = figures.Curve(group.legend, group.colour, group.steps[known], median_and_range(history))
            panels.setdefault(f"{counted(int(horizon), 'step')} ahead", []).append(curve)
    if panels:
        note = "The median and the range over seeds, on transitions that the model was never fitted to. "
        note += 'At 1 it is no better than "nothing changes".'
        drawn = [figures.Panel(c, step_axis(env), title, log=True, level=1) for title, c in panels.items()]
        draw = partial(figures.curve_panels, drawn, "Relative squared error", share_y=True)
        yield Block("The model's error", note, ("model-error", draw))
    yield from _predictions(best)
    if channels := list(dict.fromkeys(name.partition("/")[2] for name in errors if "/" in name)):
        cells = list(itertools.product(horizons, (errors, baselines)))
        yield Block(
            "The model's error in each channel",
            f"Root mean square, in the channel's own unit, at the end of {best.caption}.",
            columns=["Channel", *(f"{kind}, {h} ahead" for h in horizons for kind in ("Model", "Unchanged"))],
            rows=[[name, *(number(table.get(f"{h}/{name}")) for h, table in cells)] for name in channels],
            folded=True,
        )


def _predictions(group: Group) -> Iterator[Block]:
    title, run = "The model's predictions against the truth", group.finished[0]
    try:
        saved = json.loads((run.folder / PREDICTIONS).read_bytes())
        step, channels = int(saved["step"]), [str(name) for name in saved["channels"]]
        truth, predicted = np.array([saved["truth"], saved["predicted"]], float).reshape(2, -1, len(channels))
    except FileNotFoundError:
        return
    except (OSError, ValueError, KeyError, TypeError):
        yield Block(title, f"{run.path}/{PREDICTIONS} cannot be read.")
        return
    kept = thinned(len(channels), MAX_CHANNELS)
    note = f"One rollout along real actions, from {run.path} at step {step:,}."
    if len(kept) < len(channels):
        note += f" {len(kept)} of its {len(channels)} channels are shown, evenly spaced."
    draw = partial(
        figures.predictions, [channels[i] for i in kept], truth[:, kept], predicted[:, kept], "Simulator"
    )
    yield Block(title, note, ("model-predictions", draw))
