"""The tables and curves of docs/results.md, from the runs in docs/results.csv."""

import numpy as np
from matplotlib.figure import Figure

from rl_lab.results.comparison import default_target
from rl_lab.results.figures import COLOURS
from rl_lab.results.records import first_reaching
from rl_lab.results.statistics import PairwiseTest, sample

DEFAULT = "auto_sac"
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
# SAC's mean over seeds in Stable-Baselines3's docs; SAC's and the best single seed in the Zoo's benchmark.md.
ZOO = {
    "reacher": (None, 18.1, 18.3),
    "hopper": (2262, 2603, 2682),
    "halfcheetah": (2984, 2792, 3675),
    "ant": (3102, 3073, 3457),
    "walker2d": (2136, 2292, 2509),
}
# The return of uniformly random actions.
RANDOM = {
    "pendulum": -1208,
    "swingup": -905,
    "gusts": 31.3,
    "reacher": -11.1,
    "hopper": 19.7,
    "halfcheetah": -1288,
    "ant": 355,
    "walker2d": 18.6,
    "minitaur": -40.8,
    "a1": -96.5,
    "acrobot": -500,
}
# The learner alone, Dyna, and the control.
DYNA = {
    **dict.fromkeys(("swingup", "reacher", "hopper"), ("lean_sac", "dyna", "control")),
    "acrobot": ("dqn", "dyna_q", "dyna_q_control"),
}
ENGINES = {"bullet": "PyBullet", "mujoco": "MuJoCo"}
ROLES = ("The learner alone", "Dyna", "As many updates, no model")
SMALL = {"pendulum": ("dyna", "ppo"), "cartpole": ("dqn", "ppo"), "gusts": ("lean_sac", "dyna")}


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


def returns_at(group, step):
    return [y[x == step].item() for x, y in zip(group.curve_steps, group.curve_returns, strict=True)]


def cost(group):
    return [f"{group.steps.max():,}", f"{group.wall_seconds.mean() / 60:.1f}"] if len(group) else ["", ""]


def target(runs, env):
    return default_target(RANDOM[env], seeds(runs, env, DYNA[env][0])["return"].mean())


def reaching(group, axis, level):
    return [first_reaching(x, y, level) for x, y in zip(group[axis], group.curve_returns, strict=True)]


def minutes(group):
    return spread(group.cpu_seconds / 60) if len(group) else ""


def control_suite(runs):
    yield "Task", "Return", "SimbaV2", "TD-MPC2", "SAC", "CPU minutes"
    for env, published in CONTROL_SUITE.items():
        group = seeds(runs, env)
        yield f"`{env}`", spread(group["return"]), *published, minutes(group)
    means = by_seed(runs, CONTROL_SUITE).mean()
    theirs = np.mean(list(CONTROL_SUITE.values()), 0)
    yield "**Mean**", f"**{spread(means)}**", *(f"{x:.0f}" for x in theirs), ""


def gymnasium(runs):
    yield "Task", "Return", "SimbaV2", "SAC", "CPU minutes"
    for env, published in GYMNASIUM.items():
        group = seeds(runs, env)
        yield f"`{env}`", spread(group["return"]), *(f"{x:,}" for x in published), minutes(group)
    simba, sac = np.transpose(list(GYMNASIUM.values()))
    shares = 100 * by_seed(runs, GYMNASIUM).div(simba, axis=0).mean()
    yield "**Mean % of SimbaV2's**", f"**{spread(shares)}**", 100, f"{100 * np.mean(sac / simba):.0f}", ""


def by_seed(runs, envs):
    """The default's returns: a row for each env, and a column for each seed that has them all."""
    returns = runs[runs.arm == DEFAULT].pivot(index="env", columns="seed", values="return")
    return returns.reindex(list(envs)).dropna(axis=1)


def zoo(runs):
    theirs = "Zoo's SAC: mean", "Zoo's SAC: one seed", "Zoo's best: one seed"
    yield "Task", "Return", "Steps", "CPU minutes", "`brisk_sac`", "Its steps", *theirs
    for env, published in ZOO.items():
        group, brisk = seeds(runs, env), seeds(runs, env, "brisk_sac")
        ours = (
            spread(group["return"]),
            cost(group)[0],
            minutes(group),
            spread(brisk["return"]),
            cost(brisk)[0],
        )
        yield f"`{env}`", *ours, *(f"{x:,}" if x else "" for x in published)


def walking(runs):
    distances = (f"Metres on {name}" for name in ENGINES.values())
    yield "Robot", "Trained on", *distances, "Falls on each", "Steps", "CPU minutes"
    for env in ("a1", "minitaur"):
        for engine, name in ENGINES.items():
            group = seeds(runs, env, f"engines/{engine}")
            metres = (spread(group[f"distance_{each}"]) for each in ENGINES)
            falls = ", ".join(f"{group[f'falls_{each}'].mean():.0%}" for each in ENGINES)
            yield f"`{env}`", name, *metres, falls, cost(group)[0], minutes(group)


def dyna(runs):
    to_target = "Steps to the target", "Seconds to it"
    yield "Task and target", "Arm", *to_target, "At Dyna's last step", "Final return", "After steps"
    for env, arms in DYNA.items():
        level, last = target(runs, env), seeds(runs, env, arms[1]).steps.max()
        early = compared({arm: returns_at(seeds(runs, env, arm), last) for arm in arms})
        final = compared({arm: seeds(runs, env, arm)["return"] for arm in arms})
        for role, arm in zip(ROLES, arms, strict=True):
            group = seeds(runs, env, arm)
            reached = (spread(reaching(group, x, level), np.median) for x in ("curve_steps", "curve_seconds"))
            task = f"`{env}`, {level:.1f}" if arm == arms[0] else ""
            yield task, role, *reached, early[arm], final[arm], cost(group)[0]


def small(runs):
    yield "Task", "Algorithm", "Return", "Steps", "Minutes"
    for env, arms in SMALL.items():
        for arm, cell in compared({arm: seeds(runs, env, arm)["return"] for arm in arms}).items():
            yield f"`{env}`", f"`{arm}`", cell, *cost(seeds(runs, env, arm))


def everywhere(runs):
    yield "Env", "Random", "DDPG", "After steps", "Dyna", "After steps"
    for env in (env for env in RANDOM if env != "acrobot"):
        groups = (seeds(runs[runs.seed == 11], env, arm) for arm in ("ddpg", "dyna"))
        cells = (cell for group in groups for cell in (spread(group["return"]), cost(group)[0]))
        yield f"`{env}`", spread([RANDOM[env]]), *cells


def precision(runs):
    marks = (10_000, 20_000, 30_000, 40_000)
    yield "Products", *(f"After {mark:,}" for mark in marks)
    groups = {name: seeds(runs, "reacher", f"precision/{name}") for name in ("float32", "bfloat16")}
    columns = [compared({name: returns_at(group, mark) for name, group in groups.items()}) for mark in marks]
    for name in groups:
        yield name, *(column[name] for column in columns)


def table(name, runs):
    tables = {
        f.__name__: f for f in (control_suite, gymnasium, zoo, walking, dyna, small, everywhere, precision)
    }
    head, *rows = tables[name](runs)
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in (head, ["---"] * len(head), *rows))


def panels(envs, label):
    figure = Figure(figsize=(11, 2.7), layout="constrained")
    axes = dict(zip(envs, figure.subplots(1, len(envs), squeeze=False)[0], strict=True))
    for env, panel in axes.items():
        panel.set(title=env, xlabel=label)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supylabel("Return", fontsize="medium")
    return figure, axes


def draw(runs, peers, folder):
    figure, axes = panels(peers.task.unique(), "Minutes")
    lines = {}
    for env, panel in axes.items():
        for run in seeds(runs, env).itertuples():
            (lines["rl-lab"],) = panel.plot(run.curve_seconds / 60, run.curve_returns, color=COLOURS[0])
        for (library, _), run in peers[peers.task == env].groupby(["library", "seed"]):
            colour = COLOURS[1 + list(PEERS).index(library)]
            (lines[PEERS[library]],) = panel.plot(run.minutes, run["return"], color=colour)
        panel.set(xlim=(0, None), ylim=(0, None))
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(folder / "peers.png", dpi=100)

    figure, axes = panels(DYNA, "Real steps")
    lines = {}
    for env, panel in axes.items():
        panel.axhline(target(runs, env), color="grey", linestyle="--", linewidth=1)
        panel.set_xscale("log")
        for role, arm, colour in zip(ROLES, DYNA[env], COLOURS, strict=False):
            for run in seeds(runs, env, arm).itertuples():
                (lines[role],) = panel.plot(run.curve_steps, run.curve_returns, color=colour, linewidth=1)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(folder / "dyna.png", dpi=100)
