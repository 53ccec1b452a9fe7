"""The tables and curves of docs/results.md, from the runs in docs/results.csv."""

import numpy as np
from matplotlib.figure import Figure

from rl_lab.results.comparison import default_target
from rl_lab.results.figures import COLOURS
from rl_lab.results.records import first_reaching
from rl_lab.results.statistics import PairwiseTest, sample

DEFAULT = "auto_sac"
STANDARD_STEP_MS = 27
"""A standard minute is one of a core on which Stable-Baselines3's SAC takes so long a step."""
# At 100,000 env steps, from the result files of DAVIAN-Robotics/SimbaV2 and nicklashansen/tdmpc2.
CONTROL_SUITE = {  # SimbaV2, TD-MPC2, SAC
    "acrobot-swingup": (89, 179, 8),
    "cartpole-swingup": (861, 839, 835),
    "cheetah-run": (642, 519, 310),
    "finger-spin": (727, 948, 762),
    "finger-turn_hard": (386, 484, 62),
    "fish-swim": (438, 205, 97),
    "hopper-hop": (47, 14, 0),
    "quadruped-walk": (804, 487, 55),
    "quadruped-run": (474, 239, 51),
    "reacher-hard": (919, 414, 161),
    "walker-walk": (962, 962, 708),
    "walker-run": (680, 723, 340),
}
GYMNASIUM = {  # SimbaV2, SAC
    "HalfCheetah-v4": (7328, 6156),
    "Hopper-v4": (2821, 1103),
    "Walker2d-v4": (3023, 690),
    "Ant-v4": (3881, 747),
}
PEERS = {"stable_baselines3": "Stable-Baselines3's SAC", "sbx": "SBX's SAC"}
# One seed of SAC, from the RL Baselines3 Zoo's benchmark.md.
ZOO = {"reacher": 18.1, "hopper": 2603, "halfcheetah": 2792, "ant": 3073, "walker2d": 2292}
# The return of uniformly random actions.
RANDOM = {"swingup": -905, "reacher": -11.1}
DYNA_ARMS = {"dyna": "Dyna", "control": "As many updates, no model"}


def seeds(runs, env, arm=DEFAULT):
    return runs[(runs.env == env) & (runs.arm == arm)]


def spread(values, middle=np.mean):
    values = np.asarray(values, float)
    if not len(values):
        return "not run"
    digits = 0 if np.abs(values).max() >= 100 else 1
    low, centre, high = (
        f"{x:,.{digits}f}" if np.isfinite(x) else "never"
        for x in (values.min(), middle(values), values.max())
    )
    return centre if low == high else f"{centre} ({low} to {high})"


def compared(arms):
    """Each arm's cell, in italics where the report's test shows it to be behind another."""
    test = PairwiseTest({arm: sample(values) for arm, values in arms.items()})
    return {arm: f"*{spread(x)}*" if test.behind[arm] else spread(x) for arm, x in arms.items()}


def final_returns(runs, env, arms):
    return compared({arm: seeds(runs, env, arm)["return"] for arm in arms})


def steps(group):
    return f"{group.steps.max():,}" if len(group) else ""


def target(runs, env):
    return default_target(RANDOM[env], seeds(runs, env, "alone")["return"].mean())


def steps_to(group, level):
    return [first_reaching(x, y, level) for x, y in zip(group.curve_steps, group.curve_returns, strict=True)]


def minutes(group, scale=1):
    return spread(scale * group.cpu_seconds / 60) if len(group) else ""


def speed(runs):
    return STANDARD_STEP_MS / runs.zoo_step_ms


def standard_minutes(group):
    if group.zoo_step_ms.isna().any():
        return "unknown: record with --step-ms"
    return minutes(group, speed(group))


def control_suite(runs):
    yield "Task", "Return", "SimbaV2", "TD-MPC2", "SAC", "Minutes"
    for env, published in CONTROL_SUITE.items():
        group = seeds(runs, env)
        yield f"`{env}`", spread(group["return"]), *published, standard_minutes(group)
    means = by_seed(runs, CONTROL_SUITE).mean()
    theirs = np.mean(list(CONTROL_SUITE.values()), 0)
    yield "**Mean**", f"**{spread(means)}**", *(f"{x:.0f}" for x in theirs), ""


def gymnasium(runs):
    yield "Task", "Return", "Seeds", "SimbaV2", "SAC", "Minutes"
    for env, published in GYMNASIUM.items():
        if len(group := seeds(runs, env)):
            theirs = (f"{x:,}" for x in published)
            yield f"`{env}`", spread(group["return"]), len(group), *theirs, standard_minutes(group)


def ten_seeds(runs):
    yield "Task", "Return of each seed", "Minutes"
    for env, group in runs[runs.arm == "ten_seeds"].groupby("env"):
        yield f"`{env}`", "; ".join(f"{x:,.0f}" for x in sorted(group["return"])), standard_minutes(group)


def by_seed(runs, envs):
    """The default's returns: a row for each env, and a column for each seed that has them all."""
    returns = runs[runs.arm == DEFAULT].pivot(index="env", columns="seed", values="return")
    return returns.reindex(list(envs)).dropna(axis=1)


def zoo(runs):
    yield "Task", "Return", "Seeds", "Steps", "Minutes", "The Zoo's SAC"
    for env, published in ZOO.items():
        if len(group := seeds(runs, env)):
            cost = steps(group), standard_minutes(group)
            yield f"`{env}`", spread(group["return"]), len(group), *cost, f"{published:,}"


def dyna_legged(runs):
    yield "Task", "Steps", "Seeds", "Dyna", "No model"
    for env in ("a1", "minitaur", "hopper", "walker2d"):
        if len(group := seeds(runs, env, "dyna")):
            yield f"`{env}`", steps(group), len(group), *final_returns(runs, env, DYNA_ARMS).values()


def dyna_gain(runs):
    yield "Task and target", "Arm", "Steps to the target", "Final return", "After steps", "CPU minutes"
    for env in ("swingup", "reacher"):
        level, arms = target(runs, env), {"alone": "The learner alone"} | DYNA_ARMS
        final = final_returns(runs, env, arms)
        for arm, role in arms.items():
            group = seeds(runs, env, arm)
            needed = spread(steps_to(group, level), np.median)
            task = f"`{env}`, {level:.1f}" if arm == "alone" else ""
            yield task, role, needed, final[arm], steps(group), minutes(group)


def table(name, runs):
    tables = {f.__name__: f for f in (control_suite, ten_seeds, gymnasium, zoo, dyna_legged, dyna_gain)}
    head, *rows = tables[name](runs)
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in (head, ["---"] * len(head), *rows))


def draw(runs, peers, folder):
    envs = peers.task.unique()
    figure = Figure(figsize=(11, 2.7), layout="constrained")
    lines = {}
    for env, panel in zip(envs, figure.subplots(1, len(envs), squeeze=False)[0], strict=True):
        for run in seeds(runs, env).itertuples():
            elapsed = speed(run) * run.curve_seconds / 60
            (lines["rl-lab"],) = panel.plot(elapsed, run.curve_returns, color=COLOURS[0])
        for (library, _), run in peers[peers.task == env].groupby(["library", "seed"]):
            colour = COLOURS[1 + list(PEERS).index(library)]
            (lines[PEERS[library]],) = panel.plot(speed(run) * run.minutes, run["return"], color=colour)
        panel.set(title=env, xlabel="Standard minutes", xlim=(0, None), ylim=(0, None))
        panel.spines[["top", "right"]].set_visible(False)
    figure.supylabel("Return", fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(folder / "peers.png", dpi=100)
