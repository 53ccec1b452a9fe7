"""What the seeds show, what they do not, and what could mislead."""

import os
import shlex
from collections.abc import Iterator, Sequence
from operator import attrgetter

from rl_lab.core.meaning import summarise
from rl_lab.results.comparison import EnvComparison, TaskComparison, task_differences
from rl_lab.results.verdict import verdict
from rl_lab.results.wording import estimated

_LABEL = attrgetter("label")


def env_verdict(env: EnvComparison, command: Sequence[str]) -> list[str]:
    """`command` is the command line of this report."""
    if not env.scored:
        unmeasured = any(run.state == "unmeasured" for group in env.groups for run in group.runs)
        return [f"No finished run has {env.metric.name}." if unmeasured else "No run has finished."]
    tasks = [task for task in env.tasks if task.scored]
    if env.rejudged:
        return [_final_verdict(tasks[0]), f"Each policy was evaluated on {env.rejudged}."]
    if len(tasks) == 1:
        return _task_verdict(tasks[0])

    first, second = (task.scored[0] for task in tasks[:2])
    run = first.finished[0].folder
    paragraphs = [
        f"No winner can be named: the groups were judged on {len(tasks)} different tasks. Between "
        f"{first.label} (there) and {second.label} (here): {summarise(task_differences(first, second))}.",
        "To evaluate every policy on the task of one run, such as the former: "
        + shlex.join([*command, "--task-of", min(str(run), os.path.relpath(run), key=len)]),
    ]
    for number, task in enumerate(tasks, 1):
        if len(task.scored) > 1:
            paragraphs.append(f"Within task {number}: {' '.join(_task_verdict(task))}")
    return paragraphs


def _final_verdict(task: TaskComparison) -> str:
    name = task.metric.name
    if len(task.scored) == 1:
        (group,) = task.scored
        return f"Final {name}: {estimated(task.final.samples[group].estimate)}, with {group.caption}."
    sentence = verdict(task.final, _LABEL, name).sentence
    if task.unequal_steps:
        shortest, *_, longest = sorted(task.scored, key=attrgetter("final_step"))
        sentence += (
            f" But the groups trained for unequal steps, from {shortest.final_step:,} ({shortest.label}) "
            f"to {longest.final_step:,} ({longest.label})."
        )
    return sentence


def _task_verdict(task: TaskComparison) -> list[str]:
    """A paragraph on the final returns, and one on equal steps where those are not the same."""
    if not task.unequal_steps:
        return [_final_verdict(task)]
    when = f"At equal steps ({task.equal_step[0]:,.0f})"
    if not len(task.shared_steps):
        nearest = [group.near(task.equal_step, "step").max() for group in task.scored]
        when = f"No evaluation is at equal steps. At the nearest ({min(nearest):,.0f} to {max(nearest):,.0f})"
    return [_final_verdict(task), f"{when}: {verdict(task.at_equal_step, _LABEL, task.metric.name).sentence}"]


def cautions(env: EnvComparison) -> Iterator[str]:
    if any(group.failed for group in env.scored):
        yield "Some seeds failed. The numbers describe those that finished, and may flatter their groups."
    if env.scored and any(run.state == "unmeasured" for group in env.groups for run in group.runs):
        yield f"Some runs finished without {env.metric.name}, and are left out."
