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
from rl_lab.app.verbs.inspect.grasp import try_grasp
from rl_lab.app.verbs.inspect.text import describe, verdict
from rl_lab.core.errors import UserError
from rl_lab.envs.holding import SECONDS, hold
from rl_lab.envs.robots import RobotEnv, RobotVectorEnv
from rl_lab.results.outputs import OutputFolder

OUTPUTS = Path("outputs", "inspect")
_SUFFIXES = (".urdf", ".xml", ".mjcf")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab inspect",
        description=f"Print a robot's joints, masses and guesses, hold it at zero action for {SECONDS:g} s, "
        "and write a picture and an experiment file to edit.",
    )
    parser.add_argument(
        "words", nargs="*", metavar="PATH | KEY=VALUE", help="a URDF or an MJCF; overrides as for training"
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
        name = _name(env.robot.path)
        folder = (options.out or OUTPUTS / name).expanduser().resolve()
        # Each robot has a list of its own files, so that several can share a folder.
        pictures = OutputFolder(folder, f"inspect {name}", [f"{name}.png"])
        print(describe(env.robot), flush=True)
        env.reset(np.zeros(1, int), [config["seed"]])
        if env.terrain:
            kind = env.terrain.kinds[env.terrain.kind[0]]
            print(f"\nIt starts on {kind} terrain. Another seed=N gives another place.")
        before = _photograph(env)
        position_control = config["env"]["action"].get("mode") not in ("velocity", "torque")
        outcome = hold(env, position_control)
        print(verdict(env.robot, outcome, position_control))
        with _unlogged():
            of_gripper, grasping = try_grasp(plan(config).make_env, env.robot)
        if of_gripper:
            print(of_gripper)
        if before is not None:
            frames = {"At the start": before, "At zero action": env.render()}
            if grasping is not None:
                frames["A scripted grasp"] = grasping
            with pictures.staged() as staging:
                _side_by_side(frames).save(staging / f"{name}.png")
            print(f"\nPicture: {shorten(folder / f'{name}.png')}")
        text = experiment_text(composer, composed, overrides, env.robot)
    _write_experiment(composer, folder, name, text, composed.hydra.runtime.choices.get("experiment"))
    return 0


def _overrides(composer: Composer, words: list[str]) -> list[str]:
    """With a path as `env=urdf env.urdf=PATH`, which `env.urdf=PATH` alone means too. Likewise an MJCF."""
    paths = [w for w in words if Path(w).suffix.lower() in _SUFFIXES and Path(w).is_file()]
    paths += [w for w in words if w not in paths and "=" not in w and not _removes_a_key(w)]
    if len(paths) > 1:
        raise UserError(f"{' '.join(paths)}: give one file at a time. Settings are written KEY=VALUE.")
    overrides = [word for word in words if word not in paths]
    for path in paths:
        file = Path(path).expanduser().absolute()
        quoted = str(file).replace("'", r"\'").replace("${", r"\${")
        overrides.insert(0, f"env.{_format_of(file)}='{quoted}'")
    parsed = composer.parse(overrides)
    if swept := [override.input_line for override in parsed if override.is_sweep_override()]:
        raise UserError(f"{swept[0]}: inspect shows one robot. Give one value; a list is written [a,b].")
    keys = [override.key_or_group for override in parsed]
    implied = [f"env={kind}" for kind in ("urdf", "mjcf") if f"env.{kind}" in keys and "env" not in keys]
    return implied[:1] + overrides


def _removes_a_key(word: str) -> bool:
    """As `~env.task` does, whereas `~/robot.urdf` is a path."""
    return bool(re.fullmatch(r"~[\w./@]+", word)) and not word.lower().endswith(_SUFFIXES)


def _format_of(file: Path) -> str:
    """Either may be saved as .xml, so its top element decides. The reader says what is wrong with a file."""
    with contextlib.suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                start = re.sub(rb"(?s)<!--.*?-->", b"", stream.read(2**16).replace(b"\0", b""))
            if top := re.search(rb"<(robot|mujoco)\b", start):
                return "mjcf" if top[1] == b"mujoco" else "urdf"
    return "mjcf" if file.suffix.lower() in (".xml", ".mjcf") else "urdf"


def _name(file: Path) -> str:
    """Most robots' folders have a scene.xml, so that name alone would not tell them apart."""
    stem = f"{file.parent.name}_{file.stem}" if file.stem.startswith("scene") else file.stem
    return re.sub(r"\W+", "_", slug(stem))


@contextlib.contextmanager
def _build(config: dict[str, Any]) -> Iterator[RobotVectorEnv]:
    make = plan(config).make_env
    if not (isinstance(make.func, type) and issubclass(make.func, RobotVectorEnv | RobotEnv)):
        raise UserError(
            f"env={config['env']['name']}: inspect shows robots. Give a file's path, env=a1 or env=minitaur."
        )
    with _unlogged():
        env = make("rgb_array")
    with contextlib.closing(env):
        yield getattr(env, "vector", env)


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """The notes and guesses are printed in full, not logged."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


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
