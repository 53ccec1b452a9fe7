"""Which of a search's settings mattered."""

import numpy as np
import pytest
from report_kit import drawn, fake_run

from rl_lab.results.comparison import compare
from rl_lab.results.importance import effects
from rl_lab.results.report import sections
from rl_lab.runtime.folder import SWEEP, write_record


def shown(settings, scores):
    return [key for key, effect in effects(settings, scores).items() if effect.shown]


def test_a_best_value_within_the_range_is_found_and_a_bystander_is_not():
    rng = np.random.default_rng(0)
    rate, option = rng.uniform(-5, -1, 60), rng.choice(["relu", "tanh"], 60)
    scores = -((rate + 3) ** 2) + (option == "relu") + rng.normal(0, 0.1, 60)
    scores[scores.argmin()] = -1e9
    settings = {"bystander": rate + rng.normal(0, 0.5, 60), "option": option, "rate": 10**rate}
    assert shown({key: values.tolist() for key, values in settings.items()}, scores) == ["rate", "option"]


def test_luck_seldom_marks_a_setting_and_equal_scores_never():
    rng = np.random.default_rng(0)
    searches = [{key: rng.random(20).tolist() for key in "abcde"} for _ in range(100)]
    assert sum(bool(shown(settings, rng.normal(size=20))) for settings in searches) <= 5
    assert set(effects(searches[0], [1.0] * 20).values()) == {(0, False)}


def test_the_report_needs_enough_trials_of_one_task_and_ranks_a_failed_one_last(tmp_path):
    def add(number, **settings):
        settings |= {"algorithm.lr": number + 1, "algorithm.tau": number * 7 % 5}
        status = "failed" if number > 12 else "finished"
        fake_run(tmp_path / f"trial-{number}", 100 - number, settings=settings, typed=settings, status=status)

    def block():
        return {b.title: b for b in sections(compare([tmp_path]))[0].blocks}.get("Which settings mattered")

    write_record(tmp_path / SWEEP, {"search": {}})
    for number in range(14):
        add(number)
    assert block().note.startswith("With 14 trials there is no telling") and not block().rows
    add(14)
    found = block()
    assert [[row[0], *row[2:]] for row in found.rows] == [
        ["algorithm.lr", "yes", "1 to 15", "1 to 3"],
        ["algorithm.tau", "", "0 to 4", "0 to 4"],
    ]
    assert [bar.get_width() for bar in drawn(found).axes[0].patches] == pytest.approx([1, 0], abs=0.05)
    fake_run(tmp_path / "trial-16", 0, settings={"env.wind": 2})
    assert block() is None
