"""Weights & Biases."""

import logging
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from rl_lab.core.settings import Positive
from rl_lab.runtime.loggers import RunInfo

log = logging.getLogger(__name__)


class WandbLogger:
    """One W&B run a job. Resumed online it goes on; offline each resumption is a segment in the same group.

    project: The W&B project.
    entity: The user or team; null is your default.
    group: null is the sweep, or the run itself if it is in none.
    tags: Labels for filtering.
    mode: `auto` follows WANDB_MODE, and goes offline where there is no key or no answer from the server.
    timeout: Seconds to wait for the server, at the start and again at the end.
    """

    def __init__(
        self,
        run: RunInfo,
        *,
        project: str = "rl-lab",
        entity: str | None = None,
        group: str | None = None,
        tags: list[str] | None = None,
        mode: Literal["auto", "offline"] = "auto",
        timeout: Positive = 60.0,
    ) -> None:
        # The SDK's own crash reports would go to the network even from an offline run.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._info = run
        common: dict[str, Any] = {
            "project": project,
            "entity": entity,
            "group": group or run.group,
            "tags": tags,
            "name": run.label,
            "dir": run.folder,
            "config": run.config | {"run_id": run.id},
            "reinit": "create_new",
            "settings": wandb.Settings(
                silent=True, console="off", init_timeout=timeout, finish_timeout=timeout
            ),
        }
        wanted = wandb.setup().settings.mode if mode == "auto" else mode
        online = _go_online(run, common) if wanted == "online" else None
        self._run = online or wandb.init(
            mode="disabled" if wanted == "disabled" else "offline",
            # Synced under one id, a later segment would replace the earlier ones.
            id=run.id if run.segment == 1 else f"{run.id}-{run.segment}",
            **common,
        )
        # W&B's own step cannot go back, as ours does after a crash.
        self._run.define_metric("*", step_metric="step")

    def log(self, row: Mapping[str, float]) -> None:
        self._run.log(dict(row))

    def close(self, result: Mapping[str, Any]) -> None:
        offline, folder = self._run.offline, Path(self._run.dir).parent
        try:
            self._conclude(result)
        finally:
            self._run.finish(exit_code=int(result["status"] != "finished"))
        if offline:
            log.info("W&B ran offline. To upload: wandb sync %s", shlex.quote(str(folder)))

    def _conclude(self, result: Mapping[str, Any]) -> None:
        """All that is sent once, at the end."""
        self._run.summary["status"] = result["status"]


def _go_online(run: RunInfo, common: dict[str, Any]) -> Any:
    import wandb

    try:
        if wandb.login(prompt=False, verify=False):
            online = wandb.init(mode="online", id=run.id, resume="allow", allow_val_change=True, **common)
            log.info("W&B: %s", online.url)
            return online
        log.warning("There is no W&B key (`wandb login` sets one), so W&B logs offline.")
    except wandb.Error as error:
        log.warning("W&B cannot be reached (%s), so it logs offline.", error)
    return None
