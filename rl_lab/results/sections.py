"""What a report says, and in which order. Nothing here knows HTML or files."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rl_lab.results import figures
from rl_lab.results.comparison import Comparison, Contest, Standing
from rl_lab.results.groups import UNSET, by, differing_keys
from rl_lab.results.records import RETURN, SECONDS
from rl_lab.results.statistics import Estimate, difference, interquartile_mean, probability_of_improvement
from rl_lab.results.tables import as_text

MAX_ROWS_DRAWN, MAX_COMPARED, MAX_CHANNELS, MAX_POINTS = 20, 6, 12, 100
FEW_SEEDS = 5
PREDICTIONS = "model_predictions.json"
_SCORING_KEYS = ("env.task.", "env.kwargs.", "env.wrappers", "env.max_episode_steps")


@dataclass(frozen=True)
class Block:
    """A heading with any of a figure, a table and a note.

    text_columns: How many of the table's first columns hold text. The others hold numbers.
    colours: A swatch for each of the table's first rows.
    """

    title: str
    note: str = ""
    figure: tuple[str, Callable[[Any], None]] | None = None
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    text_columns: int = 1
    colours: Sequence[str] = ()
    folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    verdict: str = ""
    cautions: list[str] = field(default_factory=list)


def sections(comparison: Comparison) -> list[Section]:
    found = [_env_section(contest) for contest in comparison.contests]
    if blocks := list(_across_envs(comparison.contests)):
        found.insert(0, Section("Across envs", blocks))
    return [*found, Section("Runs", list(_runs(comparison)))]


def _env_section(contest: Contest) -> Section:
    parts = (_ranking, _curves, _trials, _finals, _improvement, _sensors, _terms, _model, _settings)
    blocks = [block for part in parts for block in part(contest)]
    return Section(contest.env, blocks, _verdict(contest), list(_cautions(contest)))


def _verdict(contest: Contest) -> str:
    if not contest.scored:
        return "No run has finished."
    best, *others = contest.scored
    verdict = f"{'Highest' if others else 'Final'} return: {_estimate(best.final)}, with {_named(best)}."
    if not others:
        return verdict
    lead = difference(best.finals, others[0].finals)
    if lead.low is None:
        return f"{verdict} One seed cannot show whether its lead over {_label(others[0])} is chance."
    overlap = ", so these seeds do not separate them" if lead.low <= 0 else ""
    return f"{verdict} Its lead over {_label(others[0])} is {_estimate(lead)}{overlap}."


def _cautions(contest: Contest) -> Iterator[str]:
    if any(1 < len(standing.finals) < FEW_SEEDS for standing in contest.scored):
        yield f"With fewer than {FEW_SEEDS} seeds, bootstrap intervals understate the uncertainty."
    if any(standing.failed for standing in contest.scored):
        yield "Some seeds failed. The numbers describe those that finished, and may flatter their groups."
    keys = differing_keys([standing.group for standing in contest.standings])
    if scoring := [key for key in keys if key.startswith(_SCORING_KEYS)]:
        listed = ", ".join(scoring[:3]) + ", …" * (len(scoring) > 3)
        yield f"The groups differ in {listed}, so their returns may not measure the same thing."


def _ranking(contest: Contest) -> Iterator[Block]:
    rows = [
        [
            _label(standing),
            _seeds(standing),
            _estimate(standing.final),
            *(_number(row[name]) for name in ("final_step", "wall_seconds")),
            f"{row['reached']} of {row['seeds']}",
            *(_number(row[name]) for name in ("steps_to_target", "seconds_to_target")),
        ]
        for standing, row in ((standing, contest.row(standing)) for standing in contest.standings)
    ]
    target = "a target" if contest.target is None else _number(contest.target)
    yield Block(
        "Groups",
        "Final return is the interquartile mean over seeds, with its 95% bootstrap interval. Steps and "
        f"seconds are medians. A seed reaches {target} at its first evaluation at or above it; the median is "
        "shown if more than half do.",
        columns=[
            "Group",
            "Seeds",
            "Final return",
            "Steps",
            "Seconds",
            f"Reached {target}",
            "at step",
            "at second",
        ],
        rows=rows,
        colours=[colour for _, colour in _coloured(contest)],
    )


def _curves(contest: Contest) -> Iterator[Block]:
    curves = []
    for standing, colour in _coloured(contest):
        others = [run for run in standing.group.runs if run.state not in ("finished", "repeat")]
        strays = [((r.column("step"), r.column(SECONDS)), r.column(RETURN)) for r in others if r.evaluations]
        if len(standing.steps):
            kept = _thinned(len(standing.steps))
            xs = standing.steps[kept], np.median(standing.history(SECONDS)[kept], 1)
            estimate = interquartile_mean(standing.history(RETURN)[kept])
            curves.append(figures.Curve(_named(standing), colour, xs, estimate, strays))
        elif strays:
            curves.append(figures.Curve(_named(standing), colour, [np.empty(0)] * 2, Estimate([]), strays))
    if curves:
        note = "Interquartile mean over finished seeds, with its 95% interval, at their median wall time."
        note += " Dotted lines are runs that have not finished." * any(curve.strays for curve in curves)
        note += _cut(len(figures.COLOURS), contest.standings)
        yield Block("Learning curves", note, ("curves", partial(figures.learning_curves, curves)))


def _finals(contest: Contest) -> Iterator[Block]:
    colours = dict(_coloured(contest))
    rows = [
        figures.Interval(
            _named(standing), colours.get(standing, figures.GREY), standing.final, standing.finals
        )
        for standing in contest.scored[:MAX_ROWS_DRAWN]
    ]
    if len(rows) > 1:
        note = "Dots are seeds, the line is their interquartile mean, and the bar is its 95% interval."
        draw = partial(figures.intervals, rows, "Final return")
        yield Block("Final return", note + _cut(MAX_ROWS_DRAWN, contest.scored), ("final", draw))


def _improvement(contest: Contest) -> Iterator[Block]:
    seeded = [standing for standing in contest.scored if len(standing.finals) > 1]
    if len(seeded) > 1:
        note = " Groups with one seed are left out." * (len(seeded) < len(contest.scored))
        yield _matrix(
            {_label(s): [s.finals] for s in seeded[:MAX_COMPARED]}, note + _cut(MAX_COMPARED, seeded)
        )


def _matrix(finals: dict[str, list[np.ndarray]], note: str) -> Block:
    """`finals` has, for each label, the final returns in each env."""
    cells = {}
    for first, second in itertools.combinations(finals, 2):
        chance = probability_of_improvement(list(zip(finals[first], finals[second], strict=True)))
        rest = (None if value is None else 1 - value for value in (chance.value, chance.high, chance.low))
        cells[first, second], cells[second, first] = _estimate(chance, 2), _estimate(Estimate(*rest), 2)
    return Block(
        "Probability of improvement",
        "The chance that a run of the row's group ends above one of the column's, with its 95% interval."
        + note,
        columns=["Group", *(f"over {number}" for number in range(1, len(finals) + 1))],
        rows=[
            [f"{number}. {first}", *(cells.get((first, second), "") for second in finals)]
            for number, first in enumerate(finals, 1)
        ],
    )


def _sensors(contest: Contest) -> Iterator[Block]:
    def sensors(standing: Standing) -> list[str]:
        nodes = standing.group.value("env.sensors")
        return [name for name, node in nodes.items() if node] if isinstance(nodes, dict) else []

    def rest(standing: Standing) -> str:
        settings = standing.group.settings
        return as_text(
            {k: settings[k] for k in sorted(settings) if not k.startswith(("env.sensors.", "name"))}
        )

    sets = {standing: set(sensors(standing)) for standing in contest.scored}
    if len(set(map(frozenset, sets.values()))) < 2:
        return
    always = set.intersection(*sets.values())
    varied = sorted(
        set.union(*sets.values()) - always, key=lambda n: (-sum(n in s for s in sets.values()), n)
    )
    rows = []
    for alike in by(contest.scored, rest).values():
        fullest, *others = sorted(alike, key=lambda standing: -len(sets[standing]))
        for standing in (fullest, *others):
            change = "" if standing is fullest else _estimate(difference(standing.finals, fullest.finals))
            marks = ["●" if name in sets[standing] else "" for name in varied]
            rows.append([_label(standing), *marks, _seeds(standing), _estimate(standing.final), change])
    yield Block(
        "Sensors",
        "The change is from the group with the most sensors and otherwise the same settings."
        + f" Every group has {', '.join(sorted(always))}." * bool(always),
        columns=[
            "Group",
            *(name.replace("_", "_\N{ZERO WIDTH SPACE}") for name in varied),
            "Seeds",
            "Final return",
            "Change",
        ],
        rows=rows,
    )


def _terms(contest: Contest) -> Iterator[Block]:
    drawn = [
        (_named(s), colour, sums)
        for s, colour in _coloured(contest)
        if (sums := s.at_the_end("eval/reward/"))
    ]
    if drawn:
        note = "What each term adds to an episode's return at the last evaluation, as the mean over seeds."
        yield Block("Reward terms", note, ("reward-terms", partial(figures.reward_terms, drawn)))
    totals = {standing: standing.at_the_end("eval/") for standing in contest.scored}
    names = dict.fromkeys(name for means in totals.values() for name in means)
    if shown := [name for name in names if name in ("distance", "seconds") or name.startswith("ending/")]:
        yield Block(
            "Episodes",
            "Means at the last evaluation. Distance is in metres forward.",
            columns=["Group", *shown],
            rows=[[_label(s), *(_number(means.get(name)) for name in shown)] for s, means in totals.items()],
        )


def _model(contest: Contest) -> Iterator[Block]:
    modelled = [(s, colour) for s, colour in _coloured(contest) if s.at_the_end("model/error_")]
    if not modelled:
        return
    best = modelled[0][0]
    errors, baselines = best.at_the_end("model/error_"), best.at_the_end("model/baseline_")
    horizons = sorted((name for name in errors if name.isdigit()), key=int)
    panels: dict[str, list[figures.Curve]] = {}
    for horizon, (standing, colour) in itertools.product(horizons, modelled):
        history = standing.history(f"model/error_{horizon}")
        known = np.flatnonzero(np.isfinite(history).all(1))
        known = known[_thinned(len(known))]
        if len(known):
            curve = figures.Curve(
                _named(standing), colour, [standing.steps[known]], interquartile_mean(history[known])
            )
            panels.setdefault(f"{horizon} step{'s' * (horizon != '1')} ahead", []).append(curve)
    if panels:
        note = (
            'On transitions that the model was never fitted to. At 1 it is no better than "nothing changes".'
        )
        yield Block("The model's error", note, ("model-error", partial(figures.model_errors, panels)))
    yield from _predictions(best)
    if channels := list(dict.fromkeys(name.partition("/")[2] for name in errors if "/" in name)):
        yield Block(
            "The model's error in each channel",
            f"Root mean square, in the channel's own unit, at the end of {_named(best)}.",
            columns=["Channel", *(f"{kind}, {h} ahead" for h in horizons for kind in ("Model", "Unchanged"))],
            rows=[
                [
                    name,
                    *(_number(table.get(f"{h}/{name}")) for h in horizons for table in (errors, baselines)),
                ]
                for name in channels
            ],
            folded=True,
        )


def _predictions(standing: Standing) -> Iterator[Block]:
    title, run = "The model's predictions against the truth", standing.group.finished[0]
    try:
        saved = json.loads((run.folder / PREDICTIONS).read_bytes())
        step, channels = int(saved["step"]), [str(name) for name in saved["channels"]]
        truth, predicted = np.array([saved["truth"], saved["predicted"]], float).reshape(2, -1, len(channels))
    except FileNotFoundError:
        return
    except (OSError, ValueError, KeyError, TypeError):
        yield Block(title, f"{run.path}/{PREDICTIONS} cannot be read.")
        return
    kept = _thinned(len(channels), MAX_CHANNELS)
    note = f"One rollout along real actions, from {run.path} at step {step:,}."
    note += f" {len(kept)} of its {len(channels)} channels are shown, evenly spaced." * (
        len(kept) < len(channels)
    )
    draw = partial(figures.predictions, [channels[i] for i in kept], truth[:, kept], predicted[:, kept])
    yield Block(title, note, ("model-predictions", draw))


def _trials(contest: Contest) -> Iterator[Block]:
    tried = [(run, s.group) for s in contest.scored for run in s.group.finished if run.trial is not None]
    if not tried:
        return
    tried.sort(key=lambda pair: pair[0].trial or 0)
    values = {"Trial": [run.trial for run, _ in tried]}
    values |= {key: [group.values[key] for _, group in tried] for key in tried[0][1].values}
    yield Block(
        "The search's trials",
        "The star is the best trial, and the line is the best so far. The best of many single runs is partly "
        "luck: run its settings on new seeds before you quote a return.",
        ("trials", partial(figures.trials, [run.result["eval_return"] for run, _ in tried], values)),
    )


def _settings(contest: Contest) -> Iterator[Block]:
    groups = [standing.group for standing in contest.standings[:MAX_COMPARED]]
    if keys := differing_keys(groups):
        yield Block(
            "Every setting that differs",
            _cut(MAX_COMPARED, contest.standings),
            columns=["Key", *(group.label for group in groups)],
            rows=[[key, *(as_text(group.settings.get(key, UNSET)) for group in groups)] for key in keys],
            text_columns=len(groups) + 1,
            folded=True,
        )


def _across_envs(all_contests: Sequence[Contest]) -> Iterator[Block]:
    """Returns of different envs are never mixed: each env's are first scaled to lie between 0 and 1."""
    contests = [contest for contest in all_contests if contest.scored]
    envs = [{standing.group.label: standing.finals for standing in contest.scored} for contest in contests]
    labels = [label for label in envs[0] if all(label in env for env in envs)] if envs else []
    if len(envs) < 2 or len(labels) < 2:
        return
    scaled: dict[str, list[np.ndarray]] = {label: [] for label in labels}
    for env in envs:
        returns = np.concatenate([env[label] for label in labels])
        for label in labels:
            scaled[label].append((env[label] - returns.min()) / (np.ptp(returns) or 1))
    scores = {label: interquartile_mean(*strata) for label, strata in scaled.items()}
    labels.sort(key=lambda label: -scores[label].value)
    rows = [
        figures.Interval(f"{label} ({len(runs)} runs)", figures.COLOURS[0], scores[label], runs)
        for label, runs in ((label, np.concatenate(scaled[label])) for label in labels)
    ]
    yield Block(
        "Score",
        f"The groups that finished in each of {', '.join(contest.env for contest in contests)}. "
        "In each env, 0 is their worst run and 1 their best. "
        "Intervals resample seeds within each env, and need two in each." + _cut(MAX_ROWS_DRAWN, rows),
        ("score", partial(figures.intervals, rows[:MAX_ROWS_DRAWN], "Scaled final return")),
        columns=["Group", "Interquartile mean"],
        rows=[[row.label, _estimate(row.estimate, 2)] for row in rows],
    )
    note = f" It is the mean over envs.{_cut(MAX_COMPARED, labels)}"
    yield _matrix({label: scaled[label] for label in labels[:MAX_COMPARED]}, note)


def _runs(comparison: Comparison) -> Iterator[Block]:
    runs = comparison.run_rows()
    for title, counted in (("Not counted", False), ("Finished", True)):
        texts = ["folder", "name", "label", "seed"] if counted else ["folder", "name", "state", "problem"]
        rows = [
            [
                *("" if run[column] is None else _last_lines(str(run[column])) for column in texts),
                *(_number(run[column]) for column in ("step", "return" if counted else "latest_return")),
            ]
            for run in runs
            if (run["state"] == "finished") == counted
        ]
        if rows:
            columns = [*map(str.capitalize, texts), "Step", "Return" if counted else "Latest return"]
            yield Block(f"{title}: {len(rows)}", columns=columns, rows=rows, text_columns=4, folded=counted)


def _coloured(contest: Contest) -> list[tuple[Standing, str]]:
    """The best groups. Colours go by label, so that they stay put when the ranking changes."""
    drawn = contest.standings[: len(figures.COLOURS)]
    colours = dict(
        zip(sorted(drawn, key=lambda standing: standing.group.label), figures.COLOURS, strict=False)
    )
    return [(standing, colours[standing]) for standing in drawn]


def _label(standing: Standing) -> str:
    return standing.group.label


def _seeds(standing: Standing) -> str:
    return ", ".join([str(len(standing.finals)), *_missing(standing)])


def _named(standing: Standing) -> str:
    seeds = f"{len(standing.finals)} seed{'s' * (len(standing.finals) != 1)}"
    return f"{_label(standing)} ({', '.join([seeds, *_missing(standing)])})"


def _missing(standing: Standing) -> list[str]:
    counts = {"failed": standing.failed, "unfinished": standing.unfinished}
    return [f"{count} {state}" for state, count in counts.items() if count]


def _cut(limit: int, items: Sequence[Any]) -> str:
    return f" The best {limit} of {len(items)} groups are shown." * (len(items) > limit)


def _thinned(count: int, limit: int = MAX_POINTS) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def _last_lines(text: str) -> str:
    """A traceback's end says what went wrong."""
    return text if len(text) <= 400 else f"…{text[-400:]}"


def _estimate(estimate: Estimate, decimals: int | None = None) -> str:
    value, low, high = (_number(part, decimals) for part in estimate)
    return value if estimate.low is None else f"{value} [{low}, {high}]"


def _number(value: float | None, decimals: int | None = None) -> str:
    """Three significant digits, or more before the point."""
    if value is None:
        return "\N{EN DASH}"
    if decimals is None:
        whole = isinstance(value, int) or not value
        decimals = 0 if whole else min(max(2 - math.floor(math.log10(abs(value))), 0), 6)
    return f"{value:,.{decimals}f}"
