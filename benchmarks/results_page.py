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
}
LEGGED = ("hopper", "walker2d", "minitaur", "a1")
DYNA_ARMS = {"dyna": "Dyna", "control": "As many updates, no model"}
ENGINES = {"bullet": "PyBullet", "mujoco": "MuJoCo"}
SMALL = {"pendulum": ("ppo",), "cartpole": ("dqn", "ppo")}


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


def returns_at(group, step):
    return [y[x == step].item() for x, y in zip(group.curve_steps, group.curve_returns, strict=True)]


def by_mark(groups, marks):
    """A row for each group: its name, and its returns at each mark as compared with the others'."""
    columns = [compared({name: returns_at(group, mark) for name, group in groups.items()}) for mark in marks]
    return [(name, *(column[name] for column in columns)) for name in groups]


def cost(group):
    return [f"{group.steps.max():,}", f"{group.wall_seconds.mean() / 60:.1f}"] if len(group) else ["", ""]


def target(runs, env):
    return default_target(RANDOM[env], seeds(runs, env, "lean_sac")["return"].mean())


def reaching(group, axis, level):
    return [first_reaching(x, y, level) for x, y in zip(group[axis], group.curve_returns, strict=True)]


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
    yield "Task", "Return", "SimbaV2", "SAC", "Minutes"
    for env, published in GYMNASIUM.items():
        group = seeds(runs, env)
        yield f"`{env}`", spread(group["return"]), *(f"{x:,}" for x in published), standard_minutes(group)
    simba, sac = np.transpose(list(GYMNASIUM.values()))
    shares = 100 * by_seed(runs, GYMNASIUM).div(simba, axis=0).mean()
    yield "**Mean % of SimbaV2's**", f"**{spread(shares)}**", 100, f"{100 * np.mean(sac / simba):.0f}", ""


def by_seed(runs, envs):
    """The default's returns: a row for each env, and a column for each seed that has them all."""
    returns = runs[runs.arm == DEFAULT].pivot(index="env", columns="seed", values="return")
    return returns.reindex(list(envs)).dropna(axis=1)


def zoo(runs):
    theirs = "Zoo's SAC: mean", "Zoo's SAC: one seed", "Zoo's best: one seed"
    yield "Task", "Return", "Steps", "Minutes", "`brisk_sac`", "Its steps", *theirs
    for env, published in ZOO.items():
        group, brisk = seeds(runs, env), seeds(runs, env, "brisk_sac")
        ours = (
            spread(group["return"]),
            cost(group)[0],
            standard_minutes(group),
            spread(brisk["return"]),
            cost(brisk)[0],
        )
        yield f"`{env}`", *ours, *(f"{x:,}" if x else "" for x in published)


def walking(runs):
    distances = (f"Metres on {name}" for name in ENGINES.values())
    yield "Robot", "Trained on", *distances, "Falls on each", "Steps", "Minutes", "`brisk_sac`'s metres"
    for env in ("a1", "minitaur"):
        for engine, name in ENGINES.items():
            group, brisk = (seeds(runs, env, f"engines/{arm}/{engine}") for arm in (DEFAULT, "brisk_sac"))
            metres = (spread(group[f"distance_{each}"]) for each in ENGINES)
            falls = ", ".join(f"{group[f'falls_{each}'].mean():.0%}" for each in ENGINES)
            spent = cost(group)[0], standard_minutes(group)
            yield f"`{env}`", name, *metres, falls, *spent, spread(brisk[f"distance_{engine}"])


def dyna_legged(runs):
    yield "Task", "Random", "Dyna", "No model", "Dyna's steps to that", "CPU minutes", "With no model"
    for env in LEGGED:
        dyna, control = (seeds(runs, env, arm) for arm in DYNA_ARMS)
        final = final_returns(runs, env, DYNA_ARMS)
        steps = spread(reaching(dyna, "curve_steps", control["return"].mean()), np.median)
        yield f"`{env}`", spread([RANDOM[env]]), *final.values(), steps, minutes(dyna), minutes(control)


def dyna_gain(runs):
    yield "Task and target", "Arm", "Steps to the target", "Final return", "After steps", "CPU minutes"
    for env in ("swingup", "reacher"):
        level, arms = target(runs, env), {"lean_sac": "`lean_sac`"} | DYNA_ARMS
        final = final_returns(runs, env, arms)
        for arm, role in arms.items():
            group = seeds(runs, env, arm)
            steps = spread(reaching(group, "curve_steps", level), np.median)
            task = f"`{env}`, {level:.1f}" if arm == "lean_sac" else ""
            yield task, role, steps, final[arm], cost(group)[0], minutes(group)


def planning(runs):
    yield "Task", "Arm", "Return", "CPU minutes"
    planner = {"mpc": "`mpc`"}
    for env, arms in {"pendulum": planner | DYNA_ARMS, "swingup": planner}.items():
        for arm, cell in final_returns(runs, env, arms).items():
            yield f"`{env}`" if arm == "mpc" else "", arms[arm], cell, minutes(seeds(runs, env, arm))


def dyna_transfer(runs):
    yield "Arm", "In simulation", "Before", "After 100 s", "After 300 s", "% won back", "CPU minutes"
    for arm, role in DYNA_ARMS.items():
        group = seeds(runs, "a1", f"dyna_transfer/{arm}")
        simulated = seeds(runs, "a1").set_index("seed")["return"][group.seed].to_numpy()
        before, early, last = (np.array(returns_at(group, step)) for step in (1000, 2000, 6000))
        regained = 100 * (last - before) / (simulated - before)
        yield role, *map(spread, (simulated, before, early, last, regained)), minutes(group)


def small(runs):
    yield "Task", "Algorithm", "Return", "Steps", "Minutes"
    for env, arms in SMALL.items():
        for arm, cell in final_returns(runs, env, arms).items():
            yield f"`{env}`", f"`{arm}`", cell, *cost(seeds(runs, env, arm))


def everywhere(runs):
    yield "Env", "Random", "DDPG", "After steps"
    for env, random in RANDOM.items():
        group = seeds(runs[runs.seed == 11], env, "ddpg")
        yield f"`{env}`", spread([random]), spread(group["return"]), cost(group)[0]


def precision(runs):
    marks = (10_000, 20_000, 30_000, 40_000)
    yield "Products", *(f"After {mark:,}" for mark in marks)
    groups = {name: seeds(runs, "reacher", f"precision/{name}") for name in ("float32", "bfloat16")}
    yield from by_mark(groups, marks)


def table(name, runs):
    default = control_suite, gymnasium, zoo
    dyna = dyna_legged, dyna_gain, planning, dyna_transfer
    tables = {f.__name__: f for f in (*default, *dyna, walking, small, everywhere, precision)}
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
    figure, axes = panels(peers.task.unique(), "Standard minutes")
    lines = {}
    for env, panel in axes.items():
        for run in seeds(runs, env).itertuples():
            elapsed = speed(run) * run.curve_seconds / 60
            (lines["rl-lab"],) = panel.plot(elapsed, run.curve_returns, color=COLOURS[0])
        for (library, _), run in peers[peers.task == env].groupby(["library", "seed"]):
            colour = COLOURS[1 + list(PEERS).index(library)]
            (lines[PEERS[library]],) = panel.plot(speed(run) * run.minutes, run["return"], color=colour)
        panel.set(xlim=(0, None), ylim=(0, None))
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(folder / "peers.png", dpi=100)

    figure, axes = panels(LEGGED, "Real steps")
    lines = {}
    for env, panel in axes.items():
        for (arm, role), colour in zip(DYNA_ARMS.items(), COLOURS, strict=False):
            for run in seeds(runs, env, arm).itertuples():
                (lines[role],) = panel.plot(run.curve_steps, run.curve_returns, color=colour, linewidth=1)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(folder / "dyna.png", dpi=100)
