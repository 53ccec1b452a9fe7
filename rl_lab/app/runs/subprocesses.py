"""Starting a module in a Python of its own."""

import os
import subprocess
import sys


def python(module: str, *arguments: object, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """The child imports from where this process does, and not first from the current folder."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=stdin,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
    )
