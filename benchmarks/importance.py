"""How often the report is right about which settings mattered: python benchmarks/importance.py [SEARCHES]

Optuna's TPE searches seven settings. One has a strong effect, one a third of that, and five have none.
"""

import sys

import numpy as np
import optuna

from rl_lab.results.importance import effects

IDLE, TRIALS = ("a", "b", "c", "d", "e"), (15, 30, 60)


def search(seed: int) -> list[optuna.trial.FrozenTrial]:
    rng = np.random.default_rng(seed)

    def score(trial: optuna.Trial) -> float:
        drawn = {key: trial.suggest_float(key, 0, 1) for key in ("lesser", *IDLE[:3])}
        drawn |= {key: trial.suggest_float(key, 1e-5, 1e-2, log=True) for key in ("strong", *IDLE[3:])}
        return -3 * ((np.log10(drawn["strong"]) + 3.2) / 1.8) ** 2 + drawn["lesser"] + rng.normal(0, 0.3)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(score, max(TRIALS))
    return study.trials


def marked(trials: list[optuna.trial.FrozenTrial]) -> tuple[bool, bool, bool]:
    settings = {key: [trial.params[key] for trial in trials] for key in trials[0].params}
    found = effects(settings, [trial.value for trial in trials])
    return found["strong"].shown, found["lesser"].shown, any(found[key].shown for key in IDLE)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searches = [search(1000 + index) for index in range(int(sys.argv[1]) if sys.argv[1:] else 200)]
    print("| Trials | The strong one | The lesser one | Any idle one |\n|---|---|---|---|")
    for count in TRIALS:
        shares = np.mean([marked(trials[:count]) for trials in searches], 0)
        print(f"| {count} |", *(f"{share:.0%} |" for share in shares))
