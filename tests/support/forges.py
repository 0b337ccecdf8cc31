"""Stand-ins for GitLab and GitHub on loopback, after their published API descriptions."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.builders import zipped

TOKEN = "secret-token-123"
PAGE = 2


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


class Server:
    """Routes are patterns of `METHOD path`. A fault answers once in its route's place."""

    def __init__(self):
        self.seen, self.faults, self.routes = [], [], {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def fail(self, pattern, answer, times=1):
        """`answer` is a response, or a function of the real one. None drops the connection."""
        self.faults += [(pattern, answer)] * times

    def requests(self, pattern):
        return [seen for seen in self.seen if re.search(pattern, f"{seen.method} {seen.path}")]

    def answer(self, seen):
        self.seen.append(seen)
        for fault in self.faults:
            if re.search(fault[0], f"{seen.method} {seen.path}"):
                self.faults.remove(fault)
                return fault[1](self.route(seen)) if callable(fault[1]) else fault[1]
        return self.route(seen)

    def route(self, seen):
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, f"{seen.method} {seen.path}"):
                return handler(seen, *map(int, match.groups()))
        return 404, {}, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, size = urlsplit(self.path), int(self.headers.get("content-length") or 0)
        body = json.loads(self.rfile.read(size)) if size else None
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.owner.answer(
            Seen(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        )
        if answer is None:
            return
        status, headers, content = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *arguments):
        pass


class Storage(Server):
    """Where both forges redirect downloads."""

    def __init__(self):
        super().__init__()
        self.files = {}
        self.routes[r"GET /(\d+)"] = self._file

    def _file(self, seen, number):
        content = self.files[number]
        if start := int(seen.headers.get("range", "bytes=0-")[6:-1]):
            span = f"bytes {start}-{len(content) - 1}/{len(content)}"
            return 206, {"Content-Range": span}, content[start:]
        return 200, {}, content


class Forge(Server):
    def __init__(self):
        super().__init__()
        self.storage, self.comments, self.proposals, self.sha = Storage(), [], [], "f" * 40

    def close(self):
        self.storage.close()
        super().close()

    def route(self, seen):
        if TOKEN not in seen.headers.get(self.token_header, ""):
            return 401, {}, {"message": "Unauthorized"}
        return super().route(seen)

    def add_comment(self, body, mine=True):
        user = {"id": 1, "login": "bot"} if mine else {"id": 2, "login": "mallory"}
        self.comments.append({"id": len(self.comments), "body": body, "user": user, "author": user})
        return 201, {}, self.comments[-1]

    def _edit(self, items):
        def edit(seen, number):
            items[number].update(seen.body)
            return 200, {}, items[number]

        return edit

    def _page(self, seen, items, key=None):
        page = int(seen.query.get("page", 1))
        chunk, more = items[(page - 1) * PAGE : page * PAGE], len(items) > page * PAGE
        return 200, self._next(seen, page + 1) if more else {}, {key: chunk} if key else chunk

    def _download(self, seen, number):
        if number not in self.storage.files:
            return self.gone, {}, {}
        return 302, {"Location": f"{self.storage.url}/{number}"}, b""


class GitLab(Forge):
    token_header, gone, run = "private-token", 404, "gitlab:1"

    def __init__(self):
        super().__init__()
        self.jobs = {"h100": [], "gb200": []}
        self.env = {
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_PATH": "g/p",
            "GITLAB_TOKEN": TOKEN,
        }
        self.env |= {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7"}
        self.run_url = f"{self.url}/g/p/-/pipelines/1"
        p, child = "/api/v4/projects/g%2Fp", "/api/v4/projects/9"
        bridges = [
            {
                "id": n,
                "name": f"functional:run_dev_dgx_{gpu}",
                "downstream_pipeline": {"id": n, "project_id": 9},
            }
            for n, gpu in enumerate(self.jobs, 2)
        ]
        pipeline = {"id": 1, "web_url": self.run_url}
        self.routes = {
            "GET /api/v4/user": lambda s: (200, {}, {"id": 1}),
            f"GET {p}": lambda s: (200, {}, {"default_branch": "main"}),
            f"GET {p}/pipelines/1": lambda s: (200, {}, pipeline | {"sha": self.sha}),
            f"GET {p}/pipelines/1/jobs": lambda s: self._page(s, []),
            f"GET {p}/pipelines/1/bridges": lambda s: self._page(s, bridges),
            rf"GET {child}/pipelines/\d/trigger_jobs": lambda s: self._page(s, []),
            rf"GET {child}/pipelines/(\d)/jobs": lambda s, n: self._page(
                s, [*self.jobs.values()][n - 2][::-1]
            ),
            rf"GET {p}/jobs/(\d+)": lambda s, n: (200, {}, self._job(n) | {"pipeline": pipeline}),
            rf"GET (?:{p}|{child})/jobs/(\d+)/artifacts": self._download,
            f"GET {p}/merge_requests": lambda s: self._page(s, self.proposals),
            f"POST {p}/merge_requests": self._open,
            rf"PUT {p}/merge_requests/(\d+)": self._edit(self.proposals),
            f"GET {p}/merge_requests/7/notes": lambda s: self._page(s, self.comments[::-1]),
            f"POST {p}/merge_requests/7/notes": lambda s: self.add_comment(s.body["body"]),
            rf"PUT {p}/merge_requests/7/notes/(\d+)": self._edit(self.comments),
        }

    def add_job(self, test, gpu, files, status="failed", expired=False):
        number, (stage, name) = 100 + sum(map(len, self.jobs.values())), test.split("/")
        kinds = [{"file_type": "archive"}] if files else []
        self.jobs[gpu].append(
            {"id": number, "stage": stage, "name": name, "status": status, "artifacts": kinds}
        )
        folder = f"results/iteration=0/0/assets/basic/{name.replace('_', '-')}"
        if files and not expired:
            self.storage.files[number] = zipped({f"{folder}/{k}": v for k, v in files.items()})
        return f"{self.url}/g/p/-/jobs/{number}"

    def _job(self, number):
        return next(job for jobs in self.jobs.values() for job in jobs if job["id"] == number)

    def _next(self, seen, page):
        return {"x-next-page": page}

    def _open(self, seen):
        self.proposals.append(seen.body | {"iid": len(self.proposals), "web_url": f"{self.url}/mr"})
        return 201, {}, self.proposals[-1]


class GitHub(Forge):
    token_header, gone, run = "authorization", 410, "github:1"

    def __init__(self):
        super().__init__()
        self.jobs, self.artifacts = {}, []
        self.env = {
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_REPOSITORY": "g/p",
            "GITHUB_TOKEN": TOKEN,
        }
        self.env |= {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/pull/7/merge"}
        self.run_url = f"{self.url}/g/p/actions/runs/1"
        r = "/api/v3/repos/g/p"
        self.routes = {
            "GET /api/v3/user": lambda s: (200, {}, {"login": "bot"}),
            f"GET {r}": lambda s: (200, {}, {"default_branch": "main"}),
            f"GET {r}/actions/runs/1": lambda s: (
                200,
                {},
                {"html_url": self.run_url, "head_sha": self.sha},
            ),
            f"GET {r}/actions/runs/1/jobs": lambda s: self._page(s, [*self.jobs.values()], "jobs"),
            f"GET {r}/actions/runs/1/artifacts": lambda s: self._page(
                s, self.artifacts, "artifacts"
            ),
            rf"GET {r}/actions/jobs/(\d+)": lambda s, n: (
                200,
                {},
                {j["id"]: j for j in self.jobs.values()}[n],
            ),
            rf"GET {r}/actions/artifacts/(\d+)/zip": self._download,
            f"GET {r}/pulls": lambda s: self._page(s, self.proposals),
            f"POST {r}/pulls": self._open,
            rf"PATCH {r}/pulls/(\d+)": self._edit(self.proposals),
            rf"POST {r}/issues/(\d+)/labels": self._edit(self.proposals),
            f"GET {r}/issues/7/comments": lambda s: self._page(s, self.comments),
            f"POST {r}/issues/7/comments": lambda s: self.add_comment(s.body["body"]),
            rf"PATCH {r}/issues/comments/(\d+)": self._edit(self.comments),
        }

    def add_job(self, test, gpu, files, status="failed", expired=False):
        number = 100 + len(self.jobs) + len(self.artifacts)
        self.jobs[test, gpu] = {
            "id": number,
            "run_id": 1,
            "name": f"{test} - latest",
            "status": "in_progress" if status == "running" else "completed",
            "conclusion": {"failed": "failure", "success": "success"}.get(status),
        }
        if files:
            content = self.storage.files[number] = zipped(files)
            name = f"logs-{test.split('/')[1]}-1-0a1b2c3d-1111-2222-3333-{number:012}"
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            self.artifacts.append(
                {"id": number, "name": name, "expired": expired, "digest": digest}
            )
        return f"{self.run_url}/job/{number}"

    def _next(self, seen, page):
        return {"Link": f'<{self.url}{seen.path}?page={page}>; rel="next"'}

    def _open(self, seen):
        known = {"number": len(self.proposals), "html_url": f"{self.url}/pr"}
        self.proposals.append(seen.body | known | {"head": {"ref": seen.body["head"]}})
        return 201, {}, self.proposals[-1]
