"""Means of named numbers between two log rows."""

from collections.abc import Mapping

from rl_lab.core.state import Stateful


class Averages(Stateful):
    saved = ("totals",)

    def __init__(self) -> None:
        self.totals: dict[str, list[float]] = {}

    def add(self, values: Mapping[str, float], prefix: str = "") -> None:
        for name, value in values.items():
            total = self.totals.setdefault(prefix + name, [0.0, 0])
            total[0] += float(value)
            total[1] += 1

    def take(self) -> dict[str, float]:
        """The means since the last call."""
        totals, self.totals = self.totals, {}
        return {name: total / count for name, (total, count) in totals.items()}
