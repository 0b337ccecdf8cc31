"""An HTTP server on loopback that records what it is asked, and fails on demand."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

NOT_FOUND = 404, {}, {"message": "Not Found"}


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: object

    @property
    def line(self):
        return f"{self.method} {self.path}"


class Server:
    """Routes are patterns of `METHOD path`. A fault answers once in its route's place.

    A handler gets the request, then the pattern's groups: plain ones as numbers, or named ones as
    text. It returns a status, headers, and bytes or JSON.
    """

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
        return [seen for seen in self.seen if re.search(pattern, seen.line)]

    def answer(self, seen):
        self.seen.append(seen)
        for fault in self.faults:
            pattern, answer = fault
            if re.search(pattern, seen.line):
                self.faults.remove(fault)
                return answer(self.route(seen)) if callable(answer) else answer
        return self.route(seen)

    def route(self, seen):
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, seen.line):
                if named := match.groupdict():
                    return handler(seen, **named)
                return handler(seen, *map(int, match.groups()))
        return NOT_FOUND


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0))) or None
        if body and "json" in headers.get("content-type", ""):
            body = json.loads(body)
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

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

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
        asked = seen.headers.get("range", "bytes=0-")
        if start := int(asked.removeprefix("bytes=").removesuffix("-")):
            span = f"bytes {start}-{len(content) - 1}/{len(content)}"
            return 206, {"Content-Range": span}, content[start:]
        return 200, {}, content
