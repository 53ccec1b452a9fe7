"""Ranking by a metric other than the return, and drawing jobs that are still running."""

import json

import pytest
from report_kit import fake_run, fake_seeds, read_csv

import rl_lab
from rl_lab.app.verbs import report
from rl_lab.core.errors import UserError
from rl_lab.results import figures
from rl_lab.results.comparison import compare
from rl_lab.results.records import Metric
from rl_lab.results.report import sections
from rl_lab.runtime.folder import locked

SUCCESS, ERROR = "eval/success_rate", "eval/velocity_error"


@pytest.fixture
def sweep(tmp_path):
    """`sac` has the higher return. `ppo` succeeds more often, and errs less."""
    for env in ("maze", "arm"):
        for seed in range(3):
            for algorithm, final, success, error in (("sac", 100, 0.2, 5), ("ppo", 10, 0.9, 1)):
                metrics = {SUCCESS: success + seed / 100, ERROR: error + seed / 10}
                folder = tmp_path / f"{env}-{algorithm}-{seed}"
                fake_run(folder, final + seed, seed=seed, env=env, algorithm=algorithm, metrics=metrics)
    return tmp_path


def ranking(root, **options):
    table = rl_lab.summary(root, **options).query("env == 'maze'")
    return [(row.algorithm, round(row.mean, 3), row.behind_best) for row in table.itertuples()]


def test_the_metric_decides_the_order_and_who_is_behind(sweep):
    assert ranking(sweep) == [("sac", 101, False), ("ppo", 11, True)]
    assert ranking(sweep, metric=SUCCESS) == [("ppo", 0.91, False), ("sac", 0.21, True)]
    assert ranking(sweep, metric=ERROR, minimize=True) == [("ppo", 1.1, False), ("sac", 5.1, True)]


def test_every_part_of_the_page_knows_that_lower_is_better(sweep):
    across, _, maze, _ = sections(compare([sweep], 2.0, Metric(ERROR, minimize=True)))
    assert across.verdict[0].startswith("algorithm=ppo is best")
    assert maze.verdict[0].startswith("algorithm=ppo is best")
    assert f"Mean {ERROR} is 1.10 against 5.10, a gap of 4.00 [3." in maze.verdict[0]
    blocks = {block.title: block for block in maze.blocks}
    assert [(row[1], row[-1]) for row in blocks["Sample efficiency"].rows] == [
        ("3 of 3", ""),
        ("0 of 3", "yes"),
    ]
    assert blocks["Probability of improvement"].rows[0][1:] == ["", "\N{CHECK MARK} 1.00"]
    blocks["Learning curves"].figure[1](figure := figures.figures.Figure())
    assert figure.axes[0].get_ylabel() == ERROR
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([1.1, 1.1])


def test_the_advice_on_seeds_is_the_same_either_way_up(tmp_path):
    for algorithm, errors in (("sac", [1, 2, 4]), ("ppo", [3, 4, 6])):
        for seed, error in enumerate(errors):
            folder = tmp_path / f"{algorithm}{seed}"
            fake_run(folder, -error, seed=seed, algorithm=algorithm, metrics={ERROR: error})
    by_return, by_error = (sections(compare([tmp_path], None, m))[0] for m in (Metric(), Metric(ERROR, True)))
    assert "more seeds each" in by_return.verdict[0]
    assert by_error.verdict[0].partition("Mean")[0] == by_return.verdict[0].partition("Mean")[0]


def test_a_metric_from_between_evaluations_is_taken_at_its_latest(tmp_path):
    file = fake_run(tmp_path / "run", [0.0, 0.0]) / "metrics.jsonl"
    first, *rest = file.read_text().splitlines(keepends=True)
    file.write_text("".join([json.dumps(json.loads(first) | {"train/critic_loss": 7}) + "\n", *rest]))
    [record] = compare([tmp_path], metric=Metric("train/critic_loss")).records
    assert (record.column().tolist(), record.final) == ([7, 1], 1)


def test_runs_without_the_metric_are_named_and_an_unknown_one_is_refused(tmp_path, capsys):
    fake_run(tmp_path / "with", 1.0, metrics={SUCCESS: 0.5})
    fake_run(tmp_path / "without", 2.0, seed=1)
    fake_run(tmp_path / "other", 3.0, env="arm")
    assert report.main([str(tmp_path), "--metric", SUCCESS]) == 0
    printed = capsys.readouterr().out
    assert f"arm: No finished run has {SUCCESS}." in printed
    assert f"Final {SUCCESS}: 0.500, with algorithm=sac (1 seed, 1 unmeasured)" in printed
    runs = {row["folder"]: (row["state"], row[SUCCESS]) for row in read_csv(tmp_path / "report/runs.csv")}
    assert runs == {"with": ("finished", "0.5"), "without": ("unmeasured", ""), "other": ("unmeasured", "")}
    with pytest.raises(UserError, match=f"success_rate: no run has logged it. Did you mean '{SUCCESS}'"):
        rl_lab.summary(tmp_path, metric="success_rate")


def test_a_running_job_is_drawn_and_told_from_a_stopped_one(tmp_path):
    live = fake_run(tmp_path / "live", [1.0, 2.0, 3.0], status="running")
    fake_run(tmp_path / "stopped", [4.0, 5.0], seed=1, status="interrupted")
    with locked(live):
        [curves] = [b for b in sections(compare([tmp_path]))[0].blocks if b.title == "Learning curves"]
    curves.figure[1](figure := figures.figures.Figure())
    lines = {tuple(line.get_ydata()): line for line in figure.axes[0].lines}
    assert (lines[1, 2, 3].get_linestyle(), lines[1, 2, 3].get_marker()) == ("--", ">")
    assert lines[4, 5].get_linestyle() == ":"
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "algorithm=sac (0 seeds, 1 running, 1 unfinished)",
        "Still running",
    ]


def test_keys_without_effect_split_no_group(tmp_path):
    off = {"algorithm.hindsight.enabled": False, "algorithm.hindsight.share": 0.8}
    fake_seeds(tmp_path, "older", [1.0])
    fake_run(tmp_path / "off", 1.0, seed=1, settings=off)
    fake_run(tmp_path / "on", 0.0, settings=off | {"algorithm.hindsight.enabled": True})
    assert list(rl_lab.summary(tmp_path)["seeds"]) == [2, 1]
