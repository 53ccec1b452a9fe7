"""Short, safe, readable names for folders."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

MAX_LENGTH = 64


def slug(text: object) -> str:
    """Only letters, digits and `._-`, which mean nothing to a shell, a batch script or Hydra."""
    plain = unicodedata.normalize("NFKD", str(text)).encode("ascii", "ignore").decode()
    return re.sub(r"[^\w.-]+", "-", plain)[:MAX_LENGTH].strip("-.") or "run"


def job_names(jobs: Sequence[Sequence[str]]) -> list[str]:
    """From the overrides in which the jobs differ, such as `algorithm-ddpg_seed-0`."""
    varied = [column for column in zip(*jobs, strict=True) if len(set(column)) > 1]
    keys = [re.split(r"[./@]", column[0].partition("=")[0])[-1].lstrip("+~") for column in varied]
    texts = [
        "_".join(
            f"{key}-{column[index].partition('=')[2].strip('[]')}"
            for key, column in zip(keys, varied, strict=True)
        )
        for index in range(len(jobs))
    ]
    names = [slug(text) for text in texts]
    uses = Counter(name.lower() for name in names)
    return [
        name
        if uses[name.lower()] == 1 and len(text) <= MAX_LENGTH
        else f"{name[: MAX_LENGTH - 9]}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
        for name, text in zip(names, texts, strict=True)
    ]
