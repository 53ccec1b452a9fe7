"""The page, its figures and its tables."""

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from report_kit import drawn, fake_run, fake_seeds, read_csv

import rl_lab
from rl_lab.app.verbs import report
from rl_lab.core.errors import UserError
from rl_lab.results.comparison import compare
from rl_lab.results.records import Metric
from rl_lab.results.report import sections
from rl_lab.runtime.folder import SWEEP, write_record

MARKUP = '<img src=x onerror="alert(1)"></td><script>alert(2)</script>'
FORMULA, MATHS = "=HYPERLINK(1)", r"_$\frac{$ é 机"


def blocks(root, env="maze"):
    return {b.title: b for s in sections(compare([root])) if s.title == env for b in s.blocks}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A report, by the command line, on runs with awkward names, one of which failed."""
    root = tmp_path_factory.mktemp("a & b")
    metrics = {f"eval/reward/{MATHS}": 1.0}
    for index, name in enumerate((MARKUP, FORMULA, MATHS)):
        fake_seeds(
            root, str(index), [index, index + 2], env="../up", settings={"name": name}, metrics=metrics
        )
    fake_run(
        root / "broken", 0, seed=5, env="../up", settings={"name": MARKUP}, status="failed", error=MARKUP
    )
    (root / "report" / "figures").mkdir(parents=True)
    (root / "report" / "figures" / "mine.png").touch()
    script = (
        "import sys; from rl_lab.app.cli import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, "report", root], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("False\n"), "the report should not pay for importing torch"
    return root / "report"


def test_the_figures_are_files_with_safe_names_beside_the_users_own(written):
    files = {file.name: file.read_bytes() for file in (written / "figures").iterdir()}
    assert set(files) == {
        f"up-{n}.{kind}" for n in ("curves", "final", "reward-terms") for kind in ("png", "pdf")
    } | {"mine.png"}
    assert files["up-curves.png"].startswith(b"\x89PNG")
    assert b"/FontFile2" in files["up-curves.pdf"]
    assert b"/Type3" not in files["up-curves.pdf"]


def test_the_csv_is_the_dataframe_but_that_a_formula_stays_text(written):
    assert [row["name"] for row in read_csv(written / "summary.csv")] == [MATHS, f"'{FORMULA}", MARKUP]
    frame = rl_lab.summary(written.parent)
    assert frame["name"].tolist() == [MATHS, FORMULA, MARKUP]
    pd.testing.assert_frame_equal(
        pd.read_csv(written / "summary.csv").drop(columns="name"), frame.drop(columns="name")
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_the_page_stands_alone_and_shows_names_as_text(written, tmp_path):
    alone = shutil.copy(written / "index.html", tmp_path / "alone.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 420, "height": 800})
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(alone.as_uri())

        assert events == [alone.as_uri()]
        assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 1000)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        groups = page.locator("table").first.locator("tbody tr")
        assert groups.nth(0).locator("td").all_inner_texts()[:3] == [
            f"name={MATHS}",
            "2",
            "3.00 [-9.71, 15.7]",
        ]
        assert groups.nth(2).locator("td").all_inner_texts()[:2] == [f"name={MARKUP}", "2, 1 failed"]
        assert page.locator("tr", has_text="broken").locator("td").nth(3).inner_text() == MARKUP
        finished = page.get_by_role("cell", name="2-1", exact=True)
        assert not finished.is_visible()
        page.get_by_text("Finished: 6").click()
        assert finished.is_visible()
        browser.close()


def test_curves_have_a_band_only_from_several_finished_seeds(tmp_path):
    fake_seeds(tmp_path, "a", [[0, 2, 4], [2, 4, 8]])
    fake_run(tmp_path / "a-late", [500, 500], seed=2, status="interrupted")
    fake_run(tmp_path / "b", [1, 1, 1], algorithm="ddpg")
    figure = drawn(blocks(tmp_path)["Learning curves"])
    by_step, by_time = figure.axes
    assert [line.get_xydata().tolist() for line in by_step.lines] == [
        [[1000, 1], [2000, 3], [3000, 6]],
        [[1000, 1], [2000, 1], [3000, 1]],
        [[1000, 500], [2000, 500]],
    ]
    assert by_time.lines[0].get_xdata().tolist() == [10, 20, 30]
    assert len(by_step.collections) == 1
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "algorithm=sac (2 seeds, 1 unfinished)",
        "algorithm=ddpg (1 seed)",
    ]
    assert len(drawn(blocks(tmp_path)["Final return"]).axes[0].patches) == 1
    assert "Probability of improvement" not in blocks(tmp_path)


def test_a_sweep_in_which_nothing_has_finished_gives_a_report(tmp_path, capsys):
    fake_run(tmp_path / "a", [1, 2], status="interrupted")
    fake_run(tmp_path / "b", [], status="pending", algorithm="ddpg")
    assert report.main([str(tmp_path)]) == 0
    assert "No run has finished" in capsys.readouterr().out
    assert [(row["seeds"], row["iqm"]) for row in read_csv(tmp_path / "report/summary.csv")] == [
        ("0", "")
    ] * 2


def test_the_verdict_and_the_matrix_do_not_claim_more_than_the_seeds_show(tmp_path):
    fake_seeds(tmp_path, "a", [1, 3, 8])
    fake_seeds(tmp_path, "b", [2, 2, 5], algorithm="ddpg")
    (section, _) = sections(compare([tmp_path]))
    assert section.verdict[0].startswith("These seeds do not separate algorithm=sac from algorithm=ddpg.")
    first, second = blocks(tmp_path)["Probability of improvement"].rows
    assert (first[0], first[2][:4], second[1][:4]) == ("1. algorithm=sac", "0.56", "0.44")  # 5 pairs of 9.


@pytest.mark.parametrize(
    ("finals", "said"),
    [
        ({"a": [20, 21, 22], "b": [0, 1, 2]}, r"algorithm=a is best: .* 21.0 against 1.00, a gap of 20.0 \["),
        (
            {"a": [18, 16], "b": [9, 4]},
            r"These seeds do not separate .* About 1 more seed each \(3 in all\)",
        ),
        (
            {"a": [100, 101], "b": [0, 1]},
            r"These seeds do not .* algorithm=a leads.* gap of 100\. .* up to 12.5% of sweeps.* \(3 in all\)",
        ),
        ({"a": [5, 5, 5], "b": [5, 5, 5]}, "These seeds do not separate .* They tie"),
        ({"a": [9, 21], "b": [8, 21]}, "These seeds do not separate .* even 100 seeds"),
        ({"a": [900], "b": [1, 2, 3]}, "These seeds do not separate .* One seed cannot .* 2 more"),
        (
            {"a": [20, 21, 22], "b": [19, 20, 21], "c": [0, 1, 2]},
            "These seeds do not separate algorithm=a from algorithm=b. .* show algorithm=c to be behind",
        ),
    ],
)
def test_the_verdict_names_a_best_group_only_if_all_others_are_shown_behind(tmp_path, finals, said):
    for name, values in finals.items():
        fake_seeds(tmp_path, name, values, algorithm=name)
    (verdict,) = sections(compare([tmp_path]))[0].verdict
    assert re.match(said, verdict)


@pytest.mark.parametrize(
    ("every", "when"),
    [(2000, r"At equal steps \(2,000\)"), (5000, r"No evaluation is at equal steps.*3,000 to 5,000\)")],
)
def test_groups_trained_for_unequal_steps_are_compared_at_equal_steps_too(tmp_path, every, when):
    fake_seeds(tmp_path, "long", [[e, e, 100 + e] for e in (0, 1, 2)], algorithm="ddpg", every=every)
    fake_seeds(tmp_path, "short", [[0, 50 + e, 50 + e] for e in (0, 1, 2)], algorithm="dyna")
    final, equal = sections(compare([tmp_path]))[0].verdict
    assert re.match(rf"algorithm=ddpg is best.* unequal steps, from 3,000 .* to {3 * every:,} ", final)
    assert re.match(f"{when}: algorithm=dyna is best.* 51.0 against 1.00", equal)
    assert [row[-1] for row in blocks(tmp_path)["At equal steps"].rows] == ["", "yes"]
    flags = rl_lab.summary(tmp_path)[["behind_best", "behind_at_equal_steps"]]
    assert flags.to_numpy().tolist() == [[False, True], [True, False]]


def test_sample_efficiency_is_tested_on_the_evaluations_that_all_runs_share(tmp_path):
    fake_seeds(tmp_path, "slow", [[e, 100 + e] for e in (0, 1, 2)], algorithm="ddpg", every=2020)
    fake_seeds(tmp_path, "quick", [[0, 80 + e, 99, 99 + e] for e in (0, 1, 2)], algorithm="dyna")
    assert len(sections(compare([tmp_path]))[0].verdict) == 1, "4,040 steps are as many as 4,000"
    slow, quick = blocks(tmp_path)["Sample efficiency"].rows
    assert (slow[2], slow[4][:4], slow[5]) == ("4,040", "51.0", "yes")
    assert (quick[2], quick[4][:4], quick[5]) == ("3,000", "90.5", "")


def test_across_envs_each_counts_equally_whatever_its_scale(tmp_path):
    for env, sac, ddpg in (("big", [9000, 10000], [0, 1000]), ("small", [-2, -2], [-1, -1])):
        fake_seeds(tmp_path, f"{env}-sac", sac, env=env)
        fake_seeds(tmp_path, f"{env}-ddpg", ddpg, env=env, algorithm="ddpg")
    fake_seeds(tmp_path, "lone", [1e6, 1e6], env="big", algorithm="ppo")
    across = blocks(tmp_path, "Across envs")
    # Scaled, SAC has 0.9, 1, 0, 0 and DDPG has 0, 0.1, 1, 1.
    assert [(label, score[:4]) for label, score, _ in across["Score"].rows] == [
        ("algorithm=ddpg (4 runs)", "0.53"),
        ("algorithm=sac (4 runs)", "0.47"),
    ]
    assert across["Probability of improvement"].rows[0][2] == "0.50"


def test_the_sensor_table_compares_each_set_with_the_fullest_of_its_kind(tmp_path):
    for algorithm, names, final in (
        ("sac", "motors imu", 10),
        ("sac", "motors", 4),
        ("td3", "motors imu", 3),
    ):
        settings = {f"env.sensors.{name}.noise": 0 for name in names.split()} | {"env.sensors.gone": None}
        settings["env._target_"] = "rl_lab.envs.robots.RobotEnv"
        choice = {"env/sensors": f"[{names.replace(' ', ',')}]"}
        fake_seeds(
            tmp_path,
            algorithm + names,
            [final - 1, final, final + 1],
            algorithm=algorithm,
            settings=settings,
            typed=choice,
        )
    table = blocks(tmp_path)["Sensors"]
    assert table.columns == ["Group", "imu", "Seeds", "Final return", "Change"]
    assert [(row[0], row[1], row[-1]) for row in table.rows] == [
        ("algorithm=sac, env/sensors=[motors,imu]", "●", ""),
        ("algorithm=sac, env/sensors=[motors]", "", "-6.00 [-10.0, -1.97]"),
        ("algorithm=td3, env/sensors=[motors,imu]", "●", ""),
    ]


def test_reward_terms_and_the_models_errors_come_from_the_metrics(tmp_path):
    for seed in (0, 1):
        totals = {"eval/reward/speed": 10.0 + 2 * seed, "eval/reward/power": -1.0, "eval/distance": 3.0}
        metrics = {"model/error_1": 0.25, "model/error_1/x": 0.1 + 0.2 * seed, "model/baseline_1/x": 0.5}
        fake_run(tmp_path / str(seed), 1, seed=seed, algorithm="dyna", metrics=metrics)
        with (tmp_path / str(seed) / "metrics.jsonl").open("a") as file:  # An evaluation between two fits.
            print(json.dumps({"step": 2100} | {"eval/mean_reward": 1} | totals), file=file)
    saved = {"step": 5, "channels": ["x", "y"], "truth": [[1, 2], [3, 4]], "predicted": [[5, 6], [7, 8]]}
    (tmp_path / "0" / "model_predictions.json").write_text(json.dumps(saved))
    found, title = blocks(tmp_path), "The model's predictions against the truth"
    assert [bar.get_width() for bar in drawn(found["Reward terms"]).axes[0].patches] == [11, -1]
    assert found["Episodes"].rows == [["algorithm=dyna", "3.00"]]
    assert found["The model's error in each channel"].rows == [["x", "0.200", "0.500"]]
    assert drawn(found["The model's error"]).axes[0].lines[0].get_ydata().tolist() == [0.25] * 3
    assert [line.get_ydata().tolist() for line in drawn(found[title]).axes[1].lines] == [[2, 4], [6, 8]]
    (tmp_path / "0" / "model_predictions.json").write_text("{")
    assert "cannot be read" in blocks(tmp_path)[title].note


def test_a_searchs_trials_are_drawn_in_order_with_the_best_so_far(tmp_path):
    for trial, (rate, final) in enumerate([(1e-3, 2), (1e-5, 1), (1e-2, 5)]):
        settings = {"algorithm.lr": rate}
        fake_run(tmp_path / f"trial-{trial + 9}", final, settings=settings, typed=settings)
    assert "The search's trials" not in blocks(tmp_path)
    write_record(tmp_path / SWEEP, {"search": {}})
    progress, rates = drawn(blocks(tmp_path)["The search's trials"]).axes
    assert progress.lines[-1].get_ydata().tolist() == [2, 2, 5]
    assert (rates.get_xlabel(), rates.get_xscale()) == ("algorithm.lr", "log")
    assert rates.lines[0].get_xydata().tolist() == [[1e-3, 2], [1e-5, 1], [1e-2, 5]]


def test_a_searchs_finalists_alone_are_ranked_and_by_its_own_metric(tmp_path):
    def seeds(folder, name, rate, errors, first_seed=0):
        for seed, error in enumerate(errors, first_seed):
            settings = {"algorithm.lr": rate}
            more = {"settings": settings, "typed": settings, "metrics": {"eval/error": error}}
            fake_run(folder / f"{name}_seed-{seed}", 0.0, seed=seed, **more)

    seeds(tmp_path, "trial-0000", 0.1, [7, 9])
    seeds(tmp_path, "trial-0001", 0.2, [0, 2])
    seeds(tmp_path / "final", "trial-0001", 0.2, [4, 5, 6], 1000)
    seeds(tmp_path / "final", "default", 0.3, [20, 21, 22], 1000)
    write_record(tmp_path / SWEEP, {"search": {"metric": "eval/error", "direction": "minimize"}})
    assert rl_lab.summary(tmp_path)[["label", "mean", "behind_best"]].to_numpy().tolist() == [
        ["finalist=trial-0001", 5, False],
        ["finalist=default", 21, True],
    ]
    section = sections(compare([tmp_path], metric=Metric("eval/error", minimize=True)))[0]
    [trials] = [block for block in section.blocks if block.title == "The search's trials"]
    assert drawn(trials).axes[1].lines[0].get_xydata().tolist() == [[0.1, 8], [0.2, 1]]


@pytest.mark.parametrize("targets", [["high"], ["nan"], ["1", "maze=2"]])
def test_a_bad_target_is_refused_before_anything_is_written(tmp_path, targets):
    fake_run(tmp_path / "a", 1)
    with pytest.raises(UserError, match="--target"):
        report.main([str(tmp_path), *(f"--target={target}" for target in targets)])
    assert not (tmp_path / "report").exists()
