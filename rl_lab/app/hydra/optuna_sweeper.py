"""What `hydra/sweeper=optuna` asks for: its settings, and Hydra's ranges as Optuna's distributions."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from hydra.core.override_parser.types import Override, Transformer
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from pydantic import Field

from rl_lab.app.hydra.composer import Composer, whole_number
from rl_lab.core.errors import UserError
from rl_lab.core.settings import TARGET, Count, Fraction, Natural, check
from rl_lab.results.records import Metric

MAX_VALUES = 10_000
Number = Annotated[int, Field(ge=1, le=MAX_VALUES)]


@dataclass(frozen=True, kw_only=True)
class FinalStage:
    trials: Count
    seeds: Natural


@dataclass(frozen=True, kw_only=True)
class OptunaSweeper:
    """`hydra.sweeper`, less its `params`. conf/hydra/sweeper/optuna.yaml says what each key does."""

    custom_search_space: str | None
    metric: str
    direction: Literal["maximize", "minimize"]
    n_trials: Number
    n_jobs: Number
    max_failure_rate: Fraction
    storage: str | None
    study_name: str | None
    final: FinalStage
    sampler: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, composer: Composer, master: DictConfig) -> Self:
        keys = [key for key in master.hydra.sweeper if key not in (TARGET, "params")]
        node = {key: composer.select(master, f"hydra.sweeper.{key}") for key in keys}
        sampler = {key: value for key, value in node.pop("sampler").items() if value is not None}
        seed = sampler.get("seed", 0)
        if type(seed) is not int or seed < 0:
            raise UserError(f"hydra.sweeper.sampler.seed={seed}: give a whole number, 0 or more.")
        if "seed" in master.hydra.sweeper.sampler:
            sampler["seed"] = seed
        return cls(**check(cls, node, "hydra.sweeper"), sampler=sampler)

    @property
    def objective(self) -> Metric:
        return Metric(self.metric, minimize=self.direction == "minimize")

    @property
    def on_grid(self) -> bool:
        return self.sampler[TARGET].endswith(".GridSampler")

    def make_sampler(self, seed: int) -> BaseSampler:
        """With `seed` in place of its own, if it takes one."""
        node = self.sampler | {"seed": seed} if "seed" in self.sampler else self.sampler
        try:
            return instantiate(node, _convert_="all")
        except InstantiationException as error:
            reason = error.__cause__ or error
            raise UserError(
                f"hydra.sweeper.sampler: {self.sampler[TARGET]} cannot be made: {reason}"
            ) from None


@dataclass(frozen=True)
class SearchSpace:
    """The last override of a key decides whether it is searched or fixed.

    distributions: By the key as it was typed, with any `+`.
    fixed: The overrides that every trial has.
    seeds: Those of `seed=0,1,2`, which are averaged and never searched. Empty for a single seed.
    grid: The values of each searched key under the grid sampler, or else empty.
    """

    distributions: dict[str, BaseDistribution]
    fixed: list[str]
    seeds: list[int]
    grid: dict[str, list[Any]]

    @classmethod
    def of(cls, composer: Composer, overrides: Sequence[str], on_grid: bool) -> Self:
        last = {override.get_key_element().lstrip("+~"): override for override in composer.parse(overrides)}
        distributions, fixed, seeds, grid = {}, [], [], {}
        for name, override in last.items():
            key = override.get_key_element()
            if not override.is_sweep_override():
                fixed.append(f"{key}={override.get_value_element_as_str()}")
            elif name == "seed":
                seeds = _seeds(override)
            else:
                distributions[key] = _distribution(override)
                if on_grid:
                    grid[key] = list(dict.fromkeys(_values(override)))
        if not distributions:
            raise UserError(
                "A search needs something to search. Add search=ALGORITHM, or KEY='interval(LOW,HIGH)'."
            )
        return cls(distributions, fixed, seeds, grid)


def _distribution(override: Override) -> BaseDistribution:
    span: Any = override.value()
    if override.is_interval_sweep():
        low, high, step = span.start, span.end, None
    elif override.is_range_sweep() and not span.shuffle:
        low, high, step = span.start, span.stop, span.step
    else:
        return CategoricalDistribution(_values(override))
    log = "log" in span.tags and step is None
    try:
        if any(isinstance(number, float) for number in (low, high, step)):
            return FloatDistribution(low, high, log=log, step=step)
        return IntDistribution(low, high, log=log, step=step or 1)
    except ValueError:
        raise UserError(
            f"{override.input_line}: give the lower end first, and a step above 0. "
            "On a log scale both ends must be above 0."
        ) from None


def _values(override: Override) -> list[Any]:
    """Those that `-m` would train with. A list or a mapping is given as its text."""
    span: Any = override.value()
    if not override.is_interval_sweep():
        values = override.sweep_iterator(Transformer.encode)
    elif isinstance(span.start, int):
        values = iter(range(span.start, span.end + 1))
    else:
        raise UserError(f"{override.input_line}: list the values, as A,B,C or range(START,STOP,STEP).")
    listed = list(itertools.islice(values, MAX_VALUES + 1))
    if not 1 <= len(listed) <= MAX_VALUES:
        raise UserError(f"{override.input_line}: give from 1 to {MAX_VALUES:,} values.")
    return listed


def _seeds(override: Override) -> list[int]:
    seeds = [whole_number(value) for value in _values(override)]
    if any(type(seed) is not int or seed < 0 for seed in seeds) or len(set(seeds)) < len(seeds):
        raise UserError(f"{override.input_line}: give whole numbers from 0, each once, such as seed=0,1,2.")
    return seeds
