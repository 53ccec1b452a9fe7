"""Resuming with the settings that a run began with, as far as this machine allows."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import torch

from rl_lab.core.system import machine
from rl_lab.runtime.execution import Execution

log = logging.getLogger(__name__)


def continued(earlier: Mapping[str, Any], here: Execution, parallel_jobs: int) -> Execution:
    """The settings in `earlier`, a result. Each that this machine cannot give is taken from `here`."""
    settings = dataclasses.asdict(here)
    possible = {
        "device": lambda device: device == "cpu" or bool(machine.usable_gpus()),
        "precision": lambda kind: (
            kind == "float32" or machine.has_native_bfloat16(torch.device(settings["device"]))
        ),
        "compile": lambda enabled: not enabled or not machine.missing_to_compile(settings["device"]),
        "threads": lambda count: count <= machine.core_share(parallel_jobs),
    }
    for name, can_have in possible.items():
        before = earlier.get(name, settings[name])
        if before == settings[name] or can_have(before):
            settings[name] = before
        else:
            log.warning(
                "This run began with %s=%s, which this machine cannot give. It goes on with %s, "
                "so its numbers may differ from those of an undisturbed run.",
                *(name, before, settings[name]),
            )
    return dataclasses.replace(here, **settings)
