"""Writes a report: one page that needs no other file, its figures, and its tables."""

import base64
import dataclasses
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from rl_lab.core.errors import import_extra
from rl_lab.results.comparison import Comparison, EnvComparison, TaskComparison
from rl_lab.results.figures import WIDTH, save
from rl_lab.results.latex import as_latex
from rl_lab.results.outputs import OutputFolder
from rl_lab.results.sections import (
    ablation,
    across_envs,
    curves,
    model,
    model_log,
    returns,
    runs,
    search,
    verdict,
)
from rl_lab.results.sections.blocks import Block, Section
from rl_lab.results.series import STEP
from rl_lab.results.tables import write_csv

jinja2 = import_extra("jinja2", "report")

MAX_PROCESSES = 8


@dataclasses.dataclass(frozen=True)
class Drawing:
    """What the user asks of the figures.

    width: In inches.
    axis: The logged key that curves are drawn against. By default steps, and for evaluations wall time too.
    curves: Logged metrics to draw.
    """

    width: float = WIDTH
    axis: str | None = None
    curves: Sequence[str] = ()


AS_USUAL = Drawing()


def write_report(
    comparison: Comparison, title: str, folder: Path, command: Sequence[str], drawing: Drawing
) -> list[Section]:
    content = sections(comparison, command, drawing)
    anchored = list(zip(_slugs([section.title for section in content]), content, strict=True))
    drawings, tables = {}, {}
    for anchor, section in anchored:
        for table_file, block in zip(_table_files(anchor, section), section.blocks, strict=True):
            if block.figure:
                drawings[f"{anchor}-{block.figure[0]}"] = block.figure[1]
            if block.rows:
                caption = f"{section.title}: {block.title}. {block.note}"
                tables[table_file] = as_latex(block.columns, block.rows, block.text_columns, caption)
    files = [f"figures/{stem}.{kind}" for stem in drawings for kind in ("png", "pdf")]
    output = OutputFolder(folder, "report", ["index.html", "summary.csv", "runs.csv", *tables, *files])
    with output.staged() as staging:
        write_csv(staging / "summary.csv", comparison.group_rows())
        write_csv(staging / "runs.csv", comparison.run_rows())
        for name, latex in tables.items():
            (staging / name).write_text(latex, encoding="ascii")
        (staging / "figures").mkdir()
        # Drawing is most of a report's time, and Matplotlib cannot use threads.
        with ProcessPoolExecutor(min(len(drawings) or 1, os.cpu_count() or 1, MAX_PROCESSES)) as pool:
            stems = [staging / "figures" / stem for stem in drawings]
            pngs = pool.map(partial(save, width=drawing.width), drawings.values(), stems)
            pictures = {
                stem: base64.b64encode(png).decode() for stem, png in zip(drawings, pngs, strict=True)
            }
        page = _template().render(
            title=title,
            written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
            states=Counter(record.state for record in comparison.records),
            sections=anchored,
            pictures=pictures,
            picture_width=drawing.width / WIDTH,
            table_files=_table_files,
        )
        (staging / "index.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    return content


def _template() -> Any:
    text = resources.files("rl_lab.results").joinpath("report.html").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def sections(
    comparison: Comparison, command: Sequence[str] = ("rl-lab", "report", "DIR"), drawing: Drawing = AS_USUAL
) -> list[Section]:
    """`command` is the command line of this report, on which suggested commands build."""
    curves.require_drawable(comparison.envs, drawing.curves, drawing.axis)
    envs = [_env_section(env, command, drawing) for env in comparison.envs]
    every_run = Section("Runs", list(runs.run_tables(comparison)))
    return [*across_envs.across_envs(comparison.envs, drawing.axis or STEP), *envs, every_run]


def _env_section(env: EnvComparison, command: Sequence[str], drawing: Drawing) -> Section:
    blocks = [*returns.ranking(env), *returns.differing_tasks(env)]
    if env.rejudged:  # The curves are of each run's own task, so they are left out.
        blocks += returns.final_returns(env)
    else:
        blocks += _for_each_task(env, returns.equal_steps)
        blocks += curves.learning_curves(env, drawing.axis)
        blocks += search.search_trials(env)
        blocks += returns.final_returns(env)
        blocks += _for_each_task(env, returns.sample_efficiency)
    blocks += _for_each_task(env, returns.improvement)
    blocks += _for_each_task(env, ablation.sensor_ablation)
    if not env.rejudged:
        blocks += curves.training_curves(env, drawing.curves, drawing.axis or STEP)
    blocks += returns.reward_terms(env)
    blocks += model.model_errors(env)
    blocks += model_log.against_logs(env)
    blocks += ablation.differing_settings(env)
    cautions = [*verdict.cautions(env), *model_log.cautions(env)]
    return Section(env.name, blocks, verdict.env_verdict(env, command), cautions)


def _for_each_task(env: EnvComparison, part: Callable[[TaskComparison], Iterator[Block]]) -> Iterator[Block]:
    if len(env.tasks) == 1:
        yield from part(env.tasks[0])
        return
    for number, task in enumerate(env.tasks, 1):
        if len(task.scored) > 1:
            for block in part(task):
                yield dataclasses.replace(block, title=f"{block.title}, within task {number}")


def _table_files(anchor: str, section: Section) -> list[str]:
    """A name for each block. A count in its title is left out, so that a paper can go on including it."""
    titles = [re.sub(r": \d+$", "", block.title) if block.rows else "" for block in section.blocks]
    return [f"{anchor}-{slug}.tex" for slug in _slugs(titles)]


def _slugs(titles: Sequence[str]) -> list[str]:
    """For each title, a distinct name that is safe in a link and in a file name."""
    slugs: list[str] = []
    for title in titles:
        slug = re.sub(r"[^a-z0-9]+", "_", title.lower())[:48].strip("_") or "env"
        slugs.append(f"{slug}-{len(slugs)}" if slug in slugs else slug)
    return slugs
