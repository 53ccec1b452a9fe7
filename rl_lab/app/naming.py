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
    values = [dict(line.partition("=")[::2] for line in job) for job in jobs]
    keys = dict.fromkeys(key for job in values for key in job)
    varied = [key for key in keys if len({job.get(key) for job in values}) > 1]
    texts = [
        "_".join(
            f"{re.split(r'[./@]', key)[-1].lstrip('+~')}-{job[key].strip('[]')}"
            for key in varied
            if key in job
        )
        for job in values
    ]
    names = [slug(text) for text in texts]
    uses = Counter(name.lower() for name in names)
    return [
        name
        if uses[name.lower()] == 1 and len(text) <= MAX_LENGTH
        else f"{name[: MAX_LENGTH - 9]}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:8]}"
        for name, text in zip(names, texts, strict=True)
    ]
