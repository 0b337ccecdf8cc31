"""Git's own HTTP server, behind a forge's check of the password."""

import base64
import os
import subprocess
from urllib.parse import urlencode


def serve_git(seen, repository, path, readers, writers):
    """`path` is the part of the URL after the repository's name."""
    password = _password(seen)
    if password not in (*readers, *writers):
        return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
    is_push = "git-receive-pack" in (path.lstrip("/"), seen.query.get("service"))
    if is_push and password not in writers:
        return 403, {"Content-Type": "text/plain"}, b"This token may not push.\n"
    variables = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(repository),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "bot",
        "REQUEST_METHOD": seen.method,
        "PATH_INFO": path,
        "QUERY_STRING": urlencode(seen.query),
        "CONTENT_TYPE": seen.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": seen.headers.get("content-encoding", ""),
        "HTTP_GIT_PROTOCOL": seen.headers.get("git-protocol", ""),
    }
    output = subprocess.check_output(["git", "http-backend"], input=seen.body or b"", env=variables)
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200").split()[0]), headers, content


def _password(seen):
    scheme, _, encoded = seen.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    return base64.b64decode(encoded).decode().partition(":")[2]
