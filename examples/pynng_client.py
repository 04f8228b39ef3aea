"""A whole chipd client on pynng and protobuf. See docs/reference/protocol.md for what it says.

pip install pynng protobuf
protoc -I proto --python_out=. worker.proto callable.proto
PYTHONPATH=. python examples/pynng_client.py ipc:///run/chipd/default.sock
PYTHONPATH=. python examples/pynng_client.py tls+tcp://HOST:PORT ~/.config/chipd/tls
"""

import argparse
import hashlib
import struct
import sys
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import callable_pb2 as cpb
import pynng
import worker_pb2 as pb

OLDEST_VERSION, NEWEST_VERSION = 1, 1
MAX_PAYLOAD = 1 << 20
PATIENCE = 15  # seconds: for connecting, and for a local worker, which sets no silence limit
SOURCE = """
kernel void triple(global const int *x, global int *y) {
    y[get_global_id(0)] = 3 * x[get_global_id(0)];
}
"""


class WorkerError(Exception):
    """The worker has answered with an error. `code` is a worker_pb2.Code."""

    def __init__(self: Self, code: int, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, message


def callable_file(source: str, entry: str) -> bytes:
    body: bytes = cpb.Callable(
        format=cpb.FORMAT_OPENCL_C, name=entry, entry=entry, binary=source.encode()
    ).SerializeToString()
    head = b"\x89chipd\r\n" + struct.pack("<QQ", 1, len(body))
    return head + hashlib.sha256(head + body).digest() + body


def tls_config(url: str, folder: Path) -> pynng.TLSConfig:
    return pynng.TLSConfig(
        pynng.TLSConfig.MODE_CLIENT,
        auth_mode=pynng.TLSConfig.AUTH_MODE_REQUIRED,
        server_name=urlsplit(url).hostname,
        ca_string=(folder / "ca.crt").read_text(),
        own_cert_string=(folder / "tls.crt").read_text(),
        own_key_string=(folder / "tls.key").read_text(),
    )


class Worker:
    """One connection. Once it is lost, every request raises ConnectionError."""

    def __init__(self: Self, url: str, tls_dir: Path | None = None) -> None:
        if url.startswith("tls+") != (tls_dir is not None):
            raise ValueError("a tls+tcp:// URL and a TLS folder go together")
        self._version = NEWEST_VERSION
        self._lost: Future[Any] = Future()  # its result is the reason
        # pynng's dial and contexts have no timeout and ignore Ctrl-C, so other threads call them.
        self._threads = ThreadPoolExecutor()
        self._socket = pynng.Req0(resend_time=-1, tls_config=tls_dir and tls_config(url, tls_dir))
        self._socket.add_post_pipe_remove_cb(lambda _: self._lose("the connection was lost"))
        self._socket.add_pre_pipe_connect_cb(self._refuse_reconnect)
        try:
            self._connect(url)
        except BaseException:
            self.close()
            raise

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self: Self, *_: object) -> None:
        self.close()

    def close(self: Self) -> None:
        self._lose("the connection is closed")
        self._socket.close()
        self._threads.shutdown()

    def request(self: Self, timeout: float | None = None, **fields: object) -> pb.Reply:
        """Send a Request with these fields. No reply in `timeout` seconds ends the connection."""
        if self._lost.done():
            raise ConnectionError(self._lost.result())
        message = pb.Request(version=self._version, **fields).SerializeToString()
        answer = self._threads.submit(self._exchange, message)
        wait([answer, self._lost], timeout, FIRST_COMPLETED)
        if not answer.done() or answer.exception():
            self._lose("the connection was lost" if answer.done() else "the worker is silent")
            raise ConnectionError(f"{self._lost.result()}; the request's outcome is unknown")
        reply = pb.Reply.FromString(answer.result())
        if reply.HasField("error"):
            raise WorkerError(reply.error.code, reply.error.message)
        return reply

    def register(self: Self, file: bytes) -> bytes:
        """Return the hash that names the callable in runs."""
        digest = file[24:56]
        for offset in range(0, len(file), MAX_PAYLOAD):
            part = pb.Register(hash=digest, size=len(file), offset=offset)
            payload = file[offset : offset + MAX_PAYLOAD]
            if self.request(register_callable=part, payload=payload).HasField("registered"):
                return digest
        raise WorkerError(pb.CODE_PROTOCOL, "the worker has not registered a whole callable")

    def run(
        self: Self, digest: bytes, arguments: Sequence[pb.Argument], grid: int, payload: bytes = b""
    ) -> bytes:
        run = pb.Run(callable=digest, arguments=arguments, launch=pb.Launch(rank=1, grid=[grid]))
        return bytes(self.request(run=run, payload=payload).payload)

    def upload(self: Self, buffer: int, data: bytes) -> None:
        for offset in range(0, len(data), MAX_PAYLOAD):
            part = data[offset : offset + MAX_PAYLOAD]
            copy = pb.Copy(source=pb.Place(), destination=on_device(buffer, offset), size=len(part))
            self.request(copy=copy, payload=part)

    def download(self: Self, buffer: int, size: int) -> bytes:
        parts = []
        for offset in range(0, size, MAX_PAYLOAD):
            length = min(MAX_PAYLOAD, size - offset)
            copy = pb.Copy(source=on_device(buffer, offset), destination=pb.Place(), size=length)
            parts.append(self.request(copy=copy).payload)
        return b"".join(parts)

    def _connect(self: Self, url: str) -> None:
        dial = self._threads.submit(self._socket.dial, url, block=True)
        if not wait([dial], PATIENCE).done:
            raise ConnectionError(f"cannot connect to {url}: the worker is silent")
        if error := dial.exception():
            raise ConnectionError(f"cannot connect to {url}: {error}") from error
        hello = pb.Hello(oldest_version=OLDEST_VERSION, pings=True)
        self.welcome = self.request(PATIENCE, hello=hello).welcome
        self._version = self.welcome.version
        self._threads.submit(self._ping, self.welcome.silence_ms / 1000 or PATIENCE)

    def _exchange(self: Self, message: bytes) -> bytes:
        with self._socket.new_context() as context:
            context.send(message)
            return bytes(context.recv())

    def _ping(self: Self, silence: float) -> None:
        # A fifth, so that four fit in with their round trips.
        while not wait([self._lost], silence / 5).done:
            with suppress(WorkerError, ConnectionError):
                self.request(silence, ping=pb.Empty())
        self._socket.close()

    def _lose(self: Self, reason: str) -> None:
        with suppress(InvalidStateError):  # the first reason stands
            self._lost.set_result(reason)

    def _refuse_reconnect(self: Self, pipe: pynng.Pipe) -> None:
        # nng always redials, and would hand a waiting request to the new connection.
        if self._lost.done():
            pipe.close()


def on_device(buffer: int, offset: int = 0) -> pb.Place:
    return pb.Place(space=pb.SPACE_DEVICE, buffer=buffer, offset=offset)


def vectors(count: int, x: pb.Place | None = None, y: pb.Place | None = None) -> list[pb.Argument]:
    return [
        pb.Argument(tag=cpb.DIRECTION_IN, dtype=cpb.DTYPE_I32, shape=[count], place=x),
        pb.Argument(tag=cpb.DIRECTION_OUT, dtype=cpb.DTYPE_I32, shape=[count], place=y),
    ]


def run_small(worker: Worker, digest: bytes, values: Sequence[int]) -> list[int]:
    count = len(values)
    ints = struct.Struct(f"<{count}i")
    return list(ints.unpack(worker.run(digest, vectors(count), count, ints.pack(*values))))


def run_large(worker: Worker, digest: bytes, values: Sequence[int]) -> list[int]:
    count, x, y = len(values), 1, 2
    ints = struct.Struct(f"<{count}i")
    for buffer in (x, y):
        worker.request(create_buffer=pb.Buffer(id=buffer, size=ints.size))
    worker.upload(x, ints.pack(*values))
    worker.run(digest, vectors(count, on_device(x), on_device(y)), count)
    result = worker.download(y, ints.size)
    for buffer in (x, y):
        worker.request(free_buffer=pb.Buffer(id=buffer))
    return list(ints.unpack(result))


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a kernel on a small and a large tensor.")
    parser.add_argument("url", help="ipc://PATH or tls+tcp://HOST:PORT")
    parser.add_argument("tls_dir", nargs="?", type=Path, help="has ca.crt, tls.crt and tls.key")
    options = parser.parse_args()
    try:
        with Worker(options.url, options.tls_dir) as worker:
            devices = worker.welcome.devices
            print(f"device: {devices.all[devices.bound].name}\nuser: {worker.welcome.user}")
            digest = worker.register(callable_file(SOURCE, "triple"))
            for run, values in ((run_small, range(8)), (run_large, range(800_000))):
                result = run(worker, digest, values)
                if result != [3 * value for value in values]:
                    sys.exit(f"error: {run.__name__} gave a wrong result")
                print(f"small: {result}" if run is run_small else f"large: {len(result)} correct")
    except (WorkerError, OSError, ValueError, pynng.NNGException) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
