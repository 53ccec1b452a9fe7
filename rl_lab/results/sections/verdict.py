"""What the seeds show, and what could mislead."""

from collections.abc import Iterator

from rl_lab.results.comparison import EnvComparison
from rl_lab.results.groups import differing_keys
from rl_lab.results.sections.blocks import estimated
from rl_lab.results.statistics import difference, interquartile_mean

FEW_SEEDS = 5
_SCORING_KEYS = ("env.task.", "env.kwargs.", "env.wrappers", "env.max_episode_steps")


def verdict(env: EnvComparison) -> str:
    if not env.scored:
        return "No run has finished."
    best, *others = env.scored
    final = estimated(interquartile_mean(best.finals))
    verdict = f"{'Highest' if others else 'Final'} return: {final}, with {best.caption}."
    if not others:
        return verdict
    lead = difference(best.finals, others[0].finals)
    if lead.low is None:
        return f"{verdict} One seed cannot show whether its lead over {others[0].label} is chance."
    overlap = ", so these seeds do not separate them" if lead.low <= 0 else ""
    return f"{verdict} Its lead over {others[0].label} is {estimated(lead)}{overlap}."


def cautions(env: EnvComparison) -> Iterator[str]:
    if any(1 < len(group.finals) < FEW_SEEDS for group in env.scored):
        yield f"With fewer than {FEW_SEEDS} seeds, bootstrap intervals understate the uncertainty."
    if any(group.failed for group in env.scored):
        yield "Some seeds failed. The numbers describe those that finished, and may flatter their groups."
    keys = differing_keys(env.groups)
    if scoring := [key for key in keys if key.startswith(_SCORING_KEYS)]:
        listed = ", ".join(scoring[:3]) + ", …" * (len(scoring) > 3)
        yield f"The groups differ in {listed}, so their returns may not measure the same thing."
