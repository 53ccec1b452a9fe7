"""What the seeds of some groups show, in words."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from rl_lab.core.errors import counted
from rl_lab.results.statistics import MAX_SEEDS, PairwiseTest, sample
from rl_lab.results.wording import estimated, listed, number


class Verdict(NamedTuple):
    """`best` is the group that is shown to be ahead, if any is."""

    best: Any
    sentence: str


def judge(
    scores: Mapping[str, ArrayLike], against: str, measure: str = "return", minimize: bool = False
) -> Verdict:
    """Whether the group `against` differs from the leader of the others. `scores` has each seed's, by label.

    The test allows for the leader having been picked from among the others.
    """
    test = PairwiseTest({label: sample(seeds) for label, seeds in scores.items()}, -1 if minimize else 1)
    leader = next(label for label in test.ranked() if label != against)
    first, second = (label for label in test.ranked() if label in (leader, against))
    if test.ahead(first, second):
        gap = _gap(test, first, second, measure)
        return Verdict(first, f"The seeds show {first} to be ahead of {second}. {gap}")
    lead = _lead(test, first, second, str, measure)
    return Verdict(None, f"These seeds do not separate {first} from {second}. {lead}")


def verdict(test: PairwiseTest, label: Callable[[Any], str] = str, measure: str = "return") -> Verdict:
    """Names a best group only if every other is shown to be behind. Otherwise it first says that."""
    top, *others = test.ranked()
    rivals = [key for key in others if not test.behind[key]]
    behind = listed([label(key) for key in others if test.behind[key]])
    if not rivals:
        gap = _gap(test, top, others[0], measure)
        return Verdict(top, f"{label(top)} is best: the seeds show {behind} to be behind. {gap}")
    sentence = f"These seeds do not separate {label(top)} from {listed([label(key) for key in rivals])}. "
    sentence += _lead(test, top, rivals[0], label, measure)
    if behind:
        sentence += f" The seeds do show {behind} to be behind."
    return Verdict(None, sentence)


def _gap(test: PairwiseTest, first: Any, second: Any, measure: str) -> str:
    means = " against ".join(number(test.samples[key].mean) for key in (first, second))
    gap = test.gap(first, second) if test.sign > 0 else test.gap(second, first)
    return f"Mean {measure} is {means}, a gap of {estimated(gap)}."


def _lead(test: PairwiseTest, first: Any, second: Any, label: Callable[[Any], str], measure: str) -> str:
    """Of a lead that is not shown: how often chance gives it, and how many seeds would tell."""
    if test.samples[first].mean == test.samples[second].mean:
        return f"They tie, at a mean {measure} of {number(test.samples[first].mean)}."
    lead = f"{label(first)} leads. {_gap(test, first, second, measure)}"
    seeds = int(min(test.samples[key].seeds for key in (first, second)))
    if seeds == 1:
        groups = len(test.samples)
        return (
            f"{lead} One seed cannot show what is chance, which would put each of {groups} equal groups in "
            f"the lead in {1 / groups:.0%} of sweeps. About 2 more seeds each would find a large gap."
        )
    chance = test.chance(first, second)
    share = f"{chance:.1%}" if chance < 0.2 else f"{chance:.0%}"
    lead += f" Among equal groups, chance would give such a lead in up to {share} of sweeps."
    if (needed := test.seeds_needed(first, second)) is None:
        return f"{lead} With this gap and spread, even {MAX_SEEDS} seeds each would not tell."
    more = counted(needed - seeds, "more seed")
    return f"{lead} About {more} each ({needed} in all) would tell, if the gap and the spread hold."
