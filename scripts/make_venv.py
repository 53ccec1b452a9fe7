"""Brings .venv up to date with the lock file. Usage: make_venv.py all|test"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV, LOCK = ROOT / ".venv", ROOT / "requirements.lock"
PYTHON, STAMP = VENV / "bin" / "python", VENV / "installed"


def main(extra: str) -> None:
    # The path counts too: a venv that was moved still points to where it was.
    inputs = bytes(ROOT) + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(inputs).hexdigest()
    VENV.mkdir(exist_ok=True)
    with (VENV / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A second caller waits here, then finds the work done.
        installed = STAMP.read_text().split() if STAMP.exists() and PYTHON.exists() else []
        if installed in ([digest, extra], [digest, "test"]):
            return
        print("Setting up .venv; the first time takes a few minutes.", file=sys.stderr)
        if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()):
            python = interpreter()
            if is_at_least(python, 12):
                print("On this Python, pip compiles PyBullet: that needs g++, and is slow.", file=sys.stderr)
            call(python, "-m", "venv", VENV)
        call(
            PYTHON,
            "-m",
            "pip",
            "install",
            "-q",
            "--disable-pip-version-check",
            "-c",
            LOCK,
            "-e",
            f".[{extra}]",
        )
        STAMP.write_text(f"{digest} {extra}\n")


def interpreter() -> str:
    """Python 3.11 where there is one, since PyBullet has no wheels for later ones."""
    chosen = os.environ.get("PYTHON")
    for name in filter(shutil.which, [chosen] if chosen else ["python3.11", sys.executable]):
        if is_at_least(name, 11):
            return name
    if chosen:
        sys.exit(f"PYTHON={chosen}: this is not Python 3.11 or later. Correct it, or unset it.")
    sys.exit("rl-lab needs Python 3.11 or later. Install it, or set PYTHON to its path.")


def is_at_least(python: str, minor: int) -> bool:
    check = f"import sys; sys.exit(sys.version_info < (3, {minor}))"
    return subprocess.run([python, "-c", check], capture_output=True).returncode == 0


def call(*command: object) -> None:
    if subprocess.run([str(word) for word in command], cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("Setting up .venv failed; see above. Running this again goes on from there.")


if __name__ == "__main__":
    main(sys.argv[1])
