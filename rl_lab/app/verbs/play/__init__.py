"""`rl-lab play RUN`: a robot's policy, live, in a page where the user gives its commands."""

import argparse
from pathlib import Path
from typing import Any

import torch

from rl_lab.app.console import command
from rl_lab.app.runs.episodes import Player
from rl_lab.app.runs.eval_overrides import Variant, require_same_layout, variants
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin, by_key
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.app.runs.trust import leaving_no_mark
from rl_lab.app.verbs.play.address import DEFAULT_PORT, directions, free_port
from rl_lab.app.verbs.play.session import Session
from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.seeding import stream
from rl_lab.envs.extras import SimulatedRobot, find


def main(argv: list[str]) -> int:
    options = _parse(argv)
    torch.set_num_threads(1)
    with leaving_no_mark():
        _play(options)
    return 0


def _play(options: argparse.Namespace) -> None:
    run, port = options.run, free_port(options.port)
    policy, origin = load_policy(run, options.checkpoint), Origin.read(run)
    variant = _variant(runnable_config(run, TO_EVALUATE), origin, options)
    title = run.resolve().name
    with origin.restored():
        player = Player(policy, variant.config)
        with player.env() as env:
            if find(env.vector, SimulatedRobot) is None:
                raise UserError(
                    f"{run}: its env, {player.env_settings.name}, is no robot from a URDF or an MJCF, so the "
                    f"page cannot show it. Film it instead: {command('eval', run, '--video', 'policy.mp4')}"
                )
            require_same_layout(policy.codec, env.codec, variant.overrides)
            keeps_time_limit = "env.max_episode_steps" in variant.overrides
            session = Session(env, player.act(), stream(player.seed, "play"), keeps_time_limit)
            pages = import_extra("rl_lab.app.verbs.play.page", "play")
            with pages.serving(session, port, title) as page:
                print(f"The {options.checkpoint} policy, from step {policy.step:,}")
                print(directions(page.port), flush=True)
                page.run()


def _variant(config: dict[str, Any], origin: Origin, options: argparse.Namespace) -> Variant:
    for key, line in by_key(options.overrides).items():
        if key != "seed" and not key.startswith(("env.", "env/")):
            raise UserError(f"{line}: play takes only env.KEY=VALUE, env/GROUP=OPTION and seed=N.")
    variant, *others = variants(config, origin, options.overrides)
    if others:
        raise UserError(f"{' '.join(options.overrides)}: play shows one env, so give each key one value.")
    # The stored config too, since env.real=false would open the same device, without its safety limits.
    if config["env"].get("real") or variant.config["env"].get("real"):
        raise UserError(
            "env.real=true: play drives only simulated robots, and opens no device. "
            f"To run the policy on its env: {command('eval', options.run)}"
        )
    return variant


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("rl-lab play", description="Drive a run's robot, live, in a browser.")
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, which is only read")
    parser.add_argument(
        "overrides", nargs="*", default=[], metavar="KEY=VALUE", help="env.KEY, env/GROUP or seed"
    )
    parser.add_argument("--checkpoint", choices=("latest", "best"), default="latest", help="default: latest")
    parser.add_argument(
        "--port", type=int, help=f"on loopback; 0 is any free one; default: {DEFAULT_PORT}, if it is free"
    )
    return parser.parse_intermixed_args(argv)
