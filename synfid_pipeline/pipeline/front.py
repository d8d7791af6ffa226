"""The one port of `synfid ui`, so that one tunnel reaches both the published files and, behind them, Dagster.

Dagster's webserver has no place for files of ours.
"""

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ..errors import InputError
from .site import SERVED_AT

HOST = "127.0.0.1"
# By name, as the folder may also hold exports, or be the project's own.
_PUBLISHED = re.compile(r"report\.html|summary\.json|(leaderboard|rules|measures)\.(csv|md)")
_TYPES = {".html": "text/html", ".json": "application/json", ".csv": "text/csv", ".md": "text/plain"}
_SANDBOX = "sandbox allow-scripts allow-downloads allow-modals allow-popups"


def _pour(read: Callable[[int], bytes], sink: socket.socket) -> None:
    """Copy from `read` to a socket until either side closes, and then shut the socket down."""
    with suppress(OSError, ValueError):
        while chunk := read(1 << 16):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Front(ThreadingHTTPServer):
    """Serves the published files in `output`, and passes all other requests to Dagster's port."""

    request_queue_size = 128
    output: Path
    dagster_port: int


class _Handler(BaseHTTPRequestHandler):
    server: Front

    def do_GET(self) -> None:
        """Serve a published file, or pass the request on if its path lies outside SERVED_AT."""
        path = self.path.partition("?")[0]
        if path != SERVED_AT and not path.startswith(f"{SERVED_AT}/"):
            return self._pass_on()
        name = path.removeprefix(SERVED_AT).removeprefix("/") or "report.html"
        file = self.server.output / name
        if not _PUBLISHED.fullmatch(name) or file.is_symlink() or not file.is_file():
            return self.send_error(404, "synfid has published no such file")
        content = file.read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", f"{_TYPES[file.suffix]}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", _SANDBOX)  # The page gets no say over Dagster, its neighbour.
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(content if self.command == "GET" else b"")

    def _pass_on(self) -> None:
        """Relay the request to Dagster, and its answer back.

        One request to a connection, so that the next is routed afresh. A WebSocket is one request.
        """
        if "Upgrade" not in self.headers:
            del self.headers["Connection"]
            self.headers["Connection"] = "close"
        head = [self.requestline, *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]
        try:
            dagster = socket.create_connection((HOST, self.server.dagster_port))
        except OSError:
            return self.send_error(503, "Dagster is still starting")
        with dagster, suppress(OSError):
            dagster.sendall("\r\n".join(head).encode("latin-1"))
            answer = threading.Thread(target=_pour, args=(dagster.recv, self.connection), daemon=True)
            answer.start()
            _pour(self.rfile.read1, dagster)
            answer.join()

    do_HEAD = do_GET
    do_POST = do_OPTIONS = _pass_on

    def log_message(self, format: str, *arguments: Any) -> None:
        """The terminal is for Dagster's warnings."""


@contextmanager
def listening(port: int, output: Path) -> Iterator[Front]:
    """Serve the folder `output` on this port within the block. Start Dagster on the server's `dagster_port`."""
    try:
        front = Front((HOST, port), _Handler)
    except (OSError, OverflowError):
        raise InputError(f"port {port} is in use or not allowed. Choose another with --port.") from None
    with socket.create_server((HOST, 0)) as free:
        front.output, front.dagster_port = output, free.getsockname()[1]
    with front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()
