"""`eval.video_seconds`: a video of the policy at each evaluation."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from rl_lab.agents.base import Agent
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.load import TrainedPolicy
from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams
from rl_lab.envs.codec import Codec
from rl_lab.models.controller import Driver
from rl_lab.results.outputs import replacing
from rl_lab.runtime.folder import video_file

log = logging.getLogger(__name__)

ONE_FRAME = 1e-9


def film_evaluation(agent: Agent, codec: Codec, config: dict[str, Any], run: Path) -> None:
    """A failure costs the video, and not the run."""
    if seconds := config["eval"].get("video_seconds"):
        try:
            with replacing(video_file(run, agent.step), "set eval.video_seconds=0") as staged:
                _film(agent, codec, config, staged, seconds)
        except Exception as error:
            log.warning("There is no video of step %s: %s", f"{agent.step:,}", error)


def require_filmable(agent: Agent, codec: Codec, config: dict[str, Any]) -> None:
    if seconds := config["eval"].get("video_seconds"):
        with tempfile.TemporaryDirectory() as folder:
            try:
                _film(agent, codec, config, Path(folder, "trial.mp4"), ONE_FRAME)
            except UserError as error:
                raise UserError(f"eval.video_seconds={seconds}: {error} Or set it to 0.") from None


def _film(agent: Agent, codec: Codec, config: dict[str, Any], file: Path, seconds: float) -> None:
    policy = TrainedPolicy(agent.parts.actor, codec, Driver(agent.controller), agent.step)
    with GlobalStreams().undisturbed():
        Player(policy, config).film(file, seconds)
