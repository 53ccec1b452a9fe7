"""One run, from its resolved config to its folder."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any

import yaml

from rl_lab.app.assemble import assemble, rehearse
from rl_lab.app.plan import plan
from rl_lab.runtime.checkpoints import Checkpoints


def run_job(config: dict[str, Any], folder: Path) -> float | None:
    checked = plan(config)
    execution = rehearse(checked)
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    with (
        execution.applied(),
        contextlib.closing(assemble(checked, execution)) as training,
        (folder / "metrics.jsonl").open("w", encoding="utf-8", buffering=1) as metrics,
    ):
        training.run(Checkpoints(folder), lambda row: print(json.dumps(row), file=metrics), lambda: False)
    result = {"format": 1, "status": "finished", "step": training.step, "eval_return": training.eval_return}
    result |= {"wall_seconds": training.seconds, "error": None, **dataclasses.asdict(execution)}
    (folder / "result.json").write_text(json.dumps(result), encoding="utf-8")
    print(result)
    return training.eval_return
