"""The `rl-lab` executable."""

import importlib
import sys
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from rl_lab.app.verbs import VERBS
from rl_lab.core.errors import UserError


@hydra.main(config_path="pkg://rl_lab.conf", config_name="config", version_base="1.3")
def _train(config: DictConfig) -> float | None:
    from rl_lab.app.job import run_job

    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return run_job(resolved, Path(HydraConfig.get().runtime.output_dir))


def main() -> None:
    try:
        if sys.argv[1:] and (verb := VERBS.get(sys.argv[1])):
            sys.exit(importlib.import_module(f"rl_lab.app.verbs.{verb.module}").main(sys.argv[2:]))
        _train()
    except UserError as error:
        sys.exit(str(error))
