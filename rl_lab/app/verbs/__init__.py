"""The verbs of `rl-lab`. Each module has `main(argv) -> int`, and is imported only when it is called."""

from typing import NamedTuple


class Verb(NamedTuple):
    module: str
    arguments: str
    purpose: str


VERBS = {
    "train": Verb("train", "[KEY=VALUE...]", "one run, or a sweep with -m; the default verb"),
    "inspect": Verb("inspect", "FILE|OVERRIDES", "show a robot, and what was guessed"),
    "identify": Verb("identify", "OVERRIDES", "fit a robot's joints to data.path=LOG"),
    "resume": Verb("resume", "DIR [steps=N]", "finish a run or a sweep, or extend it"),
    "status": Verb("status", "DIR", "state, step and return of each run below DIR"),
    "eval": Verb("evaluate", "RUN [OVERRIDES]", "evaluate a checkpoint; record a video"),
    "play": Verb("play", "RUN [OVERRIDES]", "drive a robot's policy, live, in a browser"),
    "report": Verb("report", "DIR...", "write an HTML report, figures and summary.csv"),
    "export": Verb("export", "RUN", "write the policy as ONNX"),
    "dashboard": Verb("dashboard", "DIR", "build a sweep's W&B workspace"),
}
