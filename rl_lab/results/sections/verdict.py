"""What the seeds show, what they do not, and what could mislead."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import differing_keys
from rl_lab.results.sections.blocks import FEW_SEEDS, counted, estimated, number
from rl_lab.results.statistics import MAX_SEEDS, PairwiseTest

_SCORING_KEYS = ("env.task.", "env.kwargs.", "env.wrappers", "env.max_episode_steps")
_LABEL = attrgetter("label")


def env_verdict(env: EnvComparison) -> list[str]:
    """A paragraph on the final returns, and one on equal steps where those are not the same."""
    name = env.metric.name
    if not env.scored:
        unmeasured = any(run.state == "unmeasured" for group in env.groups for run in group.runs)
        return [f"No finished run has {name}." if unmeasured else "No run has finished."]
    if len(env.scored) == 1:
        (group,) = env.scored
        return [f"Final {name}: {estimated(env.final.samples[group].estimate)}, with {group.caption}."]
    if not env.unequal_steps:
        return [verdict(env.final, _LABEL, name)]
    shortest, *_, longest = sorted(env.scored, key=attrgetter("final_step"))
    unequal = (
        f"But the groups trained for unequal steps, from {shortest.final_step:,} ({shortest.label}) "
        f"to {longest.final_step:,} ({longest.label})."
    )
    when = f"At equal steps ({env.equal_step[0]:,.0f})"
    if not len(env.shared_steps):
        nearest = [group.near(env.equal_step, "step").max() for group in env.scored]
        when = f"No evaluation is at equal steps. At the nearest ({min(nearest):,.0f} to {max(nearest):,.0f})"
    final, equal = (verdict(test, _LABEL, name) for test in (env.final, env.at_equal_step))
    return [f"{final} {unequal}", f"{when}: {equal}"]


def verdict(test: PairwiseTest, label: Callable[[Any], str] = str, measure: str = "return") -> str:
    """Names a best group only if every other is shown to be behind. Otherwise it first says that."""
    top, *others = test.ranked()
    rivals = [key for key in others if not test.behind[key]]
    second = (rivals or others)[0]
    means = " against ".join(number(test.samples[key].mean) for key in (top, second))
    gap = f"Mean {measure} is {means}, a gap of {estimated(test.gap(*(top, second)[:: test.sign]))}."
    if not rivals:
        return f"{label(top)} is best: the seeds show {_listed([*map(label, others)])} to be behind. {gap}"
    behind = [label(key) for key in others if test.behind[key]]
    return (
        f"These seeds do not separate {label(top)} from {_listed([*map(label, rivals)])}. "
        f"{_more_seeds(test, top, second, 'the top two' if rivals[1:] else 'them')} {gap}"
        + (f" The seeds do show {_listed(behind)} to be behind." if behind else "")
    )


def _more_seeds(test: PairwiseTest, top: Any, second: Any, them: str) -> str:
    seeds = int(min(test.samples[key].seeds for key in (top, second)))
    if seeds == 1:
        return "One seed cannot show what is chance; about 2 more seeds each would find a large gap."
    if (needed := test.seeds_needed(top, second)) is None:
        return f"With this gap and spread, even {MAX_SEEDS} seeds each would not separate {them}."
    more = counted(needed - seeds, "more seed")
    return f"About {more} each ({needed} in all) would separate {them}, if the gap and the spread hold."


def _listed(labels: Sequence[str]) -> str:
    """Labels have commas of their own."""
    if len(labels) > 3:
        labels = [*labels[:2], f"{len(labels) - 2} others"]
    return " and ".join(labels)


def cautions(env: EnvComparison) -> Iterator[str]:
    tests = (env.final, env.at_equal_step)
    if any(test.behind[group] and len(group.finals) < FEW_SEEDS for test in tests for group in env.scored):
        yield (
            "The test takes a group's seeds to scatter about one mean. On a task where some seeds never "
            f"learn, confirm it with {FEW_SEEDS} or more."
        )
    if any(group.failed for group in env.scored):
        yield "Some seeds failed. The numbers describe those that finished, and may flatter their groups."
    if env.scored and any(run.state == "unmeasured" for group in env.groups for run in group.runs):
        yield f"Some runs finished without {env.metric.name}, and are left out."
    if scoring := [key for key in differing_keys(env.groups) if key.startswith(_SCORING_KEYS)]:
        listed = ", ".join(scoring[:3]) + ", …" * (len(scoring) > 3)
        yield f"The groups differ in {listed}, so their returns may not measure the same thing."
