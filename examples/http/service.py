"""A stand-in for a service whose exports take a moment. It honours idempotency keys."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

SECONDS = 0.3

# By idempotency key: when each export began, and its shop. A cancelled one is removed.
exports: dict[str, tuple[float, str]] = {}


class Exports(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        key = self.headers["Idempotency-Key"]
        exports.setdefault(key, (time.monotonic(), unquote(self.path.split("/")[2])))
        self.answer(202, {}, location=f"/exports/{key}")

    def do_GET(self) -> None:
        match exports.get(self.path.removeprefix("/exports/")):
            case None:
                self.answer(200, {"state": "cancelled"})
            case began, _ if time.monotonic() - began < SECONDS:
                self.answer(200, {"state": "running"})
            case _, shop:
                self.answer(200, {"state": "done", "result": {"metadata": {"shop": shop}}})

    def do_DELETE(self) -> None:
        exports.pop(self.path.removeprefix("/exports/"), None)
        self.answer(200, {})

    def answer(self, status: int, body: object, location: str = "") -> None:
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


port = int(sys.argv[1]) if len(sys.argv) > 1 else 8700
ThreadingHTTPServer(("127.0.0.1", port), Exports).serve_forever()
