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
from rl_lab.results.sections import ablation, across_envs, model, returns, runs, verdict
from rl_lab.results.sections.blocks import Section
from rl_lab.results.tables import write_csv

jinja2 = import_extra("jinja2", "report")

MAX_PROCESSES = 8


def write_report(comparison: Comparison, title: str, folder: Path) -> list[Section]:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    write_csv(folder / "summary.csv", comparison.group_rows())
    write_csv(folder / "runs.csv", comparison.run_rows())
    for stale in [*folder.glob("figures/*.png"), *folder.glob("figures/*.pdf")]:
        stale.unlink()

    content = sections(comparison)
    anchors = _anchors(content)
    drawings = {
        f"{anchor}-{block.figure[0]}": block.figure[1]
        for anchor, section in zip(anchors, content, strict=True)
        for block in section.blocks
        if block.figure
    }
    # Drawing is most of a report's time, and Matplotlib cannot use threads.
    with ProcessPoolExecutor(min(len(drawings) or 1, os.cpu_count() or 1, MAX_PROCESSES)) as pool:
        pngs = pool.map(save, drawings.values(), [folder / "figures" / stem for stem in drawings])
        pictures = {stem: base64.b64encode(png).decode() for stem, png in zip(drawings, pngs, strict=True)}

    template = resources.files("rl_lab.results").joinpath("report.html").read_text(encoding="utf-8")
    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = engine.from_string(template).render(
        title=title,
        written=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        states=Counter(record.state for record in comparison.records),
        sections=list(zip(anchors, content, strict=True)),
        pictures=pictures,
    )
    (folder / "index.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    return content


def sections(comparison: Comparison) -> list[Section]:
    found = [_env_section(env) for env in comparison.envs]
    if blocks := list(across_envs.across_envs(comparison.envs)):
        found.insert(0, Section("Across envs", blocks))
    return [*found, Section("Runs", list(runs.run_tables(comparison)))]


def _env_section(env: EnvComparison) -> Section:
    parts = [returns.ranking, returns.learning_curves, ablation.search_trials, returns.final_returns]
    parts += [returns.improvement, ablation.sensor_ablation, returns.reward_terms, model.model_errors]
    blocks = [block for part in (*parts, ablation.differing_settings) for block in part(env)]
    return Section(env.name, blocks, verdict.verdict(env), list(verdict.cautions(env)))


def _anchors(content: list[Section]) -> list[str]:
    """For each section, a distinct name that is safe in a link and in a file name."""
    anchors: list[str] = []
    for section in content:
        anchor = re.sub(r"[^a-z0-9]+", "_", section.title.lower())[:40].strip("_") or "env"
        anchors.append(f"{anchor}.{len(anchors)}" if anchor in anchors else anchor)
    return anchors
