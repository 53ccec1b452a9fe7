"""`rl-lab eval RUN`: a policy's returns, in its own env or in a changed one."""

import argparse
import os
import sys
from pathlib import Path

import torch

from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.app.verbs.evaluate.model import compare_model
from rl_lab.app.verbs.evaluate.policy import evaluate_policy
from rl_lab.core.errors import UserError
from rl_lab.envs.codec.logs import SUFFIXES
from rl_lab.runtime import video


def main(argv: list[str]) -> int:
    options = _parse(argv)
    torch.set_num_threads(1)
    policy, origin = load_policy(options.run, options.checkpoint), Origin.read(options.run)
    config = runnable_config(options.run, TO_EVALUATE)
    if options.against:
        compare_model(policy, config, origin, options)
    else:
        evaluate_policy(policy, config, origin, options)
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("rl-lab eval", description="Evaluate a run's policy.")
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="env=NAME, env.KEY, env/GROUP, eval.episodes or seed; KEY=A,B,C tries each and draws a curve",
    )
    parser.add_argument("--checkpoint", choices=("latest", "best"), default="latest", help="default: latest")
    parser.add_argument(
        "--config-dir",
        action="append",
        default=[],
        type=lambda text: Path(text).expanduser().absolute(),
        metavar="DIR",
        help="a folder of your own YAML files and modules, besides the run's",
    )
    parser.add_argument("--sample", action="store_true", help="sample actions instead of taking the mode")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument("--record", type=Path, metavar="FILE", help="write every step to a log, .npz or .csv")
    parser.add_argument(
        "--against", type=Path, metavar="FILE", help="play nothing, and compare the run's model with this log"
    )
    parser.add_argument("--window", action="store_true", help="watch live, at real speed")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write here instead of RUN/eval")
    options = parser.parse_intermixed_args(argv)
    if options.video and (options.video.suffix.lower() not in video.SUFFIXES or options.video.is_dir()):
        raise UserError(f"--video {options.video}: name a file that ends in .mp4 or .gif.")
    playing = [options.sample, options.video, options.record, options.window, options.config_dir]
    if options.against and (any(playing) or options.checkpoint != "latest"):
        raise UserError(
            "--against judges the latest model and plays no episode. Give it alone, or with --out."
        )
    if options.record and options.record.suffix.lower() not in SUFFIXES:
        raise UserError(f"--record {options.record}: name a file that ends in .npz or .csv.")
    if options.window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise UserError("--window: there is no display (DISPLAY is not set). Use --video FILE instead.")
    # The env is built in the folder that the run began in.
    if options.video:
        options.video = options.video.absolute()
    if options.record:
        options.record = options.record.absolute()
    return options
