"""Weights & Biases."""

import logging
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from rl_lab.core.settings import NonNegative, Positive
from rl_lab.runtime.choices import choices
from rl_lab.runtime.folder import CONFIG, ORIGIN, read_record
from rl_lab.runtime.loggers import RunInfo

log = logging.getLogger(__name__)

CHOICES, VIDEO = "choices", "eval/video"
SUMMARY = ("status", "eval_return", "wall_seconds", "error")


class WandbLogger:
    """One W&B run a job. Resumed online it goes on; offline each resumption is a segment in the same group.

    project: The W&B project.
    entity: The user or team; null is your default.
    group: null is the sweep, or the run itself if it is in none.
    tags: Labels for filtering.
    mode: `auto` follows WANDB_MODE, and goes offline where there is no key or no answer from the server.
    timeout: Seconds to wait for the server, at the start and again at the end.
    video_seconds: The longest video of the final policy; 0 records none.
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
        video_seconds: NonNegative = 5.0,
    ) -> None:
        # The SDK's own crash reports would go to the network even from an offline run.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._info, self._video_seconds = run, video_seconds
        chosen = choices(read_record(run.folder / ORIGIN), run.config)
        common: dict[str, Any] = {
            "project": project,
            "entity": entity,
            "group": group or run.group,
            "tags": tags,
            "name": run.label,
            "dir": run.folder,
            "config": run.config | {"run_id": run.id, CHOICES: chosen},
            "reinit": "create_new",
            "settings": wandb.Settings(
                silent=True, console="off", init_timeout=timeout, finish_timeout=timeout
            ),
        }
        wanted = wandb.setup().settings.mode if mode == "auto" else mode
        online = _go_online(run, common) if wanted == "online" else None
        self._run = online or wandb.init(
            mode="disabled" if wanted == "disabled" else "offline",
            # Under one id, segments would replace each other; and a failed online start keeps its id taken.
            id=f"{run.id}-{run.segment}",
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
        self._run.summary.update({name: result.get(name) for name in SUMMARY})
        if result["status"] != "finished":
            return
        for name, send in (("policy", self._send_policy), ("video", self._send_video)):
            try:
                send(Path(self._run.dir).parent, result["step"])
            except Exception as error:
                log.warning("W&B gets no %s: %s", name, error)

    def _send_policy(self, folder: Path, step: int) -> None:
        """A folder that `load_policy`, `eval` and `export` take for a run's, without the replay."""
        import wandb

        from rl_lab.runtime.checkpoints import Checkpoints

        (policy := folder / "policy").mkdir()
        shutil.copy(self._info.folder / CONFIG, policy)
        own, sent = Checkpoints(self._info.folder), Checkpoints(policy)
        sent.save_latest({name: part for name, part in own.load("latest").items() if name != "training"})
        shutil.copy(own.best, sent.best)
        artifact = wandb.Artifact(f"policy-{self._info.id}", "model", metadata={"step": step})
        for file in (policy / CONFIG, sent.latest, sent.best):
            # Not copied to the home folder, so that the run's own holds all that `wandb sync` needs.
            artifact.add_file(str(file), str(file.relative_to(policy)), skip_cache=True, policy="immutable")
        self._run.log_artifact(artifact)

    def _send_video(self, folder: Path, step: int) -> None:
        import wandb

        if self._video_seconds:
            self._info.film(file := folder / "video.mp4", self._video_seconds)
            self._run.log({"step": step, VIDEO: wandb.Video(str(file), format="mp4")})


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
