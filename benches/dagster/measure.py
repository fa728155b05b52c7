"""Prints Dagster's side of `make bench` as JSON.

Each choice flatters it: its backfill loop and run queue look every second, in place of every 30
and every 5, and only about 1,000 of the 87,600 partitions have been built.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

SAMPLES = 3
PROGRAMS = Path(sys.executable).parent
DEFINITIONS = Path(__file__).resolve().with_name("definitions.py")
SETTINGS = {"telemetry": {"enabled": False}, "run_queue": {"dequeue_interval_seconds": 1}}
HURRIED_DAEMON = """
import dagster._daemon.controller
dagster._daemon.controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 1
import dagster._daemon.cli
dagster._daemon.cli.main()
"""

LAUNCH = """mutation ($day: String!) {
  launchPartitionBackfill(
    backfillParams: {assetSelection: [{path: ["days"]}], partitionNames: [$day]}
  ) { __typename } }"""
RUNS = "{ runsOrError { ... on Runs { results { startTime endTime } } } }"
REPORT = """mutation ($keys: [String]) {
  reportRunlessAssetEvents(eventParams: {
    eventType: ASSET_MATERIALIZATION, assetKey: {path: ["hours"]}, partitionKeys: $keys
  }) { __typename } }"""
# What its partitions page asks for.
STATUS = """{ assetNodeOrError(assetKey: {path: ["hours"]}) { ... on AssetNode {
  partitionKeysByDimension { partitionKeys }
  assetPartitionStatuses { ... on TimePartitionStatuses { ranges { status startKey endKey } } }
} } }"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def ask(port: int, query: str, **variables: object) -> Any:
    """The one field that the query asks for."""
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return next(iter(json.load(reply)["data"].values()))


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError("Dagster did not get there in three minutes")


@contextmanager
def deployment(home: Path) -> Iterator[tuple[int, list[int]]]:
    """A code server, the web server and the daemon. Gives the web server's port, and their ids."""
    port, code_port = free_port(), str(free_port())
    code = ["--grpc-host", "127.0.0.1", "--grpc-port", code_port]
    commands = [
        [
            f"{PROGRAMS}/dagster",
            "api",
            "grpc",
            "-h",
            "127.0.0.1",
            "-p",
            code_port,
            "-f",
            str(DEFINITIONS),
        ],
        [f"{PROGRAMS}/dagster-webserver", "-h", "127.0.0.1", "-p", str(port), *code],
        [sys.executable, "-c", HURRIED_DAEMON, "run", *code],
    ]
    with ExitStack() as stack:
        log, ids = stack.enter_context((home / "log").open("a")), []
        for command in commands:
            process = subprocess.Popen(
                command, cwd=home, stdout=log, stderr=log, start_new_session=True
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            ids.append(process.pid)
        wait_for(lambda: ask(port, "{ assetNodes { id } }"))
        yield port, ids


def megabytes(process: int) -> float:
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def launch_millis(port: int, earlier: int) -> float:
    began = time.time()
    ask(port, LAUNCH, day=f"2024-01-{earlier + 1:02}")
    wait_for(lambda: sum(bool(run["endTime"]) for run in ask(port, RUNS)["results"]) > earlier)
    return 1000 * (float(max(run["startTime"] for run in ask(port, RUNS)["results"])) - began)


def status_millis(port: int) -> float:
    began = time.monotonic()
    assert ask(port, STATUS)["assetPartitionStatuses"]["ranges"]
    return 1000 * (time.monotonic() - began)


def measure(home: Path) -> dict[str, list[float]]:
    (home / "dagster.yaml").write_text(json.dumps(SETTINGS))
    os.environ["DAGSTER_HOME"] = str(home)
    subprocess.run(
        [sys.executable, "-c", "import dagster; dagster.DagsterInstance.get()"], check=True
    )
    figures: dict[str, list[float]] = {"start_ms": [], "memory_mb": []}
    for sample in range(SAMPLES):
        began = time.monotonic()
        with deployment(home) as (port, processes):
            figures["start_ms"].append(1000 * (time.monotonic() - began))
            figures["memory_mb"].append(sum(map(megabytes, processes)))
            if sample == SAMPLES - 1:
                figures["launch_ms"] = [launch_millis(port, it) for it in range(SAMPLES + 1)][1:]
                hours = (
                    datetime(2015, 1, 1) + timedelta(hours=it) for it in range(1020) if it % 50
                )
                ask(port, REPORT, keys=[f"{hour:%Y-%m-%d-%H:%M}" for hour in hours])
                figures["status_ms"] = [status_millis(port) for _ in range(SAMPLES + 1)][1:]
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        print(json.dumps(measure(Path(folder))))
