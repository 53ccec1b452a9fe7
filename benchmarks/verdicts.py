"""How often a report's verdict is right, on simulated sweeps: python benchmarks/verdicts.py"""

import numpy as np

from rl_lab.results.statistics import PairwiseTest, sample

SWEEPS = 20_000
SEEDS = [
    (2, 2),
    (3, 3),
    (4, 4),
    (5, 5),
    (2, 5),
    (3, 5),
    (2,) * 4,
    (3,) * 3,
    (5,) * 3,
    (3,) * 4,
    (4,) * 4,
    (5,) * 4,
    (2, 3, 4, 5),
    (3,) * 8,
    (5,) * 8,
]
rng = np.random.default_rng(0)


def normal(seeds, means=0, stds=1):
    each = np.broadcast_arrays(seeds, means, stds)
    return [rng.normal(mean, std, (SWEEPS, count)) for count, mean, std in zip(*each, strict=True)]


def behind(groups):
    """A row for each group, and a column for each sweep."""
    return np.array(list(PairwiseTest(dict(enumerate(map(sample, groups)))).behind.values()))


def false_findings():
    yield "Seeds of each group", "Equal spreads", "Unequal, at worst", "Skewed", "Half of all seeds fail"
    for seeds in SEEDS:
        places = np.arange(len(seeds))
        shapes = (places == 0, places < len(seeds) / 2, places[::-1])
        unequal = [normal(seeds, 0, float(ratio) ** shape) for ratio in (2, 3, 5, 10, 30) for shape in shapes]
        skewed = [-rng.exponential(size=(SWEEPS, count)) for count in seeds]
        failing = [group + 50 * rng.integers(2, size=group.shape) for group in normal(seeds)]
        cases = ([normal(seeds)], unequal, [skewed], [failing])
        rates = (max(behind(groups).any(0).mean() for groups in case) for case in cases)
        yield ", ".join(map(str, seeds)), *(f"{rate:.1%}" for rate in rates)


def power():
    counts = (3, 4, 5, 10)
    yield "Lead", "Groups", *(f"{seeds} seeds" for seeds in counts)
    for lead, groups in ((4, 2), (4, 3), (4, 4), (4, 8), (2, 2), (2, 3)):
        means = [lead] + [0] * (groups - 1)
        found = [behind(normal([seeds] * groups, means))[1:] for seeds in counts]
        yield str(lead), str(groups), *(f"{f.any(0).mean():.0%} ({f.all(0).mean():.0%})" for f in found)


def advice():
    """Of undecided sweeps of two groups, run afresh with as many seeds as were advised."""
    yield "Gap, in standard deviations", "Seeds", "Median advice", "Then found"
    for gap, seeds in ((4, 2), (2, 2), (2, 3), (1, 3)):
        advised, found = [], []
        for _ in range(1000):
            test = PairwiseTest({mean: sample(rng.normal(mean, 1, seeds)) for mean in (0, gap)})
            if not any(test.behind.values()) and (needed := test.seeds_needed(*test.ranked())):
                advised.append(needed)
                found.append(behind([rng.normal(mean, 1, needed) for mean in (0, gap)])[0])
        yield str(gap), str(seeds), f"{np.median(advised):.0f}", f"{np.mean(found):.0%}"


if __name__ == "__main__":
    for table in (false_findings, power, advice):
        head, *rows = table()
        print(*(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)), "", sep="\n")
