"""`rl-lab export RUN`: the policy as ONNX, checked against the live one."""

import argparse
from importlib.metadata import version
from pathlib import Path

import torch

from rl_lab.app.runs.device import env_or_stand_in
from rl_lab.app.runs.eval_overrides import require_same_layout
from rl_lab.app.runs.load import load_policy
from rl_lab.app.runs.origin import Origin
from rl_lab.app.runs.stored import TO_EVALUATE, runnable_config
from rl_lab.core.errors import UserError
from rl_lab.results.export import FILES, export
from rl_lab.results.outputs import OutputFolder
from rl_lab.runtime.folder import read_config
from rl_lab.world.planner import Planner


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rl-lab export", description="Write RUN/export/policy.onnx and RUN/export/policy.json."
    )
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument("--checkpoint", choices=("latest", "best"), default="latest", help="default: latest")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write here instead")
    options = parser.parse_args(argv)

    torch.set_num_threads(1)
    policy, config = load_policy(options.run, options.checkpoint), runnable_config(options.run, TO_EVALUATE)
    if isinstance(planner := policy.driver.controller, Planner):
        if planner.actor is None:
            raise UserError(
                f"{options.run} plans each action with algorithm=mpc, and trained no policy to export. "
                "Run the planner with rl_lab.load_policy, or train again with a policy beside it, by "
                "algorithm.updates_per_step=5."
            )
        print("This is the policy that guides the planner. It does not plan, so its returns may be lower.")
    stored = read_config(options.run)  # Which holds no variable's value.
    about = {
        "name": stored["name"],
        "env": stored["env"]["name"],
        "checkpoint": options.checkpoint,
        "step": policy.step,
        "rl_lab": version("rl-lab"),
    }
    folder = options.out or options.run / "export"
    output = OutputFolder(folder, "export", FILES)
    with (
        Origin.read(options.run).restored(),
        env_or_stand_in(options.run, options.checkpoint, policy, config) as env,
    ):
        require_same_layout(policy.codec, env.codec, {})
        manifest = export(policy.actor, policy.codec, env.vector, output, about)

    for side in ("inputs", "outputs"):
        for port in manifest[side]:
            print(f"{side[:-1]:<7}{port['name']}: {port['dtype']} [{', '.join(map(str, port['shape']))}]")
    if carry := manifest.get("carry"):
        print(
            f"memory {carry['input']}: {carry['dtype']} [{', '.join(map(str, carry['shape']))}]. "
            f"Give it zeros as an episode begins, and then the last step's output {carry['output']}."
        )
    check = manifest["check"]
    print(
        f"On {check['observations']} observations, onnxruntime is within {check['largest_error']:.1e} "
        f"of the action range from the {options.checkpoint} policy.\n"
        f"Written to {folder}: policy.onnx, policy.json"
    )
    return 0
