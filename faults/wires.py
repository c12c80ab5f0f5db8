"""The protocols that the proxy speaks. Each is a series of requests with one reply apiece."""

import http.client
import json
import re
import socket
import ssl
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

Address = tuple[str, int]


@dataclass(frozen=True)
class Request:
    step: str
    """The same in every run, such as `POST pods`."""
    data: bytes


class Wire:
    """One client's connection to one server."""

    has_errors = True
    """Whether the protocol can say "busy" and "internal error"."""

    def __init__(self, server: Address) -> None:
        self.server = server
        self.lock = threading.Lock()
        self.link: socket.socket | None = None

    def read(self, client: BinaryIO) -> Request:
        raise NotImplementedError

    def read_reply(self, server: BinaryIO) -> bytes:
        raise NotImplementedError

    def error(self, request: Request, *, busy: bool) -> bytes:
        raise NotImplementedError

    def send(self, data: bytes) -> BinaryIO:
        if not self.link:
            self.link = socket.create_connection(self.server, timeout=120)
            self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.replies = self.link.makefile("rb")
        self.link.sendall(data)
        return self.replies

    def deliver(self, request: Request) -> bytes:
        with self.lock:
            return self.read_reply(self.send(request.data))


def take(stream: BinaryIO, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise EOFError
    return data


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(data: bytes) -> bytes:
    return varint(len(data)) + data


def take_delimited(stream: BinaryIO) -> bytes:
    """A protobuf message, with its length."""
    head = take(stream, 1)
    while head[-1] > 127:
        head += take(stream, 1)
    return head + take(stream, sum((byte & 127) << 7 * at for at, byte in enumerate(head)))


def fetch(
    server: Address,
    method: str,
    path: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> tuple[int, bytes]:
    if tls:
        link: http.client.HTTPConnection = http.client.HTTPSConnection(*server, context=tls)
    else:
        link = http.client.HTTPConnection(*server)
    try:
        link.timeout = 120
        link.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
        reply = link.getresponse()
        return reply.status, reply.read()
    except http.client.HTTPException as error:
        raise OSError(error) from error
    finally:
        link.close()


class Http(Wire):
    """HTTP/1.1 from the client, and TLS to the server if `tls` is given."""

    def __init__(
        self, server: Address, name: Callable[[str, str], str], tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__(server)
        self.name, self.tls = name, tls

    def read(self, client: BinaryIO) -> Request:
        if not (first := take(client, 1)).isalpha():
            # Not HTTP. The master's own server would say the same.
            return Request("", b"")
        head = first + client.readline()
        while not head.endswith(b"\r\n\r\n"):
            head += take(client, 1) + client.readline()
        length = re.search(rb"(?i)content-length: (\d+)", head)
        method, path, _ = head.decode().split(" ", 2)
        return Request(
            self.name(method, path), head + take(client, int(length[1]) if length else 0)
        )

    def deliver(self, request: Request) -> bytes:
        if not request.data:
            return self.reply(400, b"")
        head, body = request.data.split(b"\r\n\r\n", 1)
        first, *lines = head.decode().split("\r\n")
        method, path, _ = first.split(" ")
        # A server may end a watch when it likes. A short one can be passed on whole.
        path = re.sub(r"timeoutSeconds=\d+", "timeoutSeconds=1", path)
        headers = {name.title(): value for name, value in (at.split(": ", 1) for at in lines)}
        del headers["Host"]
        return self.reply(*fetch(self.server, method, path, body, headers, self.tls))

    def error(self, request: Request, *, busy: bool) -> bytes:
        code, reason = (429, "TooManyRequests") if busy else (500, "InternalError")
        status = {"kind": "Status", "reason": reason, "message": "an injected fault"}
        return self.reply(code, json.dumps(status).encode(), "Retry-After: 1\r\n" * busy)

    @staticmethod
    def reply(code: int, body: bytes, more: str = "") -> bytes:
        return f"HTTP/1.1 {code} \r\n{more}Content-Length: {len(body)}\r\n\r\n".encode() + body


class HadoopRpc(Wire):
    """Without SASL. `data_node` maps the DataNode's port to that of its proxy."""

    def __init__(self, server: Address, data_node: tuple[int, int] | None = None) -> None:
        super().__init__(server)
        self.data_node = data_node

    def read(self, client: BinaryIO) -> Request:
        if not self.link:
            # The greeting and the connection's context take no reply.
            self.send(take(client, 7) + self.frame(client))
        data = self.frame(client)
        at = 5 + data[4]
        method = data[at + 3 : at + 3 + data[at + 2]].decode()
        # A call on a file goes by the last part of its path, without what differs between runs.
        path = re.search(rb"/faults-[\w./-]+", data) if self.data_node else None
        name = path[0].decode().rsplit("/", 1)[1] if path else ""
        name = re.sub(r"application_[\d_]+|[0-9a-f]{12,}", "ID", name)
        return Request(f"{method} {name}".strip(), data)

    @staticmethod
    def frame(stream: BinaryIO) -> bytes:
        length = take(stream, 4)
        return length + take(stream, int.from_bytes(length))

    def read_reply(self, server: BinaryIO) -> bytes:
        reply = self.frame(server)
        if self.data_node:
            # Field 4 of a DataNode's id. Both are ephemeral ports, and so of one length.
            real, proxy = (b"\x20" + varint(port) for port in self.data_node)
            return reply.replace(real, proxy)
        return reply

    def error(self, request: Request, *, busy: bool) -> bytes:
        # The header's third field is the call's id, in zigzag.
        low, high = request.data[10:12]
        call = (low if low < 128 else low & 127 | high << 7) // 2
        kind = b"org.apache.hadoop.ipc.RetriableException" if busy else b"java.io.IOException"
        fields = b"\x10\x01\x22" + delimited(kind) + b"\x2a" + delimited(b"an injected fault")
        header = delimited(b"\x08" + varint(call) + fields)
        return len(header).to_bytes(4) + header


class DataTransfer(Wire):
    """The writing of one block to a DataNode."""

    has_errors = False
    has_begun = False

    def read(self, client: BinaryIO) -> Request:
        if not self.has_begun:
            self.has_begun = True
            return Request("writeBlock", take(client, 3) + take_delimited(client))
        lengths = take(client, 6)
        payload, header = struct.unpack(">IH", lengths)
        step = "packet" if payload > 4 else "last packet"
        return Request(step, lengths + take(client, header + payload - 4))

    def read_reply(self, server: BinaryIO) -> bytes:
        return take_delimited(server)


class SparkRpc(Wire):
    has_errors = False

    def read(self, client: BinaryIO) -> Request:
        data = self.read_reply(client)
        name = re.search(rb"Messages\$([A-Za-z]+(?:Driver|Status|State|Request))", data)
        return Request(name[1].decode() if name else "RPC", data)

    def read_reply(self, server: BinaryIO) -> bytes:
        length = take(server, 8)
        if length[0]:
            # Such as HTTP, on which a master hangs up.
            raise EOFError
        return length + take(server, int.from_bytes(length) - 8)
