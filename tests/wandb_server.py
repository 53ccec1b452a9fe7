"""A W&B server on loopback: what the real SDK needs to log, resume, sync, sweep and save views."""

import base64
import contextlib
import gzip
import json
import os
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

KEY, USER = "0" * 40, "me"


@dataclass
class Run:
    about: dict = field(default_factory=dict)
    """What UpsertBucket was given."""
    files: dict = field(default_factory=lambda: defaultdict(dict))
    """The lines of each streamed file, by their offset."""
    states: list = field(default_factory=list)
    """Each exit code, and "preempting"."""

    def lines(self, name):
        return [line for _, line in sorted(self.files[f"wandb-{name}"].items())]

    @property
    def history(self):
        return [json.loads(line) for line in self.lines("history.jsonl")]


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.views, self.uploads = defaultdict(Run), [], {}
        self.committed, self.trials, self.sweep = [], [], {}
        self.lost, self.refused = False, ()
        """A lost server hangs up on every request; refused operations get a 403."""

    def environment(self, home):
        """Sends the SDK here and nowhere else, with none of the user's own keys or settings."""
        return {
            "WANDB_MODE": "online",
            "WANDB_BASE_URL": self.url,
            "WANDB_API_KEY": KEY,
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_X_DISABLE_STATS": "true",
            "WANDB_X_DISABLE_MACHINE_INFO": "true",
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": self.url,
            **{f"WANDB_{kind}_DIR": str(home) for kind in ("CONFIG", "CACHE", "DATA")},
            "NETRC": os.devnull,
        }

    def artifact(self, folder):
        """Writes out the files of the one committed artifact."""
        (committed,) = set(self.committed)
        for name, data in self.uploads.items():
            if name.startswith(prefix := f"{committed}/"):
                (file := folder / name.removeprefix(prefix)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        return folder

    def _file(self, folder, name):
        url = f"{self.url}/upload/{quote(f'{folder}/{name}')}"
        return {"id": name, "name": name, "displayName": name, "uploadUrl": url, "uploadHeaders": []}

    def answer(self, operation, given):
        viewer = {"id": USER, "entity": USER, "username": USER, "flags": "{}", "teams": {"edges": []}}
        match operation:
            case "UpsertBucket":
                name = given.get("name") or given["id"]
                about = self.runs[name].about
                about |= {key: value for key, value in given.items() if value}
                project = {"id": "p", "name": about["project"], "entity": {"name": about.get("entity", USER)}}
                return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
            case "RunResumeStatus":
                return {"model": {"bucket": self._resume_status(given["name"])}}
            case "CreateRunFiles":
                files = [self._file("runs", name) for name in given["files"]]
                return {"createRunFiles": {"uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                artifact = {"id": given["input"]["digest"], "state": "PENDING", "artifactSequence": {}}
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest":
                manifest = {"id": "m", "file": self._file("manifests", "manifest.json")}
                return {"createArtifactManifest": {"artifactManifest": manifest}}
            case "CreateArtifactFiles":
                files = [
                    self._file(file["artifactID"], file["name"]) for file in given["input"]["artifactFiles"]
                ]
                edges = [{"node": file | {"artifact": {"id": "a"}}} for file in files]
                return {"createArtifactFiles": {"files": {"edges": edges}}}
            case "CommitArtifact":
                self.committed.append(given["artifactID"])
                return {"commitArtifact": {"artifact": {"id": given["artifactID"]}}}
            case "UpsertView2":
                if "id" not in given:
                    self.views.append({"id": str(len(self.views))})
                (view := self.views[int(given.get("id", -1))]).update(given)
                return {"upsertView": {"view": view}}
            case "View":
                edges = [{"node": view} for view in self.views if view["name"] == given["viewName"]]
                return {"project": {"allViews": {"edges": edges}}}
            case "SweepWithRuns":
                sweep = {"config": json.dumps(self.sweep), "runs": {"edges": []}}
                return {"project": {"sweep": sweep}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "agent"}}}
            case "Heartbeat":
                commands, self.trials = self.trials, []
                return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        return {"viewer": viewer, "serverInfo": {"features": []}, "project": None}

    def _resume_status(self, name):
        if not (run := self.runs.get(name)):
            return None
        history = run.lines("history.jsonl")
        return {
            "id": name,
            "name": name,
            "config": run.about["config"],
            "wandbConfig": '{"t": {}}',
            "historyLineCount": len(history),
            "historyTail": json.dumps(history[-1:]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "summaryMetrics": "".join(run.lines("summary.json")[-1:]) or "{}",
        }

    def stream(self, name, given):
        run = self.runs[name]
        for file, chunk in given.get("files", {}).items():
            run.files[file].update(enumerate(chunk["content"], chunk["offset"]))
        run.states += ["preempting"] * given.get("preempting", False)
        run.states += [given["exitcode"]] if given.get("complete") else []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.lost:
            return None
        if self.command == "PUT":
            self.server.uploads[unquote(self.path.removeprefix("/upload/"))] = body
            return self.reply({})
        given = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if not base64.b64decode(self.headers["Authorization"].split()[-1]).decode().endswith(KEY):
            return self.reply({"errors": [{"message": "user is not logged in"}]}, 401)
        if self.path.endswith("/file_stream"):
            self.server.stream(self.path.split("/")[-2], given)
            return self.reply({})
        operation = re.search(r"(?:query|mutation)\s+(\w*)", given["query"])[1]
        if operation in self.server.refused:
            return self.reply({"errors": [{"message": "permission denied"}]}, 403)
        return self.reply({"data": self.server.answer(operation, given.get("variables") or {})})

    do_PUT = do_POST

    def reply(self, content, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body := json.dumps(content).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def online(monkeypatch, home):
    """A server, which the SDK uses in this process and in those it starts."""
    import wandb

    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        wandb.teardown()
        for name, value in server.environment(home).items():
            monkeypatch.setenv(name, value)
        try:
            yield server
        finally:
            wandb.teardown()
            server.shutdown()
