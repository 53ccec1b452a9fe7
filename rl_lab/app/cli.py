"""The `rl-lab` executable."""

from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf


@hydra.main(config_path="pkg://rl_lab.conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> float | None:
    from rl_lab.app.job import run_job

    resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return run_job(resolved, Path(HydraConfig.get().runtime.output_dir))
