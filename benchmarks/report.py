"""Times `rl-lab report` on 200 made-up runs: python benchmarks/report.py [ENVS]

Half are Dyna's, on a robot with 40 channels. Each has 100 rows of metrics, 20 of them evaluations.
"""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rl_lab.app.hydra.composer import Composer
from rl_lab.results.sections.curves import DIAGNOSTICS
from rl_lab.runtime.folder import METRICS, ORIGIN, RESULT, write_config, write_record

RUNS, SEEDS, CHANNELS = 200, 5, [f"channel_{index}" for index in range(40)]


def write_runs(root: Path, envs: int) -> None:
    composer, rng = Composer(), np.random.default_rng(0)
    gammas = np.linspace(0.9, 0.99, RUNS // SEEDS // envs // 2).round(4)
    for env, algorithm, gamma in itertools.product(range(envs), ("sac", "dyna"), gammas):
        overrides = ["env=a1", f"env.name=robot{env}", f"algorithm={algorithm}", f"algorithm.gamma={gamma}"]
        config = composer.resolve(composer.compose(overrides))
        for seed in range(SEEDS):
            (run := root / f"{env}-{algorithm}-{gamma}-{seed}").mkdir()
            write_config(run, config | {"seed": seed})
            write_record(run / ORIGIN, {"overrides": overrides})
            final = write_metrics(run, algorithm == "dyna", rng)
            result = {"status": "finished", "step": 100_000, "eval_return": final, "wall_seconds": 100.0}
            write_record(run / RESULT, result)


def write_metrics(run: Path, modelled: bool, rng: np.random.Generator) -> float:
    names = [f"train/metric_{index}" for index in range(16)] + list(DIAGNOSTICS)
    if modelled:
        names += ["model/error_1", "model/error_5"]
        names += [f"model/{kind}_{k}/{c}" for kind in ("error", "baseline") for k in (1, 5) for c in CHANNELS]
        truth, predicted = rng.normal(size=(2, 50, len(CHANNELS))).cumsum(1).tolist()
        saved = {"step": 100_000, "channels": CHANNELS, "truth": truth, "predicted": predicted}
        (run / "model_predictions.json").write_text(json.dumps(saved))
    with (run / METRICS).open("w") as file:
        for number in range(1, 101):
            row = {"step": 1000 * number, "time/time_elapsed": float(number)}
            row |= {name: rng.random() for name in names}
            if number % 5 == 0:
                row |= {f"eval/reward/term_{index}": rng.normal() for index in range(8)}
                row["eval/mean_reward"] = number + 10 * rng.normal()
            print(json.dumps(row), file=file)
    return row["eval/mean_reward"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_runs(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 2)
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "rl_lab", "report", folder], check=True, stdout=subprocess.DEVNULL
        )
        wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        runs, figures = (len(list(Path(folder).rglob(name))) for name in (RESULT, "*.pdf"))
        print(f"{runs} runs, {figures} figures: {wall:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU")
