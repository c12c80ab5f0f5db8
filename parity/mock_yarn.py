"""A ResourceManager that accepts every application, and notes what a node would be given."""

import hashlib
import io
import shutil
import struct
import tarfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

Fields = dict[int, list[Any]]

# Field numbers to a name and a type: `str`, `int`, `bytes` or another table. `*` marks a list.
PAIR = {1: ("name", str), 2: ("value", str)}
AMOUNT = {1: ("name", str), 2: ("value", int), 3: ("units", str)}
RESOURCE = {1: ("memory", int), 2: ("cores", int), 3: ("*others", AMOUNT)}
URL = {1: ("scheme", str), 2: ("host", str), 3: ("port", int), 4: ("path", str)}
FILE = {1: ("url", URL), 2: ("size", int), 3: ("time", int), 4: ("type", int)}
FILE |= {5: ("visibility", int)}
LAUNCH = {
    1: ("*files", {1: ("name", str), 2: ("value", FILE)}),
    2: ("tokens", bytes),
    4: ("*env", PAIR),
    5: ("*command", str),
    6: ("*acls", {1: ("name", int), 2: ("value", str)}),
    8: ("tokens conf", bytes),
}
REQUEST = {1: ("priority", {1: ("value", int)}), 2: ("place", str), 3: ("resource", RESOURCE)}
REQUEST |= {4: ("count", int), 6: ("label", str)}
CONTEXT = {
    1: ("id", {1: ("number", int), 2: ("cluster", int)}),
    2: ("name", str),
    3: ("queue", str),
    4: ("priority", {1: ("value", int)}),
    5: ("launch", LAUNCH),
    7: ("unmanaged", int),
    8: ("attempts", int),
    9: ("resource", RESOURCE),
    10: ("type", str),
    12: ("*tags", str),
    13: ("failure validity", int),
    14: ("rolled logs", {3: ("include", str), 4: ("exclude", str)}),
    17: ("*requests", REQUEST),
}


def serve(incoming: io.BufferedIOBase, outgoing: io.BufferedIOBase, seen: list[Any]) -> None:
    """Speak Hadoop's RPC, without SASL, until the client hangs up."""
    incoming.read(7)
    while size := incoming.read(4):
        frame = io.BytesIO(incoming.read(struct.unpack(">I", size)[0]))
        header = _fields(_delimited(frame))
        if header[3][0] & 1:  # a negative call id, in zigzag: the connection's context
            continue
        method = _fields(_delimited(frame))[1][0].decode()
        body = _answer(method, _fields(_delimited(frame)), seen)
        parts = (_message(f1=header[3][0] >> 1, f2=0, f7=header[4][0]), body)
        reply = b"".join(_varint(len(part)) + part for part in parts)
        outgoing.write(struct.pack(">I", len(reply)) + reply)


def _answer(method: str, request: Fields, seen: list[Any]) -> bytes:
    app_id = _message(f1=7, f2=1_500_000_000_000)
    if method == "getNewApplication":
        return _message(f1=app_id, f2=_message(f1=16384, f2=8))
    if method == "getApplicationReport":
        return _message(f1=_message(f1=app_id, f8=4, f13=0))  # ACCEPTED, UNDEFINED
    if method == "getClusterMetrics":
        return _message(f1=_message(f1=1))
    if method == "submitApplication":
        context = _decode(request[1][0], CONTEXT)
        for link in context["launch"]["files"]:
            link["value"] |= _staged(link["name"], Path(link["value"]["url"]["path"]))
        seen.append(context)
        # As the application master does. The next run gets the same id, and so the same folder.
        conf = next(it for it in context["launch"]["files"] if it["name"] == "__spark_conf__")
        shutil.rmtree(Path(conf["value"]["url"]["path"]).parent)
    return b""


def _staged(link: str, path: Path) -> dict[str, Any]:
    status = path.stat()
    found: dict[str, Any] = {
        "found": {"size": status.st_size, "time": status.st_mtime_ns // 1_000_000},
        "modes": f"{path.parent.stat().st_mode & 0o777:o}/{status.st_mode & 0o777:o}",
    }
    if link == "__spark_conf__":
        with zipfile.ZipFile(path) as archive:
            texts = {name: archive.read(name).decode() for name in archive.namelist()}
        properties = ElementTree.fromstring(texts.pop("__spark_hadoop_conf__.xml"))
        hadoop = {
            str(it.findtext("name")): str(it.findtext("value"))
            + (" (final)" if it.findtext("final") == "true" else "")
            for it in properties
        }
        return found | {"content": texts, "hadoop": hadoop}
    if link == "__spark_libs__" and path.suffix == ".tar":
        with tarfile.open(path) as jars:
            return found | {"content": {jar.name: jar.size for jar in jars}}
    if link == "__spark_libs__":
        with zipfile.ZipFile(path) as archive:
            return found | {"content": {jar.filename: jar.file_size for jar in archive.infolist()}}
    return found | {"content": hashlib.sha256(path.read_bytes()).hexdigest()[:12]}


def _decode(data: bytes, table: Any) -> dict[str, Any]:
    """A field that the table lacks shows under its number, so nothing sent goes unseen."""
    result: dict[str, Any] = {}
    for number, raw in _fields(data).items():
        name, kind = table.get(number, (f"field {number}", None))
        values = [_value(value, kind) for value in raw]
        result[name.lstrip("*")] = values if name.startswith("*") else values[-1]
    return result


def _value(raw: Any, kind: Any) -> Any:
    if isinstance(raw, int):
        return raw - (1 << 64) if raw >> 63 else raw
    if isinstance(kind, dict):
        return _decode(raw, kind)
    return raw.decode() if kind is str else raw.decode("latin-1")


def _fields(data: bytes) -> Fields:
    stream = io.BytesIO(data)
    fields: Fields = defaultdict(list)
    while stream.tell() < len(data):
        key = _read_varint(stream)
        fields[key >> 3].append(_delimited(stream) if key & 7 == 2 else _read_varint(stream))
    return fields


def _delimited(stream: io.BytesIO) -> bytes:
    return stream.read(_read_varint(stream))


def _read_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte & 127 | _read_varint(stream) << 7


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(**fields: int | bytes) -> bytes:
    """Each argument is named for its field's number: `f1`, `f2`."""
    return b"".join(
        _varint(int(name[1:]) << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(int(name[1:]) << 3 | 2) + _varint(len(value)) + value
        for name, value in fields.items()
    )
