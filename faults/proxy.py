"""One run's proxy: it passes requests on, and does one fault at one step."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from wires import Address, Request, Wire

ERRORS = ["429", "500"]
SLOW = ["stall", "late", "trickle"]
NETWORK = ["drop", "lose", *SLOW, *ERRORS]
SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"]
SLUGGISH = 2.5
"""Seconds for one answer, near the 3 that ferro allows after a signal and in a trial of a stall."""


@dataclass(frozen=True)
class Fault:
    step: str = ""
    kind: str = "none"
    span: str = "once"
    """`once`; `step`, at each try of the step; or `outage`, at every request from then on."""
    after: bool = False
    """Whether the server has acted by the time of a stall, a 500 or a signal."""
    echo: bool = False
    """Whether a signal comes twice, as from a terminal that closes."""

    @property
    def timeout(self) -> int:
        """Seconds that ferro is told to wait for one answer."""
        return 3 if self.kind in SLOW else 60

    @property
    def lasts(self) -> bool:
        return self.kind in SLOW or self.span != "once"

    def __str__(self) -> str:
        traits = [self.span] + ["after"] * self.after + ["echo"] * self.echo
        return f"{self.kind} at `{self.step}` ({', '.join(traits)})"


class Proxy:
    def __init__(self, fault: Fault) -> None:
        self.fault = fault
        self.victim = 0
        """The process that signals go to."""
        self.steps: dict[str, bool] = {}
        """Those seen, each with whether its protocol has errors."""
        self.heard: list[bytes] = []
        self.last_answer = 0.0
        """When a request last went through unharmed."""
        self.was_sluggish = False
        """Whether a busy machine has added a stall that no fault called for."""
        self.struck = threading.Event()
        self.lifted = threading.Event()
        self.counts = Counter[str]()
        self.listeners: list[socket.socket] = []
        self.connections: list[threading.Thread] = []
        self.peers: set[Address] = set()
        self.lock = threading.Condition()

    def listen(self, wire: Callable[[], Wire], address: Address = ("127.0.0.1", 0)) -> int:
        """Gives the port."""
        listener = socket.create_server(address)
        self.listeners.append(listener)

        def accept() -> None:
            with contextlib.suppress(OSError):
                while True:
                    client, peer = listener.accept()
                    with self.lock:
                        self.connections.append(start(self.serve, client, wire()))
                        self.peers.add(peer)
                        self.lock.notify_all()

        start(accept)
        return int(listener.getsockname()[1])

    def settle(self) -> None:
        """Once ferro has ended, lifts the fault and waits for what is still to reach the cluster."""
        self.lifted.set()
        # Connections are accepted in turn, so once this one is, none of ferro's is still queued.
        for listener in self.listeners:
            with self.lock, socket.create_connection(listener.getsockname()) as last:
                self.peers.clear()
                while last.getsockname() not in self.peers:
                    self.lock.wait()
        with self.lock:
            connections = list(self.connections)
        for thread in connections:
            thread.join()

    def close(self) -> None:
        self.lifted.set()
        for listener in self.listeners:
            hang_up(listener)
            listener.close()

    def serve(self, client: socket.socket, wire: Wire) -> None:
        """Requests go side by side, so one that is held can be overtaken."""
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threads, writing = [], threading.Lock()
        with client, client.makefile("rb") as stream:
            with contextlib.suppress(OSError, EOFError):
                while True:
                    request = wire.read(stream)
                    self.heard.append(request.data)
                    kind = self.choose(request, wire)
                    threads.append(start(self.answer, Call(client, writing, wire, request), kind))
                    # Only Hadoop's RPC may answer out of order.
                    if not wire.has_errors and kind not in ["stall", "late"]:
                        threads[-1].join()
            for thread in threads:
                thread.join()
        if wire.link:
            hang_up(wire.link)

    def choose(self, request: Request, wire: Wire) -> str:
        fault = self.fault
        with self.lock:
            self.counts[request.step] += 1
            step = request.step + " again" * (self.counts[request.step] > 1)
            self.steps[step] = wire.has_errors
            if self.lifted.is_set():
                return "none"
            if not self.struck.is_set():
                if step != fault.step:
                    return "none"
                self.struck.set()
                return fault.kind
        is_same = request.step == fault.step.removesuffix(" again")
        if fault.span == "outage" or (fault.span == "step" and is_same):
            return "drop" if fault.kind in ERRORS and not wire.has_errors else fault.kind
        return "none"

    def answer(self, call: "Call", kind: str) -> None:
        try:
            if kind in SIGNALS:
                self.interrupt(call, signal.Signals[kind])
            else:
                self.misbehave(call, kind)
        except (OSError, EOFError):
            hang_up(call.client)
        if kind not in SLOW and time.monotonic() > call.began + SLUGGISH:
            self.was_sluggish = True

    def interrupt(self, call: "Call", number: signal.Signals) -> None:
        reply = call.deliver() if self.fault.after else None
        began = time.monotonic()
        for is_first in [True, False][: 1 + self.fault.echo]:
            # On a busy machine, a late echo would be a second request.
            if self.victim and (is_first or time.monotonic() < began + 0.2):
                os.kill(self.victim, number)
            time.sleep(0.02)
        time.sleep(0.3)
        call.reply(reply or call.deliver())

    def misbehave(self, call: "Call", kind: str) -> None:
        if kind == "lose" or (self.fault.after and kind in ["stall", "500"]):
            call.deliver()
        match kind:
            case "drop" | "lose":
                hang_up(call.client)
            case "stall":
                self.lifted.wait()
                hang_up(call.client)
            case "late":
                self.lifted.wait(self.fault.timeout + 1)
                call.reply(call.deliver())
            case "trickle":
                # All but the end comes at once, so that it is the body that drips.
                reply = call.deliver()
                slow = max(len(reply) - 100, len(reply) // 2)
                with call.writing:
                    call.client.sendall(reply[:slow])
                    for at in range(slow, len(reply)):
                        self.lifted.wait(self.fault.timeout / 2)
                        call.client.sendall(reply[at : at + 1])
            case "429" | "500":
                call.reply(call.wire.error(call.request, busy=kind == "429"))
            case _:
                call.reply(call.deliver())
                self.last_answer = time.monotonic()


@dataclass(frozen=True)
class Call:
    client: socket.socket
    writing: threading.Lock
    wire: Wire
    request: Request
    began: float = field(default_factory=time.monotonic)

    def deliver(self) -> bytes:
        return self.wire.deliver(self.request)

    def reply(self, data: bytes) -> None:
        with self.writing:
            self.client.sendall(data)


def start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def hang_up(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
