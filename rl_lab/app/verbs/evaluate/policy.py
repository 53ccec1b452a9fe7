"""`rl-lab eval RUN`: playing a policy's episodes, and showing and writing their scores."""

import argparse
import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rl_lab.app.console import shorten
from rl_lab.app.runs.device import play_on_device
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.eval_overrides import Variant, require_same_layout, variants
from rl_lab.app.runs.load import TrainedPolicy
from rl_lab.app.runs.origin import Origin
from rl_lab.core.errors import UserError, counted
from rl_lab.envs.flat import SUCCESS, Episode
from rl_lab.results.outputs import OutputFolder, check_writable, replacing
from rl_lab.results.tables import as_cell, as_text, write_csv
from rl_lab.robots.state import RobotState
from rl_lab.runtime.evaluation import STANDING, TRACKING, summarise

Row = dict[str, Any]
OTHER_VIDEO, OTHER_RECORD = "name another file with --video", "name another file with --record"
FOOTFALL_SECONDS, FOOTFALL_PANELS = 10.0, 6


def evaluate_policy(
    policy: TrainedPolicy, config: dict[str, Any], origin: Origin, options: argparse.Namespace
) -> None:
    conditions = variants(config, origin, options.overrides, options.config_dir)
    if any(each.overrides.get("eval.episodes") == 0 for each in conditions):
        raise UserError("eval.episodes=0: give at least 1.")
    columns = {key: {as_cell(each.overrides[key]) for each in conditions} for key in conditions[0].overrides}
    varying = [key for key, values in columns.items() if len(values) > 1]
    names = ["episodes.csv", "summary.csv"]
    if varying:
        names += ["curve.pdf", "curve.png"]
    if "robot" in conditions[0].config["env"]:
        names += ["footfalls.pdf", "footfalls.png"]
    output = OutputFolder(options.out or options.run / "eval", "eval", names)
    _check_named_files(options, len(conditions))
    origin.allow_imports()
    is_own_env = "env" not in conditions[0].overrides
    if options.config_dir or not is_own_env:
        sys.path += [str(folder) for folder in (*options.config_dir, Path.cwd())]
    # Paths in another env's settings are relative to where the user is now.
    with origin.restored() if is_own_env else contextlib.nullcontext():
        summaries, episodes = _evaluate(policy, conditions, options)
        walks = {}
        for variant, summary in zip(conditions[:FOOTFALL_PANELS], summaries, strict=False):
            if "foot_clearance" in summary:
                label = " ".join(f"{key}={as_text(variant.overrides[key])}" for key in varying)
                walks[label] = Player(policy, variant.config, options.sample).footfalls(FOOTFALL_SECONDS)
    _write(output, summaries, episodes, varying, walks)


def _check_named_files(options: argparse.Namespace, count: int) -> None:
    """Before any episode is played."""
    if options.video:
        _video_folder([_numbered(options.video, index, count) for index in range(count)])
    if options.record:
        check_writable(options.record.parent, OTHER_RECORD)
        for index in range(count):  # A log may be the only copy of a real robot's data.
            if (file := _numbered(options.record, index, count)).exists():
                raise UserError(f"--record {shorten(file)}: that file exists. Remove it, or {OTHER_RECORD}.")


def _evaluate(
    policy: TrainedPolicy, conditions: list[Variant], options: argparse.Namespace
) -> tuple[list[Row], list[Row]]:
    """A row for each variant, and one for each episode."""
    players = [Player(policy, variant.config, options.sample) for variant in conditions]
    # Check them all first, so that a mistake in the last value does not wait for the others' episodes.
    for variant, player in zip(conditions, players, strict=True):
        if player.env_settings.real:
            _refuse_second_opening(options, len(conditions))
            continue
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
        if player.env_settings.real:
            played = play_on_device(player, variant.overrides, options.record)
        elif options.record:
            file = _numbered(options.record, index, len(conditions))
            with replacing(file, OTHER_RECORD) as written:
                played = player.play(options.window, written)
            print(f"Log: {file}, {sum(episode.length for episode in played):,} steps")
        else:
            played = player.play(options.window, None)
        given = {key: as_cell(value) for key, value in variant.overrides.items()}
        about = {"checkpoint": options.checkpoint, "step": policy.step, "sampled": options.sample}
        means = {name.removeprefix("eval/"): value for name, value in summarise(played).items()}
        summaries.append(given | about | {"episodes": len(played)} | means)
        episodes += [
            given | {"episode": number, "return": e.reward, "length": e.length} | e.totals
            for number, e in enumerate(played)
        ]
        _show(variant, played, each=len(conditions) == 1)
        _show_task_metrics(means)
    return summaries, episodes


def _refuse_second_opening(options: argparse.Namespace, count: int) -> None:
    if options.video or options.window:
        flag = "--video" if options.video else "--window"
        raise UserError(f"{flag}: under env.real=true nothing is drawn. Leave it out.")
    if count > 1:
        raise UserError("env.real=true: the device is opened once, so give each key one value.")


def _video_folder(files: list[Path]) -> OutputFolder:
    return OutputFolder(files[0].parent, "eval", [file.name for file in files], OTHER_VIDEO, flag="video")


def _numbered(file: Path, index: int, count: int) -> Path:
    return file.with_stem(f"{file.stem}-{index}") if count > 1 else file


def _show(variant: Variant, played: list[Episode], each: bool) -> None:
    for number, episode in enumerate(played if each else ()):
        distance = f"  {episode.totals['distance']:.2f} m" if "distance" in episode.totals else ""
        print(f"  episode {number:<3} return {episode.reward:9.2f}  {episode.length:>5} steps{distance}")
    returns = np.array([episode.reward for episode in played])
    spread = f" ± {returns.std():.2f} (standard deviation)" if len(played) > 1 else ""
    print(
        *(f"{key}={as_text(value)} " for key, value in variant.overrides.items() if not each),
        f"mean return {returns.mean():.2f}{spread}, from {returns.min():.2f} to {returns.max():.2f}",
        f"over {counted(len(played), 'episode')}",
    )


def _show_task_metrics(means: dict[str, float]) -> None:
    if SUCCESS in means:
        print(f"  {SUCCESS:<15}{means[SUCCESS]:6.3f} of episodes")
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
