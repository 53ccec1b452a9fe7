"""Grouping, labelling and counting, read from the table that Python users get."""

import shutil

import pandas as pd
import pytest
from report_kit import fake_run, fake_seeds

import rl_lab
from rl_lab.core.errors import UserError
from rl_lab.results.comparison import compare
from rl_lab.runtime.folder import ORIGIN, locked, read_record, write_record


def table(*folders, **arguments):
    return rl_lab.summary(*folders, **arguments).set_index("label")


def test_seeds_are_grouped_and_labelled_by_the_swept_keys_alone(tmp_path):
    for algorithm, base in (("sac", 10), ("dyna", 20)):
        for gamma in (0.9, 0.99):
            finals = [base - 100, base + gamma, base + gamma + 2, base + 900]
            settings = {"algorithm.gamma": gamma, "steps": 2000}
            fake_seeds(
                tmp_path,
                f"{algorithm}{gamma}",
                finals,
                algorithm=algorithm,
                settings=settings,
                typed=settings,
            )
    groups = table(tmp_path)
    assert groups["iqm"].to_dict() == pytest.approx(
        {
            "algorithm=dyna, algorithm.gamma=0.99": 21.99,
            "algorithm=dyna, algorithm.gamma=0.9": 21.9,
            "algorithm=sac, algorithm.gamma=0.99": 11.99,
            "algorithm=sac, algorithm.gamma=0.9": 11.9,
        }
    )
    assert groups["algorithm.gamma"].tolist() == [0.99, 0.9, 0.99, 0.9]
    assert groups["seeds"].tolist() == [4] * 4


def test_separate_commands_are_labelled_by_as_few_overrides_as_tell_them_apart(tmp_path):
    for algorithm, steps in (("sac", 9000), ("dyna", 1000)):
        typed = {"steps": steps}
        fake_run(
            tmp_path / algorithm, steps, algorithm=algorithm, settings=typed, typed=typed, sweep=algorithm
        )
    assert table(tmp_path).index.tolist() == ["algorithm=sac", "algorithm=dyna"]


def test_a_difference_that_was_never_typed_still_separates_and_labels(tmp_path):
    fake_seeds(tmp_path, "a", [1, 2], settings={"model.policy.hidden": [8, 8]})
    fake_seeds(tmp_path, "b", [3, 4], settings={"model.policy.hidden": [16]})
    assert table(tmp_path).index.tolist() == ["model.policy.hidden=[16]", "model.policy.hidden=[8,8]"]


def test_what_follows_the_seed_or_only_keeps_books_splits_no_group(tmp_path):
    for seed, steps in enumerate((1e6, 1000000)):
        settings = {
            "name": f"try-{seed}",
            "env.kwargs.seed": seed,
            "logger.project": f"p{seed}",
            "steps": steps,
        }
        fake_run(tmp_path / str(seed), 1, seed=seed, settings=settings)
    assert table(tmp_path)["seeds"].tolist() == [2]


@pytest.mark.parametrize(
    ("key", "typed", "groups"),
    [
        ("algorithm.n_step", "{}", 2),
        ("algorithm.n_step", None, 2),
        ("algorithm.n_step", "${{seed}}", 1),
        ("env.kwargs.level", "{}", 2),
        ("env.kwargs.level", None, 1),
        ("env.kwargs.maze_seed", "{}", 1),
    ],
)
def test_a_setting_that_happens_to_equal_the_seed_is_still_a_setting(tmp_path, key, typed, groups):
    for seed in (1, 3):
        overrides = {key: typed.format(seed)} if typed else {}
        fake_run(tmp_path / str(seed), 1, seed=seed, settings={key: seed}, typed=overrides)
    assert len(table(tmp_path)) == groups


def test_only_a_group_that_the_seeds_show_to_be_worse_is_behind_its_own_envs_best(tmp_path):
    finals = {"top": [99, 100, 101], "close": [97, 99, 101], "far": [0, 1, 2], "lone": [-500]}
    for name, values in finals.items():
        fake_seeds(tmp_path, name, values, algorithm=name)
    fake_seeds(tmp_path, "other", [-9, -8, -7], algorithm="other", env="pond")
    fake_run(tmp_path / "late", 0, algorithm="late", status="interrupted")
    groups = table(tmp_path)
    assert groups["behind_best"].dtype == bool
    assert groups[groups["behind_best"]].index.tolist() == ["algorithm=far"]
    # Student's t with 2 degrees of freedom is 4.303, and the standard error is 1 / sqrt(3).
    assert groups.iloc[0][["mean_low", "mean_high"]].tolist() == pytest.approx([97.516, 102.484], abs=1e-3)


def test_a_run_inside_another_runs_folder_is_found(tmp_path):
    fake_run(fake_run(tmp_path / "outer", 1) / "inner", 3, seed=1)
    assert table(tmp_path)["seeds"].tolist() == [2]


def test_a_seed_counts_once_unless_the_runs_are_named_apart(tmp_path):
    first, _ = fake_seeds(tmp_path / "sweep", "a", [1, 3], settings={"name": "before"})
    shutil.copytree(first, tmp_path / "sweep" / "copy")
    assert table(tmp_path, tmp_path / "sweep")[["seeds", "iqm"]].to_numpy().tolist() == [[2, 2]]
    assert [run["state"] for run in compare([tmp_path]).run_rows()] == ["finished", "finished", "repeat"]
    fake_seeds(tmp_path, "b", [5, 7], settings={"name": "after"})
    assert table(tmp_path)["iqm"].to_dict() == {"name=after": 6, "name=before": 2}


def test_returns_of_different_envs_never_meet_even_under_one_name(tmp_path):
    fake_seeds(tmp_path, "a", [1, 3], env="maze")
    fake_seeds(tmp_path, "b", [100, 300], env="urdf", settings={"env.urdf": "arm.urdf"})
    fake_seeds(tmp_path, "c", [-10, -30], env="urdf", settings={"env.urdf": "dog.urdf"})
    means = rl_lab.summary(tmp_path).set_index("env")["iqm"].to_dict()
    assert means == {"maze": 2, "urdf (arm.urdf)": 200, "urdf (dog.urdf)": -20}


@pytest.mark.parametrize(
    ("robots", "seeds"),
    [
        ([("a", "1111111"), ("moved", "1111111"), ("moved", "")], {"urdf": 3}),
        (
            [("a", "1111111"), ("a", "2222222"), ("a", "")],
            {"urdf (a #111111)": 1, "urdf (a #222222)": 1, "urdf (a)": 1},
        ),
    ],
)
def test_a_robot_is_known_by_its_files_content_where_that_was_recorded(tmp_path, robots, seeds):
    for seed, (path, digest) in enumerate(robots):
        run = fake_run(tmp_path / str(seed), 1, seed=seed, env="urdf", settings={"env.urdf": path})
        write_record(run / ORIGIN, read_record(run / ORIGIN) | {"kept": {"robot": digest}})
    assert rl_lab.summary(tmp_path).set_index("env")["seeds"].to_dict() == seeds


@pytest.mark.parametrize(
    ("key", "kept"),
    [
        ("data.path", "log"),
        ("teacher", "teacher"),
        ("init", "init"),
        ("env.run", "model"),
        ("env.objects.cup.urdf", "objects/cup"),
    ],
)
def test_another_input_under_the_same_path_is_another_group(tmp_path, key, kept):
    for seed, digest in enumerate(["1111111", "2222222", "2222222"]):
        fake_run(tmp_path / str(seed), 1, seed=seed, settings={key: "a"}, origin={"kept": {kept: digest}})
    assert table(tmp_path)["seeds"].to_dict() == {f"{key}=a #111111": 1, f"{key}=a #222222": 2}


@pytest.mark.parametrize(
    ("settings", "name", "labels"),
    [
        ({"env.token": "${oc.env:X}"}, "X", [f"env.token=${{oc.env:X}} #{d * 6}" for d in "12"]),
        ({}, "X", ["$X=#111111", "$X=#222222"]),
        ({"logger.entity": "${oc.env:X}"}, "X", ["algorithm=sac"]),
        ({}, "CUDA_VISIBLE_DEVICES", ["algorithm=sac"]),
    ],
)
def test_a_variable_that_differs_labels_its_groups_by_its_digest(tmp_path, settings, name, labels):
    for seed, digest in enumerate(["1111111", "2222222"]):
        fake_run(tmp_path / str(seed), 1, seed=seed, settings=settings, origin={"variables": {name: digest}})
    assert table(tmp_path).index.tolist() == labels


def test_a_seed_that_was_read_from_a_variable_is_a_seed(tmp_path):
    for digest in ("1111111", "2222222"):
        fake_run(tmp_path / digest, 1, seed="${oc.env:JOB}", origin={"variables": {"JOB": digest}})
    assert table(tmp_path)["seeds"].tolist() == [2]


def test_one_seed_has_no_interval_and_no_spread(tmp_path):
    fake_run(tmp_path / "only", 7.0)
    row = table(tmp_path / "only").iloc[0]
    assert (row["seeds"], row["iqm"]) == (1, 7)
    assert row[["iqm_low", "iqm_high", "std"]].isna().all()


def test_steps_to_a_target_count_the_seeds_that_never_reached_it(tmp_path):
    fake_seeds(tmp_path, "a", [[0, 9, 9], [0, 0, 9], [0, 0, 0]], algorithm="most")
    fake_seeds(tmp_path, "b", [[9, 0, 0], [0, 0, 0], [0, 0, 0]], algorithm="few")
    most, few = table(tmp_path, target=9).to_dict("records")
    assert (most["reached"], most["steps_to_target"], most["seconds_to_target"]) == (2, 3000, 30)
    assert few["reached"] == 1
    assert pd.isna(few["steps_to_target"])
    assert table(tmp_path)["target"].tolist() == pytest.approx([0.9 * 6] * 2)
    with pytest.raises(UserError, match="Did you mean 'maze'"):
        table(tmp_path, target={"mazes": 1})


def test_only_finished_runs_count_and_every_other_is_listed_with_its_reason(tmp_path):
    def run(seed, name, **arguments):
        return fake_run(tmp_path / name, 1000.0, seed=seed, **arguments)

    fake_seeds(tmp_path, "good", [1, 3])
    run(2, "failed", status="failed", error="the reward is nan")
    run(3, "interrupted", status="interrupted")
    run(4, "dead", status="running")
    run(5, "pending", status="pending")
    (run(6, "bad-result") / "result.json").write_text("{")
    (run(7, "bad-config") / "config.yaml").write_text("a: [")
    (run(8, "bad-metrics") / "metrics.jsonl").write_text('{"step": 1, "eval/mean_reward": \n')
    (run(9, "no-metrics") / "metrics.jsonl").unlink()
    (run(10, "no-config") / "config.yaml").unlink()
    fake_run(tmp_path / "nan", float("nan"), seed=11)
    live = run(12, "running", status="running")
    with (live / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 3000, "eval/mean_reward": 12')

    with locked(live):
        comparison = compare([tmp_path])
    runs = {row["folder"]: row for row in comparison.run_rows()}
    unreadable = ("bad-result", "bad-config", "bad-metrics", "no-metrics", "no-config", "nan")
    assert {name: row["state"] for name, row in runs.items()} == (
        {"good-0": "finished", "good-1": "finished"}
        | {state: state for state in ("failed", "interrupted", "dead", "pending", "running")}
        | dict.fromkeys(unreadable, "unreadable")
    )
    assert all(runs[name]["problem"] for name in (*unreadable, "failed"))
    assert (runs["running"]["return"], runs["running"]["latest_return"]) == (None, 1000)
    (group,) = comparison.group_rows()
    assert (group["iqm"], group["seeds"], group["failed"], group["unfinished"]) == (2, 2, 6, 3)


def test_a_failed_runs_traceback_is_listed_without_its_source(tmp_path):
    error = (
        'Traceback (most recent call last):\n  File "a.py", line 1, in step\n    pay = SECRET / 0\nOops: no'
    )
    fake_run(tmp_path / "a", 1, status="failed", error=error)
    (row,) = compare([tmp_path]).run_rows()
    assert "Oops: no" in row["problem"] and "SECRET" not in row["problem"]


def test_a_folder_without_runs_is_refused(tmp_path):
    with pytest.raises(UserError, match="no run is in or below"):
        rl_lab.summary(tmp_path)
