"""What the settings are worth: sensors, and the trials of a search."""

from collections.abc import Iterator
from functools import partial

from rl_lab.results import figures
from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import UNSET, Group, by, differing_keys
from rl_lab.results.sections.blocks import MAX_COMPARED, Block, cut_note, estimated
from rl_lab.results.tables import as_text

_ABLATED = ("env.sensors.", "name")


def sensor_ablation(env: EnvComparison) -> Iterator[Block]:
    def sensors(group: Group) -> list[str]:
        nodes = group.value("env.sensors")
        return [name for name, node in nodes.items() if node] if isinstance(nodes, dict) else []

    def rest(group: Group) -> str:
        return as_text([i for i in sorted(group.settings.items()) if not i[0].startswith(_ABLATED)])

    sets = {group: set(sensors(group)) for group in env.scored}
    if len(set(map(frozenset, sets.values()))) < 2:
        return
    always = set.intersection(*sets.values())
    varied = sorted(
        set.union(*sets.values()) - always, key=lambda n: (-sum(n in s for s in sets.values()), n)
    )
    rows = []
    for alike in by(env.scored, rest).values():
        fullest, *others = sorted(alike, key=lambda group: -len(sets[group]))
        for group in (fullest, *others):
            change = "" if group is fullest else estimated(env.final.gap(group, fullest))
            marks = ["●" if name in sets[group] else "" for name in varied]
            seeds, final = f"{len(group.finals)}{group.uncounted}", env.final.samples[group].estimate
            rows.append([group.label, *marks, seeds, estimated(final), change])
    names = [name.replace("_", "_\N{ZERO WIDTH SPACE}") for name in varied]
    yield Block(
        "Sensors",
        "The change is from the group with the most sensors and otherwise the same settings. Its 95% "
        "intervals hold together, and one that spans 0 shows no effect either way."
        + f" Every group has {', '.join(sorted(always))}."
        * bool(always),
        columns=["Group", *names, "Seeds", f"Final {env.metric.name}", "Change"],
        rows=rows,
    )


def search_trials(env: EnvComparison) -> Iterator[Block]:
    tried = [(run, g) for g in env.scored for run in g.finished if run.trial is not None]
    if not tried:
        return
    tried.sort(key=lambda pair: pair[0].trial or 0)
    values = {"Trial": [run.trial for run, _ in tried]}
    values |= {key: [group.values[key] for _, group in tried] for key in tried[0][1].values}
    yield Block(
        "The search's trials",
        "The star is the best trial, and the line is the best so far. The best of many single runs is partly "
        "luck: run its settings on new seeds before you quote a return.",
        ("trials", partial(figures.trials, [run.final for run, _ in tried], values, env.metric)),
    )


def differing_settings(env: EnvComparison) -> Iterator[Block]:
    groups = env.groups[:MAX_COMPARED]
    if keys := differing_keys(groups):
        yield Block(
            "Every setting that differs",
            cut_note(MAX_COMPARED, env.groups),
            columns=["Key", *(group.label for group in groups)],
            rows=[[key, *(as_text(group.settings.get(key, UNSET)) for group in groups)] for key in keys],
            text_columns=len(groups) + 1,
            folded=True,
        )
