"""`rl-lab inspect`: a robot as it will be simulated, before any training."""

import argparse
import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from rl_lab.app.console import command, printable, shorten
from rl_lab.app.hydra.composer import Composer
from rl_lab.app.naming import slug
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.schema import plan
from rl_lab.app.verbs.inspect.experiment import experiment_text
from rl_lab.app.verbs.inspect.text import describe, verdict
from rl_lab.core.errors import UserError
from rl_lab.envs.holding import SECONDS, hold
from rl_lab.envs.robots import RobotEnv, RobotVectorEnv
from rl_lab.results.outputs import OutputFolder

OUTPUTS = Path("outputs", "inspect")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab inspect",
        description=f"Print a robot's joints, masses and guesses, hold it at zero action for {SECONDS:g} s, "
        "and write a picture and an experiment file to edit.",
    )
    parser.add_argument(
        "words", nargs="*", metavar="PATH.urdf | KEY=VALUE", help="a URDF; overrides as for training"
    )
    parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help="a folder of your own configs")
    parser.add_argument("--config-path", "-cp", type=Path, metavar="DIR", help="another, searched first")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"default: {OUTPUTS}/ROBOT")
    options = parser.parse_intermixed_args(argv)

    composer = Composer([folder for folder in (options.config_path, options.config_dir) if folder])
    overrides = _overrides(composer, options.words)
    composed = composer.compose(overrides)
    config = composer.resolve(composed)
    Origin(config_dirs=list(map(str, composer.config_dirs))).allow_imports()
    with _build(config) as env:
        name = re.sub(r"\W+", "_", slug(env.robot.path.stem))
        folder = (options.out or OUTPUTS / name).expanduser().resolve()
        # Each robot has a list of its own files, so that several can share a folder.
        pictures = OutputFolder(folder, f"inspect {name}", [f"{name}.png"])
        print(describe(env.robot), flush=True)
        env.reset(np.zeros(1, int), [config["seed"]])
        if env.terrain:
            kind = env.terrain.kinds[env.terrain.kind[0]]
            print(f"\nIt starts on {kind} terrain. Another seed=N gives another place.")
        before = _photograph(env)
        position_control = config["env"]["action"].get("mode", "position") == "position"
        outcome = hold(env, position_control)
        print(verdict(env.robot, outcome, position_control))
        if before is not None:
            with pictures.staged() as staging:
                _side_by_side({"At the start": before, "At zero action": env.render()}).save(
                    staging / f"{name}.png"
                )
            print(f"\nPicture: {shorten(folder / f'{name}.png')}")
        text = experiment_text(composer, composed, overrides, env.robot)
    _write_experiment(composer, folder, name, text, composed.hydra.runtime.choices.get("experiment"))
    return 0


def _overrides(composer: Composer, words: list[str]) -> list[str]:
    """With a path as `env=urdf env.urdf=PATH`, which `env.urdf=PATH` alone means too."""
    paths = [w for w in words if Path(w).suffix.lower() == ".urdf" and Path(w).is_file()]
    paths += [
        w for w in words if w not in paths and "=" not in w and not re.match(r"~[\w./@]+$(?<!\.urdf)", w)
    ]
    if len(paths) > 1:
        raise UserError(f"{' '.join(paths)}: give one URDF at a time. Settings are written KEY=VALUE.")
    overrides = [word for word in words if word not in paths]
    for path in paths:
        text = str(Path(path).expanduser().absolute())
        overrides.insert(0, "env.urdf='" + text.replace("'", r"\'").replace("${", r"\${") + "'")
    parsed = composer.parse(overrides)
    if swept := [override.input_line for override in parsed if override.is_sweep_override()]:
        raise UserError(f"{swept[0]}: inspect shows one robot. Give one value; a list is written [a,b].")
    keys = [override.key_or_group for override in parsed]
    return ["env=urdf", *overrides] if "env.urdf" in keys and "env" not in keys else overrides


@contextlib.contextmanager
def _build(config: dict[str, Any]) -> Iterator[RobotVectorEnv]:
    make = plan(config).make_env
    if not (isinstance(make.func, type) and issubclass(make.func, RobotVectorEnv | RobotEnv)):
        raise UserError(
            f"env={config['env']['name']}: inspect shows robots. Give a URDF's path, env=a1 or env=minitaur."
        )
    logging.disable(logging.WARNING)  # The notes and guesses are printed in full, not logged.
    try:
        env = make("rgb_array")
    finally:
        logging.disable(logging.NOTSET)
    with contextlib.closing(env):
        yield getattr(env, "vector", env)


def _photograph(env: RobotVectorEnv) -> np.ndarray | None:
    try:
        frame = env.render()
    except UserError as error:
        print(f"\nNo picture. {error}")
        return None
    for note in env.robot.appearance().notes:
        if note.startswith("Not drawn"):
            print(f"\n{printable(note)}")
    return frame


def _side_by_side(frames: dict[str, np.ndarray]) -> Image.Image:
    picture, left = Image.fromarray(np.hstack(list(frames.values()))), 0
    for title, frame in frames.items():
        ImageDraw.Draw(picture).text(
            (left + 8, 6), title, fill="black", font_size=16, stroke_width=2, stroke_fill="white"
        )
        left += frame.shape[1]
    return picture


def _write_experiment(composer: Composer, folder: Path, robot: str, text: str, chosen: str | None) -> None:
    name = f"my_{robot}"
    others = [each for each in composer.config_dirs if each != folder]
    if any((each / "experiment" / f"{name}.yaml").exists() for each in others):
        name += "_guessed"  # It builds on that file, so it must not hide it.
    file = folder / "experiment" / f"{name}.yaml"
    if chosen == name:
        print(f"Experiment: {shorten(file)}, which was inspected, stays as it is.")
    else:
        try:
            with OutputFolder(file.parent, f"inspect {name}", [file.name]).staged() as staging:
                (staging / file.name).write_text(text, encoding="utf-8")
            print(f"Experiment: {shorten(file)}")
        except UserError:
            if not file.exists():
                raise
            print(f"Experiment: not written, as {shorten(file)} is yours now. For a new one, add --out DIR.")
    words = [word for each in others[:1] for word in ("--config-path", each)]
    words += ["--config-dir", folder, f"experiment={name}"]
    print(f"Edit it and look again, or train:\n  {command('inspect', *words)}\n  {command(*words)}")
