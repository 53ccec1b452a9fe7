"""Writes run folders whose results are known, without training."""

import csv
import json

import yaml
from matplotlib.figure import Figure

from rl_lab.runtime.digests import code_digest, read_code
from rl_lab.runtime.folder import KEPT_CODE, ORIGIN, RESULT, write_record


def fake_run(folder, returns, *, seed=0, env="maze", algorithm="sac", status="finished", **more):
    """`returns` are the evaluations', 1,000 steps and 10 seconds apart. The last is the final return.

    `settings` maps dotted keys to values, `typed` holds the command line's overrides, and `metrics`
    is added to every evaluation. `every` spaces the evaluations otherwise. `origin` is added to origin.json,
    `result` to result.json, and `code` maps the names of kept files to their text. `series` maps keys to a
    value for each evaluation; those in train/ are logged 500 steps before it.
    """
    returns = returns if isinstance(returns, list) else [0.0, returns]
    every = more.get("every", 1000)
    config = {
        "name": f"{env}-{algorithm}",
        "seed": seed,
        "env": {"name": env},
        "algorithm": {"_target_": algorithm, "gamma": 0.99, f"only_in_{algorithm}": 1},
    }
    for key, value in more.get("settings", {}).items():
        *parents, name = key.split(".")
        node = config
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    typed = {"env": env, "algorithm": algorithm, "seed": seed} | more.get("typed", {})
    overrides = [f"{key}={value}" for key, value in typed.items()]
    origin = {"overrides": overrides, "group": more.get("sweep", "sweep")}
    if code := more.get("code"):
        for name, text in code.items():
            (folder / KEPT_CODE / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / KEPT_CODE / name).write_text(text)
        origin["kept"] = {"code": code_digest(read_code(folder / KEPT_CODE))}
    write_record(folder / ORIGIN, origin | more.get("origin", {}))
    rows = []
    for number, value in enumerate(returns, 1):
        logged = {key: values[number - 1] for key, values in more.get("series", {}).items()}
        training = {"train/critic_loss": 1.0, "time/fps": 100.0, "time/time_elapsed": 10.0 * number - 5}
        training |= {key: logged.pop(key) for key in list(logged) if key.startswith("train/")}
        rows.append({"step": every * number - 500} | training)
        evaluation = {"eval/mean_reward": value, "time/time_elapsed": 10.0 * number} | logged
        rows.append({"step": every * number} | evaluation | more.get("metrics", {}))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if status != "pending":
        result = {"status": status, "step": every * len(returns), "wall_seconds": 10.0 * len(returns)}
        result |= more.get("result", {})
        write_record(folder / RESULT, result | {"eval_return": returns[-1], "error": more.get("error")})
    return folder


def fake_seeds(root, name, finals, **arguments):
    return [
        fake_run(root / f"{name}-{seed}", final, seed=seed, **arguments) for seed, final in enumerate(finals)
    ]


def drawn(block):
    block.figure[1](figure := Figure())
    return figure


def read_csv(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))
