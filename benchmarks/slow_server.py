"""A real MLflow server on loopback, behind a proxy that delays each request. As a program, it is that proxy."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests


@contextmanager
def slow_server(folder: Path, delay: float, workers: int = 2) -> Iterator[str]:
    """Gives its address. The folder takes its SQLite store, and `requests.log` with a line for each request."""
    import ozonelab.tracking  # noqa: F401 - keeps MLflow's telemetry off

    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        outer, inner = first.getsockname()[1], second.getsockname()[1]
    server = ["-m", "mlflow", "server", "--host", "127.0.0.1", "--port", inner, "--workers", workers]
    server += ["--backend-store-uri", f"sqlite:///{folder}/server.db", "--artifacts-destination", folder / "files"]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    with ExitStack() as stack:
        for name, words in ("server", server), ("requests", [__file__, outer, inner, delay]):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            command = [sys.executable, *map(str, words)]
            process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log, process_group=0)
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGTERM)
        address, deadline = f"http://127.0.0.1:{outer}", time.monotonic() + 300
        while not answers(address):
            assert time.monotonic() < deadline, (folder / "server.log").read_text()
            time.sleep(0.2)
        yield address


def answers(address: str) -> bool:
    with suppress(requests.RequestException):
        return requests.get(f"{address}/health", timeout=30).ok
    return False


async def proxy(outer: int, inner: int, delay: float) -> None:
    async def relay(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(2**16):
                if data.startswith((b"GET /", b"POST /", b"PUT /", b"PATCH /", b"DELETE /")):
                    print(data.partition(b" HTTP/")[0].decode(), flush=True)
                    await asyncio.sleep(delay)
                target.write(data)
                await target.drain()
        target.close()

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", inner)
        except OSError:
            to_client.close()
            return
        await asyncio.gather(relay(from_client, to_server), relay(from_server, to_client))

    await (await asyncio.start_server(serve, "127.0.0.1", outer)).serve_forever()


if __name__ == "__main__":
    asyncio.run(proxy(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
