"""`rl-lab eval RUN`: a policy's returns, in its own env or in a changed one."""

import argparse
import contextlib
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rl_lab.app.console import shorten
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.eval_overrides import Variant, require_same_layout, variants
from rl_lab.app.runs.load import TrainedPolicy, load_dynamics, load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.core.errors import UserError
from rl_lab.core.settings import check
from rl_lab.data.logs.settings import DataSettings
from rl_lab.envs.codec.logs import SUFFIXES, LogCodec
from rl_lab.envs.flat import Episode
from rl_lab.results.outputs import OutputFolder, check_writable, replacing
from rl_lab.results.tables import as_cell, as_text, write_csv
from rl_lab.robots.state import RobotState
from rl_lab.runtime import video
from rl_lab.runtime.digests import file_digest
from rl_lab.runtime.evaluation import STANDING, TRACKING, summarise
from rl_lab.runtime.folder import read_config, write_record
from rl_lab.world.validation import against_log

Row = dict[str, Any]
OTHER_VIDEO, OTHER_RECORD = "name another file with --video", "name another file with --record"
AGAINST = "model_against_log.json"
FOOTFALL_SECONDS, FOOTFALL_PANELS = 10.0, 6


def main(argv: list[str]) -> int:
    options = _parse(argv)
    torch.set_num_threads(1)
    policy, origin = load_policy(options.run, options.checkpoint), Origin.read(options.run)
    config = runnable_config(options.run, TO_EVALUATE)
    if options.against:
        _compare_model(policy, config, origin, options)
        return 0
    conditions = variants(config, origin, options.overrides)
    columns = {key: {as_cell(each.overrides[key]) for each in conditions} for key in conditions[0].overrides}
    varying = [key for key, values in columns.items() if len(values) > 1]
    names = ["episodes.csv", "summary.csv", *(("curve.pdf", "curve.png") if varying else ())]
    names += ("footfalls.pdf", "footfalls.png") if "robot" in conditions[0].config["env"] else ()
    output = OutputFolder(options.out or options.run / "eval", "eval", names)
    if options.video:
        options.video = options.video.absolute()
        _video_folder([_numbered(options.video, index, len(conditions)) for index in range(len(conditions))])
    if options.record:
        options.record = options.record.absolute()
        check_writable(options.record.parent, OTHER_RECORD)
        for index in range(len(conditions)):  # A log may be the only copy of a real robot's day.
            if (file := _numbered(options.record, index, len(conditions))).exists():
                raise UserError(f"--record {shorten(file)}: that file exists. Remove it, or {OTHER_RECORD}.")
    with origin.restored():
        summaries, episodes = _evaluate(policy, conditions, options)
        walks = {}
        for variant, summary in zip(conditions[:FOOTFALL_PANELS], summaries, strict=False):
            if "foot_clearance" in summary:
                label = " ".join(f"{key}={as_text(variant.overrides[key])}" for key in varying)
                walks[label] = Player(policy, variant.config, options.sample).footfalls(FOOTFALL_SECONDS)
    _write(output, summaries, episodes, varying, walks)
    return 0


def _evaluate(
    policy: TrainedPolicy, conditions: list[Variant], options: argparse.Namespace
) -> tuple[list[Row], list[Row]]:
    """A row for each variant, and one for each episode."""
    players = [Player(policy, variant.config, options.sample) for variant in conditions]
    # All at first, so that a mistake in the last value does not wait for the others' episodes.
    for variant, player in zip(conditions, players, strict=True):
        with player.env() as env:
            require_same_layout(policy.codec, env.codec, variant.overrides)

    manner = "sampled" if options.sample else "deterministic"
    print(f"The {options.checkpoint} policy, from step {policy.step:,}, {manner}")
    summaries, episodes = [], []
    for index, (variant, player) in enumerate(zip(conditions, players, strict=True)):
        if options.video:
            file = _numbered(options.video, index, len(conditions))
            with _video_folder([file]).staged() as staging:
                player.film(staging / file.name)
            print(f"Video: {file}")
        record = options.record and _numbered(options.record, index, len(conditions))
        with replacing(record, OTHER_RECORD) if record else contextlib.nullcontext() as written:
            played = player.play(options.window, written)
        if record:
            print(f"Log: {record}, {sum(episode.length for episode in played):,} steps")
        given = {key: as_cell(value) for key, value in variant.overrides.items()}
        about = {"checkpoint": options.checkpoint, "step": policy.step, "sampled": options.sample}
        means = {name.removeprefix("eval/"): value for name, value in summarise(played).items()}
        summaries.append(given | about | {"episodes": len(played)} | means)
        episodes += [
            given | {"episode": number, "return": e.reward, "length": e.length} | e.totals
            for number, e in enumerate(played)
        ]
        _show(variant, played, each=len(conditions) == 1)
        _show_locomotion(means)
    return summaries, episodes


def _video_folder(files: list[Path]) -> OutputFolder:
    return OutputFolder(files[0].parent, "eval", [file.name for file in files], OTHER_VIDEO, flag="video")


def _compare_model(
    policy: TrainedPolicy, config: dict[str, Any], origin: Origin, options: argparse.Namespace
) -> None:
    model, file = load_dynamics(options.run).model, options.against.absolute()
    output = OutputFolder(options.out or options.run / "eval", "eval", [AGAINST], flag="against")
    written = output.folder / AGAINST
    is_own_log = file.is_file() and file_digest(file) == origin.kept.get("log")
    data = read_config(options.run)["data"] if is_own_log else {}
    settings = _log_settings(data, options.overrides) | {"path": str(file), "share": 0}
    with origin.restored(), Player(policy, config).env() as env:
        require_same_layout(policy.codec, env.codec, {})
        checked = DataSettings(**check(DataSettings, settings, "data"))
        log = LogCodec(env).read(checked, np.random.default_rng(0), key="--against ")
    found = against_log(model, log, is_own_log and data.get("share") != 0)
    with output.staged() as staging:
        write_record(staging / AGAINST, {"log": file.name, "step": policy.step, **found})
    print(f"The log holds {log.summary()}\nRoot-mean-square error of the model (and of no change):")
    width = max(map(len, found["channels"]))
    print(" " * (width + 2), *(f"{f'{horizon} ahead':>22}" for horizon in found["ahead"]))
    for index, name in enumerate(found["channels"]):
        cells = (
            f"{each['error'][index]:.3g} ({each['baseline'][index]:.3g})" for each in found["ahead"].values()
        )
        print(f"  {name:<{width}}", *(f"{cell:>22}" for cell in cells))
    print(f"Written to {shorten(written)}. `rl-lab report` draws it from RUN/eval.")


def _log_settings(data: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    """How to read a log: as the run read it, and then as the overrides say."""
    settings = {"strict": data.get("strict", True), "columns": dict(data.get("columns") or {})}
    for override in Composer().parse(overrides):
        key = override.key_or_group
        if key == "data.strict":
            settings["strict"] = override.value()
        elif key.startswith("data.columns."):
            settings["columns"][key.removeprefix("data.columns.")] = override.value()
        else:
            raise UserError(f"{override.input_line}: --against takes only data.columns.KEY and data.strict.")
    return settings


def _numbered(file: Path, index: int, count: int) -> Path:
    return file.with_stem(f"{file.stem}-{index}") if count > 1 else file


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("rl-lab eval", description="Evaluate a run's policy.")
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="env.KEY, env/GROUP, eval.episodes or seed; KEY=A,B,C tries each value and draws a curve",
    )
    parser.add_argument("--checkpoint", choices=("latest", "best"), default="latest", help="default: latest")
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
    playing = [options.sample, options.video, options.record, options.window]
    if options.against and (any(playing) or options.checkpoint != "latest"):
        raise UserError(
            "--against judges the latest model and plays no episode. Give it alone, or with --out."
        )
    if options.record and options.record.suffix.lower() not in SUFFIXES:
        raise UserError(f"--record {options.record}: name a file that ends in .npz or .csv.")
    if options.window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise UserError("--window: there is no display (DISPLAY is not set). Use --video FILE instead.")
    return options


def _show(variant: Variant, played: list[Episode], each: bool) -> None:
    for number, episode in enumerate(played if each else ()):
        distance = f"  {episode.totals['distance']:.2f} m" if "distance" in episode.totals else ""
        print(f"  episode {number:<3} return {episode.reward:9.2f}  {episode.length:>5} steps{distance}")
    returns = np.array([episode.reward for episode in played])
    spread = f" ± {returns.std():.2f} (standard deviation)" if len(played) > 1 else ""
    print(
        *(f"{key}={as_text(value)} " for key, value in variant.overrides.items() if not each),
        f"mean return {returns.mean():.2f}{spread}, from {returns.min():.2f} to {returns.max():.2f}",
        f"over {len(played)} episode{'s' * (len(played) > 1)}",
    )


def _show_locomotion(means: dict[str, float]) -> None:
    for name, unit in (TRACKING | {"fall_rate": "of episodes", "foot_clearance": "m"}).items():
        if name in means:
            standing = means.get(STANDING + name, 0)
            print(f"  {name:<15}{means[name]:6.3f} {unit:<12} standing still: {standing:.3f}")


def _write(
    output: OutputFolder,
    summaries: list[Row],
    episodes: list[Row],
    varying: list[str],
    walks: dict[str, list[RobotState]],
) -> None:
    with output.staged() as staging:
        write_csv(staging / "summary.csv", summaries)
        write_csv(staging / "episodes.csv", episodes)
        if varying or walks:
            try:
                from rl_lab.results.figures import footfalls, robustness, save
            except UserError as error:
                print(f"No {'curve' if varying else 'footfall diagram'} was drawn. {error}")
            else:
                if varying:
                    save(partial(robustness, episodes, varying), staging / "curve")
                if walks:
                    save(partial(footfalls, walks), staging / "footfalls")
        written = ", ".join(sorted(file.name for file in staging.iterdir()))
    print(f"Written to {shorten(output.folder)}: {written}")
