"""What the settings are worth: a table of sensors, and every setting that differs."""

from collections import Counter
from collections.abc import Iterator

from rl_lab.results.comparison import EnvComparison, TaskComparison
from rl_lab.results.groups import UNSET, Group, by, differing_keys
from rl_lab.results.sections.blocks import MAX_COMPARED, Block, cut_note
from rl_lab.results.tables import as_text
from rl_lab.results.wording import estimated

_ABLATED = ("env.sensors.", "name")


def sensor_ablation(task: TaskComparison) -> Iterator[Block]:
    def sensors(group: Group) -> list[str]:
        nodes = group.value("env.sensors")
        return [name for name, node in nodes.items() if node] if isinstance(nodes, dict) else []

    def rest(group: Group) -> str:
        return as_text([i for i in sorted(group.settings.items()) if not i[0].startswith(_ABLATED)])

    sets = {group: set(sensors(group)) for group in task.scored}
    if len(set(map(frozenset, sets.values()))) < 2:
        return
    uses = Counter(name for names in sets.values() for name in names)
    always = set.intersection(*sets.values())
    varied = sorted(uses.keys() - always, key=lambda name: (-uses[name], name))
    rows = []
    for alike in by(task.scored, rest).values():
        fullest, *others = sorted(alike, key=lambda group: -len(sets[group]))
        for group in (fullest, *others):
            change = "" if group is fullest else estimated(task.final.gap(group, fullest))
            marks = ["●" if name in sets[group] else "" for name in varied]
            seeds, final = f"{len(group.finals)}{group.uncounted}", task.final.samples[group].estimate
            rows.append([group.label, *marks, seeds, estimated(final), change])
    names = [name.replace("_", "_\N{ZERO WIDTH SPACE}") for name in varied]
    note = (
        "The change is from the group with the most sensors and otherwise the same settings. Its 95% "
        "intervals hold together. One that spans 0 shows no effect either way, and nor does a change that "
        "has too few seeds for an interval."
    )
    if always:
        note += f" Every group has {', '.join(sorted(always))}."
    columns = ["Group", *names, "Seeds", f"Final {task.metric.name}", "Change"]
    yield Block("Sensors", note, columns=columns, rows=rows)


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
