"""Adds finished runs to docs/results.csv, and redraws what docs/results.md shows of it."""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
import results_page

from rl_lab.results.records import RETURN, SECONDS, read_records

DOCS = Path(__file__).parent.parent / "docs"
TABLE, PAGE = DOCS / "results.csv", DOCS / "results.md"
KEY = ["env", "arm", "seed"]
CURVES = {"curve_steps": "step", "curve_seconds": SECONDS, "curve_returns": RETURN}


def arm(run):
    """The experiment's arm where it has them, or else the algorithm."""
    experiment = run.chosen.get("experiment", "").rpartition("/")[2]
    if experiment in ("ddpg_check", "ten_seeds"):
        return experiment
    if experiment == "precision":
        return f"{experiment}/{run.config['precision']}"
    if experiment == "engines":
        return f"{experiment}/{run.chosen['algorithm']}/{run.chosen['env/engine']}"
    name = run.chosen.get("experiment/arm") or run.chosen["algorithm"]
    if experiment == "dyna_transfer":
        return f"{experiment}/{name}"
    return name


def on_each_engine(run):
    """What `rl-lab eval RUN env/engine=bullet,mujoco` found."""
    if not arm(run).startswith("engines/"):
        return {}
    found = pd.read_csv(run.folder / "eval/summary.csv", index_col="env/engine")
    episodes = pd.read_csv(run.folder / "eval/episodes.csv", index_col="env/engine")
    fell = episodes.filter(like="ending/").any(axis=1).groupby(level=0).mean()
    return found.distance.round(2).add_prefix("distance_").to_dict() | fell.add_prefix("falls_").to_dict()


def row(run, step_ms):
    last = run.evaluations[-1]
    return {
        "env": run.config["env"]["name"],
        "arm": arm(run),
        "seed": run.config["seed"],
        "steps": run.step,
        "return": round(run.result["eval_return"], 2),
        "wall_seconds": round(run.result["wall_seconds"]),
        "cpu_seconds": round(run.result["cpu_seconds"]),
        "zoo_step_ms": step_ms,
        "distance": round(last.get("eval/distance", np.nan), 2),
        "episode_seconds": round(last.get("eval/seconds", np.nan), 2),
        **on_each_engine(run),
        **{name: " ".join(f"{x:.6g}" for x in run.column(key).round(1)) for name, key in CURVES.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    parser.add_argument(
        "--step-ms",
        type=float,
        help="a step of `scripts/benchmark sac-zoo` where they ran, for standard minutes",
    )
    options = parser.parse_args()
    found = read_records(options.folders) if options.folders else []
    known = pd.read_csv(TABLE, dtype=dict.fromkeys(CURVES, str)).to_dict("records")
    runs = pd.DataFrame([*known, *(row(run, options.step_ms) for run in found if run.finished)])
    runs = runs.drop_duplicates(KEY, keep="last").sort_values(KEY)
    runs.to_csv(TABLE, index=False)
    for name in CURVES:
        runs[name] = [np.array(curve.split(), float) for curve in runs[name]]
    results_page.draw(runs, pd.read_csv(DOCS / "peers.csv"), DOCS / "images")
    PAGE.write_text(
        re.sub(
            r"(<!-- (\w+) -->\n\n)(\|.*\n)+",
            lambda match: match[1] + results_page.table(match[2], runs),
            PAGE.read_text(),
        )
    )


main()
