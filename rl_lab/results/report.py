"""Writes a report: one page that needs no other file, its figures, and its tables."""

import base64
import os
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from importlib import resources
from pathlib import Path

from rl_lab.core.errors import import_extra
from rl_lab.results.comparison import Comparison, EnvComparison
from rl_lab.results.figures import save
from rl_lab.results.outputs import OutputFolder
from rl_lab.results.sections import ablation, across_envs, model, model_log, returns, runs, verdict
from rl_lab.results.sections.blocks import Section
from rl_lab.results.tables import write_csv

jinja2 = import_extra("jinja2", "report")

MAX_PROCESSES = 8


def write_report(comparison: Comparison, title: str, folder: Path) -> list[Section]:
    content = sections(comparison)
    anchors = _anchors(content)
    drawings = {
        f"{anchor}-{block.figure[0]}": block.figure[1]
        for anchor, section in zip(anchors, content, strict=True)
        for block in section.blocks
        if block.figure
    }
    files = [f"figures/{stem}.{kind}" for stem in drawings for kind in ("png", "pdf")]
    output = OutputFolder(folder, "report", ["index.html", "summary.csv", "runs.csv", *files])
    with output.staged() as staging:
        write_csv(staging / "summary.csv", comparison.group_rows())
        write_csv(staging / "runs.csv", comparison.run_rows())
        (staging / "figures").mkdir()
        # Drawing is most of a report's time, and Matplotlib cannot use threads.
        with ProcessPoolExecutor(min(len(drawings) or 1, os.cpu_count() or 1, MAX_PROCESSES)) as pool:
            pngs = pool.map(save, drawings.values(), [staging / "figures" / stem for stem in drawings])
            pictures = {
                stem: base64.b64encode(png).decode() for stem, png in zip(drawings, pngs, strict=True)
            }
        page = _page(comparison, title, list(zip(anchors, content, strict=True)), pictures)
        (staging / "index.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    return content


def _page(
    comparison: Comparison, title: str, content: list[tuple[str, Section]], pictures: dict[str, str]
) -> str:

    template = resources.files("rl_lab.results").joinpath("report.html").read_text(encoding="utf-8")
    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return engine.from_string(template).render(
        title=title,
        written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        states=Counter(record.state for record in comparison.records),
        sections=content,
        pictures=pictures,
    )


def sections(comparison: Comparison) -> list[Section]:
    every_run = Section("Runs", list(runs.run_tables(comparison)))
    return [*across_envs.across_envs(comparison.envs), *map(_env_section, comparison.envs), every_run]


def _env_section(env: EnvComparison) -> Section:
    parts = [returns.ranking, returns.equal_steps, returns.learning_curves, ablation.search_trials]
    parts += [returns.final_returns, returns.sample_efficiency, returns.improvement, ablation.sensor_ablation]
    parts += [returns.reward_terms, model.model_errors, model_log.against_logs, ablation.differing_settings]
    blocks = [block for part in parts for block in part(env)]
    return Section(
        env.name, blocks, verdict.env_verdict(env), [*verdict.cautions(env), *model_log.cautions(env)]
    )


def _anchors(content: list[Section]) -> list[str]:
    """For each section, a distinct name that is safe in a link and in a file name."""
    anchors: list[str] = []
    for section in content:
        anchor = re.sub(r"[^a-z0-9]+", "_", section.title.lower())[:40].strip("_") or "env"
        anchors.append(f"{anchor}.{len(anchors)}" if anchor in anchors else anchor)
    return anchors
