"""Records what a client sends to a standalone master, and sends it again with no client at all."""

import contextlib
import http.client
import re
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

Address = tuple[str, int]
DRIVER = re.compile(rb"driver-\d{14}-\d{4}")


@dataclass(frozen=True)
class Recording:
    """The two calls that stock makes too: the submit, and one for the new driver's state."""

    master: Address
    submit: bytes
    status: bytes

    def play(self) -> tuple[float, str]:
        """The seconds from connecting to the last answer, and the driver's id."""
        start = time.perf_counter()
        with connect(self.master) as link:
            driver = DRIVER.findall(exchange(link, self.submit))[0]
            exchange(link, DRIVER.sub(driver, self.status))
        return time.perf_counter() - start, driver.decode()


def record(master: Address, submit: Callable[[str], object]) -> Recording:
    """`submit` is given the URL of a relay to the master."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(60)
        done = pool.submit(submit, f"spark://127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as client, connect(master) as link:
            requests = relay(client, link)
        done.result()
    at = next(at for at, request in enumerate(requests) if DRIVER.search(request))
    return Recording(master, requests[at - 1], requests[at])


def relay(client: socket.socket, master: socket.socket) -> list[bytes]:
    """Until either side hangs up. A request ends where its answer begins."""
    requests = [b""]
    with contextlib.suppress(ConnectionError):
        while data := (source := select.select([client, master], [], [])[0][0]).recv(1 << 20):
            (master if source is client else client).sendall(data)
            if source is client:
                requests[-1] += data
            elif requests[-1]:
                requests.append(b"")
    return requests


def connect(address: Address) -> socket.socket:
    link = socket.create_connection(address)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def exchange(link: socket.socket, request: bytes) -> bytes:
    link.sendall(request)
    if request[:1].isalpha():
        response = http.client.HTTPResponse(link)
        response.begin()
        return response.read()
    length = int.from_bytes(link.recv(8, socket.MSG_WAITALL))
    return link.recv(length - 8, socket.MSG_WAITALL)
