"""Steps a second with and without workers. It measures wall time, so run it on an idle machine.

python benchmarks/workers.py [OVERRIDES]
"""

import json
import statistics
import sys
import tempfile

import rl_lab

TASK = ["env=halfcheetah", "algorithm=ppo", "env.num_envs=8", "compile=true", "threads=1", "eval.episodes=1"]
ROLLOUT, ROLLOUTS, ROUNDS, WORKERS = 2048, 8, 3, 2


def measure(workers: int, overrides: list[str]) -> tuple[float, float]:
    """The rate between the first row, which holds compiling, and the last, which holds an evaluation."""
    length = [f"steps={ROLLOUT * (ROLLOUTS + 2)}", f"log_every={ROLLOUT}", "eval.every=1000000"]
    with tempfile.TemporaryDirectory() as folder:
        run = rl_lab.train([*TASK, *length, *overrides, f"env.workers={workers}", f"hydra.run.dir={folder}"])
        first, *_, last, final = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    seconds = last["time/time_elapsed"] - first["time/time_elapsed"]
    return (last["step"] - first["step"]) / seconds, final["eval/mean_reward"]


def main(overrides: list[str]) -> None:
    rounds = [(measure(0, overrides), measure(WORKERS, overrides)) for _ in range(ROUNDS)]
    print(f"\n| Round | Steps a second, alone | With {WORKERS} workers | Ratio | Same return |")
    print("|---|---|---|---|---|")
    for number, ((alone, one), (shared, other)) in enumerate(rounds, 1):
        print(f"| {number} | {alone:,.0f} | {shared:,.0f} | {shared / alone:.2f} | {one == other} |")
    print(f"Median ratio: {statistics.median(shared[0] / alone[0] for alone, shared in rounds):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
