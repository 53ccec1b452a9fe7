"""Weights & Biases."""

import contextlib
import json
import logging
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from rl_lab.core.errors import without_source
from rl_lab.core.settings import NonNegative, Positive
from rl_lab.runtime.choices import choices
from rl_lab.runtime.digests import files_in
from rl_lab.runtime.folder import METRICS, ORIGIN, read_record, video_file
from rl_lab.runtime.loggers import RunInfo

log = logging.getLogger(__name__)

CHOICES, VIDEO = "choices", "eval/video"
SUMMARY = ("status", "eval_return", "wall_seconds", "error")
DEFAULT_PROJECT = "rl-lab"
LONGEST_PROJECT, LONGEST_TAG = 128, 64
KILLED = 255
"""The exit code that the SDK itself gives for Ctrl-C."""


class WandbLogger:
    """One W&B run a job. Resumed online it goes on; offline each resumption is a segment in the same group.

    project: The W&B project, or `entity/project`.
    entity: The user or team; null is your default.
    group: null is the sweep, or the run itself if it is in none.
    name: The run's name in W&B; in a sweep, the start of each job's. null is the run's own.
    id: The run's id in W&B, which `wandb agent` sets. null, and each job of a sweep, takes the run's own.
    tags: Labels for filtering.
    mode: `auto` follows WANDB_MODE, and goes offline where there is no key or no answer from the server.
    timeout: Seconds to wait for the server: at the start, for the policy's upload, and at the end.
    video_seconds: The longest video of the final policy; 0 records none.
    code: Put the Python files of yours that the run keeps into the policy's artifact.
    """

    _sent: int
    """The step of the last row that W&B has."""

    def __init__(
        self,
        run: RunInfo,
        *,
        project: str = DEFAULT_PROJECT,
        entity: str | None = None,
        group: str | None = None,
        name: str | None = None,
        id: str | None = None,
        tags: list[str] | None = None,
        mode: Literal["auto", "offline"] = "auto",
        timeout: Positive = 60.0,
        video_seconds: NonNegative = 5.0,
        code: bool = False,
    ) -> None:
        wandb = import_wandb()
        self._info, self._timeout, self._video_seconds = run, timeout, video_seconds
        self._code = code
        origin, settings = read_record(run.folder / ORIGIN), wandb.setup().settings
        in_sweep = bool(origin.get("group"))
        if id and (in_sweep or (wandb.run and wandb.run.id == id)):
            log.warning("This job gets a W&B run of its own, and logs nothing to run %s.", id)
            id = None
        self._is_trial = bool(settings.sweep_id and id and id == settings.run_id)
        place = destination(entity, project)
        if self._is_trial:
            place = (settings.entity, settings.project)
        if place[1] != project:
            log.warning("logger.project=%s: logging to %s.", project, "/".join(filter(None, place)))
        self._options: dict[str, Any] = {
            "entity": place[0],
            "project": place[1],
            "group": group or run.group,
            "name": f"{name}/{run.label}" if name and in_sweep else name or run.label,
            "tags": _valid_tags(tags),
            "config": run.config | {"run_id": run.id, CHOICES: choices(origin, run.config)},
        }
        wanted = settings.mode if mode == "auto" else mode
        if wanted == "online" and self._go_online(id or run.id):
            self._catch_up()
        else:
            # Under one id, segments would replace each other; and a failed online start keeps its id taken.
            self._open("disabled" if wanted == "disabled" else "offline", f"{id or run.id}-{run.segment}")

    def log(self, row: Mapping[str, float]) -> None:
        """Steps that are redone after a crash are not sent again."""
        if (step := int(row["step"])) > self._sent:
            sent: dict[str, Any] = dict(row)
            if (video := video_file(self._info.folder, step)).is_file():
                sent[VIDEO] = import_wandb().Video(str(video), format="mp4")
            # The last row stays open for the final video.
            self._run.log(sent, step=step, commit=step < float(self._info.config["steps"]))
            self._sent = step

    def close(self, result: Mapping[str, Any]) -> None:
        if problem := self._finish(result):
            log.warning("W&B did not get all of this run (%s), so it gets a whole copy offline.", problem)
            self._open("offline", self._id)
            self._catch_up()
            self._finish(result)
        if self._offline:
            log.info("W&B ran offline. To upload: wandb sync %s", shlex.quote(str(self._folder)))

    def _go_online(self, id: str) -> bool:
        wandb = import_wandb()
        try:
            if not has_key():
                log.warning("There is no W&B key (`wandb login` sets one), so W&B logs offline.")
                return False
            self._open("online", id, resume="allow", allow_val_change=True)
        except wandb.Error as error:
            log.warning("%s, so it logs offline.", explain(error))
            return False
        log.info("W&B: %s", self._run.url)
        if self._run.resumed:
            # The summary may lag behind the history; in a run of format 1, W&B's own step counts rows.
            self._sent = max(self._run.step - 1, self._run.summary.get("step", 0))
            if self._info.segment == 1:
                log.warning("W&B's run %s exists, and keeps its rows up to step %d.", id, self._sent)
        return True

    def _open(self, mode: str, id: str, **options: Any) -> None:
        wandb = import_wandb()
        settings = wandb.Settings(
            silent=True,
            console="off",
            # The SDK would send the command line, which may set variables, and by a team's choice the source.
            x_disable_meta=True,
            save_code=False,
            disable_code=True,
            disable_git=True,
            init_timeout=self._timeout,
            finish_timeout=self._timeout,
            finish_timeout_raises=mode == "online",
        )
        with contextlib.nullcontext() if self._is_trial and mode == "online" else _outside_wandb_sweep():
            self._run = wandb.init(
                mode=mode,
                id=id,
                dir=self._info.folder,
                reinit="create_new",
                settings=settings,
                **self._options | options,
            )
        self._run.define_metric("*", step_metric="step")
        self._id, self._offline, self._folder = id, self._run.offline, Path(self._run.dir).parent
        self._sent = 0

    def _catch_up(self) -> None:
        """Send the rows that W&B lacks: a kill loses the last few, and an offline start all."""
        file = self._info.folder / METRICS
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with contextlib.suppress(ValueError, KeyError, TypeError):  # A kill may have torn the line.
                self.log(json.loads(line))

    def _finish(self, result: Mapping[str, Any]) -> Exception | None:
        """Send all that is sent once, and end the W&B run. Gives what kept any of it from the server."""
        status, problem = result["status"], None
        # W&B would queue a preempted trial again, also one that its agent stopped early on purpose.
        killed = status == "interrupted" and self._is_trial and "SLURM_JOB_ID" not in os.environ
        try:
            summary = {name: result.get(name) for name in SUMMARY}
            self._run.summary.update(summary | {"error": without_source(summary["error"])})
            if status == "finished":
                self._send_video(result["step"])
                problem = self._send_policy(result["step"])
            elif status == "interrupted" and not killed:
                self._run.mark_preempting()
        finally:
            try:
                self._run.finish(exit_code=KILLED if killed else int(status != "finished"))
            except TimeoutError as error:
                problem = error
        return problem

    def _send_video(self, step: int) -> None:
        try:
            if self._video_seconds and not video_file(self._info.folder, step).exists():
                self._info.film(file := self._folder / "video.mp4", self._video_seconds)
                self._run.log({"step": step, VIDEO: import_wandb().Video(str(file), format="mp4")})
        except Exception as error:
            log.warning("W&B gets no video: %s", error)

    def _send_policy(self, step: int) -> Exception | None:
        if self._run.disabled:
            return None
        artifact = import_wandb().Artifact(f"policy-{self._info.id}", "model", metadata={"step": step})
        policy = self._folder / "policy"
        self._info.copy_policy(policy, self._code)
        for file in (policy / name for name in files_in(policy)):
            # Not copied to the home folder, so that the run's own holds all that `wandb sync` needs.
            artifact.add_file(str(file), str(file.relative_to(policy)), skip_cache=True, policy="immutable")
        try:
            self._run.log_artifact(artifact)
        except Exception as error:
            return error
        return None if self._offline else _upload_error(artifact, self._timeout)


def _upload_error(artifact: Any, timeout: float) -> Exception | None:
    """`wait` reports a refused upload as a bare ValueError, and then reads the artifact back for nothing."""
    try:
        artifact.wait(timeout)
    except Exception as error:
        if type(error) is ValueError and not str(error).startswith("Unable to fetch"):
            return error
    return None  # An upload that is still under way is for `finish` to wait for.


def import_wandb() -> Any:
    # The SDK's own crash reports would go to the network even from an offline run.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


def has_key() -> bool:
    wandb = import_wandb()
    return wandb.run is not None or wandb.login(prompt=False, verify=False)  # With a run open, login says no.


def explain(error: Exception) -> str:
    if isinstance(error, import_wandb().errors.AuthenticationError) or re.search(r"\b401\b", str(error)):
        return f"W&B refused the key ({error}); `wandb login --relogin` sets another"
    return f"W&B refused the run or cannot be reached ({error})"


def destination(entity: str | None, project: str) -> tuple[str | None, str]:
    """The entity and the project as W&B takes them. Its own pages write the two as `entity/project`."""
    if both := re.fullmatch(r"([\w.-]+)/([^/]+)", project):
        entity, project = both.groups()
    return entity, re.sub(r"[/\\#?%:]", "-", project)[:LONGEST_PROJECT] or DEFAULT_PROJECT


def _valid_tags(tags: list[str] | None) -> list[str] | None:
    valid = tags and [tag[:LONGEST_TAG] for tag in tags if tag]
    if valid != tags:
        log.warning("logger.tags: a W&B tag has 1 to %d characters, so they are %s.", LONGEST_TAG, valid)
    return valid


@contextlib.contextmanager
def _outside_wandb_sweep() -> Iterator[None]:
    """Under an agent, the SDK gives every run the trial's id."""
    settings = import_wandb().setup().settings
    sweep, settings.sweep_id = settings.sweep_id, None
    try:
        yield
    finally:
        settings.sweep_id = sweep
