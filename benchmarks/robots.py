"""Times a control step of each robot: the physics, and our Python around it.

python benchmarks/robots.py
"""

import time
from pathlib import Path

import numpy as np

from rl_lab.app.gym import make

EXAMPLES = Path(__file__).parents[1] / "examples" / "urdf"
STEPS = 1000
CASES = {
    "Minitaur": ("minitaur", []),
    "Minitaur, `full` sensors": ("minitaur", ["env/sensors=[full]"]),
    "A1": ("a1", []),
    "A1, `full` sensors": ("a1", ["env/sensors=[full]"]),
    "Example quadruped": ("urdf", [f"env.urdf='{EXAMPLES / 'quadruped.urdf'}'"]),
    "Example arm": ("urdf", [f"env.urdf='{EXAMPLES / 'arm.urdf'}'"]),
}


def measure(robot: str, overrides: list[str]) -> tuple[float, float, float]:
    """Median milliseconds in `stepSimulation`, in the rest of a step and in a reset, acting at random."""
    env = make(robot, overrides).unwrapped
    client = env.world.client
    simulate, in_physics = client.stepSimulation, np.zeros(STEPS).tolist()
    whole, resets, ended = [], [], True

    def timed_simulation() -> None:
        start = time.perf_counter()
        simulate()
        in_physics[len(whole)] += time.perf_counter() - start

    client.stepSimulation = timed_simulation
    for step, action in enumerate(np.random.default_rng(0).uniform(-1, 1, (STEPS, *env.action_space.shape))):
        if ended or step % 100 == 0:
            start = time.perf_counter()
            env.reset(seed=step)
            resets.append(time.perf_counter() - start)
        start = time.perf_counter()
        ended = env.step(action)[2]
        whole.append(time.perf_counter() - start)
    env.close()
    return tuple(1000 * np.median(times) for times in (in_physics, np.subtract(whole, in_physics), resets))


if __name__ == "__main__":
    print("| Robot | Physics, ms | The rest, ms | Reset, ms |\n|---|---|---|---|")
    for label, case in CASES.items():
        print(f"| {label} |", " | ".join(f"{figure:.2f}" for figure in measure(*case)), "|")
