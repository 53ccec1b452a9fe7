"""Format 1 kept no list of what `report`, `eval` and `export` wrote, so those files are known by content."""

import base64
import hashlib
import re
from pathlib import Path

_PNG_WIDTHS = (595, 1190)


def unlisted_outputs(folder: Path, verb: str) -> list[str]:
    """The files in `folder` that the verb can be seen to have written."""
    recognise = {"report": _report, "eval": _evaluation, "export": _export, "dashboard": _dashboard}.get(verb)
    return [name for name, ours in recognise(folder).items() if ours] if recognise else []


def _report(folder: Path) -> dict[str, bool]:
    page = _read(folder / "index.html")
    found = {
        "index.html": "· rl-lab report</title>".encode() in page and page.rstrip().endswith(b"</html>"),
        "summary.csv": _has_header(folder / "summary.csv", r"env,label,name,.*,seconds_to_target(,eval/.*)?"),
        "runs.csv": _has_header(folder / "runs.csv", "folder,name,env,label,seed,state,.*,problem"),
    }
    for stem in map(bytes.decode, re.findall(rb'class="file">(figures/[\w.-]+)\.pdf<', page)):
        png = _read(folder / f"{stem}.png")
        found[f"{stem}.png"] = bool(png) and base64.b64encode(png) in page
        found[f"{stem}.pdf"] = _is_our_pdf(folder / f"{stem}.pdf")
    return found


def _evaluation(folder: Path) -> dict[str, bool]:
    swept = _has_header(folder / "episodes.csv", ".+,episode,return,length.*")
    png = _read(folder / "curve.png")
    return {
        "summary.csv": _has_header(folder / "summary.csv", "(.+,)?checkpoint,step,sampled,episodes,.*"),
        "episodes.csv": _has_header(folder / "episodes.csv", "(.+,)?episode,return,length.*"),
        "curve.png": swept and b"Matplotlib" in png and int.from_bytes(png[16:20]) in _PNG_WIDTHS,
        "curve.pdf": swept and _is_our_pdf(folder / "curve.pdf"),
    }


def _export(folder: Path) -> dict[str, bool]:
    manifest, model = _read(folder / "policy.json"), _read(folder / "policy.onnx")
    return {
        "policy.json": manifest.startswith(b'{\n "format": 1,\n "opset": 18,\n "control_period"'),
        "policy.onnx": hashlib.sha256(model).hexdigest().encode() in manifest,
    }


def _dashboard(folder: Path) -> dict[str, bool]:
    return {"dashboard.json": _read(folder / "dashboard.json").startswith(b'{\n  "format": 1,\n  "entity"')}


def _has_header(file: Path, pattern: str) -> bool:
    return bool(re.match(f"{pattern}\r\n".encode(), _read(file)))


def _is_our_pdf(file: Path) -> bool:
    """Matplotlib dates a PDF unless it is told not to."""
    pdf = _read(file)
    return b"Matplotlib" in pdf and b"/CreationDate" not in pdf


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""
