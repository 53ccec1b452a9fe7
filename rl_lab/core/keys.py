"""The user's own secret key, which is made in their home folder when it is first needed."""

import contextlib
import functools
import hmac
import json
import logging
import os
import secrets
import tempfile
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

KEY_VARIABLE = "RL_LAB_KEY"


def key_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "rl-lab", "key").expanduser()


def signature(value: Any) -> str:
    """Of plain values. Without the key it tells nothing of them, and cannot be forged."""
    key = os.environ.get(KEY_VARIABLE) or _stored_key(key_file())
    return hmac.new(key.encode(), json.dumps(value, sort_keys=True).encode(), "sha256").hexdigest()


@functools.cache
def _stored_key(file: Path) -> str:
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            # Linked into place, so that jobs which start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as new:
                new.write(secrets.token_hex(32))
                new.flush()
                with contextlib.suppress(FileExistsError):
                    os.link(new.name, file)
        return file.read_text().strip()
    except OSError as error:
        log.warning(
            "%s cannot be used (%s), so runs with code of your own will need --trust later. "
            "Set %s to a secret of yours instead.",
            *(file, error.strerror, KEY_VARIABLE),
        )
        return os.environ.setdefault(KEY_VARIABLE, secrets.token_hex(32))  # For this command's jobs too.
