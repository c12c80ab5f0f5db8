"""A YARN submission as facts: what the application master and the executors would be given."""

import copy
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

# Stock zips Spark's jars under a random name. A candidate may keep them anywhere, in any archive.
SPARK_JARS = re.compile(r"[^,]*__spark_libs__\d*\.(zip|tar)")
# What Hadoop's client sets for itself while it runs.
OWN_KEYS = re.compile(r"rpc\.engine\..*")
# Old names among Hadoop's defaults. Only some of its releases write them out beside the new ones.
ALIASES = {
    "fs.default.name": "fs.defaultFS",
    "yarn.resourcemanager.system-metrics-publisher.enabled": (
        "yarn.system-metrics-publisher.enabled"
    ),
}
BUILT_IN_RESOURCES = ("memory-mb", "vcores")


def submission(raw: dict[str, Any], parse: Callable[[str], dict[str, str]]) -> dict[str, Any]:
    context = copy.deepcopy(raw)
    launch = context["launch"]
    for key in ("files", "env", "acls"):
        launch[key] = {str(pair["name"]): pair.get("value") for pair in launch[key]}
    for access, names in launch["acls"].items():
        launch["acls"][access] = [sorted(part.split(",")) for part in names.split(" ")]
    if "tokens conf" in launch:
        launch["tokens conf"] = _writable_conf(launch["tokens conf"])
    context["tags"] = sorted(context.get("tags", []))
    context.setdefault("unmanaged", 0)
    for holder in (context, *context.get("requests", [])):
        if resource := holder.get("resource"):
            resource["others"] = {
                other["name"]: f"{other['value']}{other.get('units', '')}"
                for other in resource.get("others", [])
                if other["name"] not in BUILT_IN_RESOURCES and other.get("value")
            }
    _conf_archive(launch["files"], parse)
    for file in launch["files"].values():
        stated = {key: file.pop(key) for key in ("size", "time")}
        file["as stated"] = file.pop("found") == stated
        file["url"]["path"] = SPARK_JARS.sub("<Spark's jars>", file["url"]["path"])
    return context


def _conf_archive(files: dict[str, Any], parse: Callable[[str], dict[str, str]]) -> None:
    archive = files["__spark_conf__"]
    archive["hadoop"] = {k: v for k, v in archive["hadoop"].items() if not OWN_KEYS.fullmatch(k)}
    for old, new in ALIASES.items():
        if archive["hadoop"].get(old) == archive["hadoop"][new]:
            del archive["hadoop"][old]
    content = archive["content"]
    for name in ("__spark_conf__.properties", "__spark_dist_cache__.properties"):
        content[name] = parse(content[name])
    cache = content["__spark_dist_cache__.properties"]
    names = cache["spark.yarn.cache.filenames"]
    links = [unquote(uri.partition("#")[2]) for uri in names.split(",") if uri]
    for key, field in (("sizes", "size"), ("timestamps", "time")):
        found = ",".join(str(files[link]["found"][field]) for link in links)
        cache[f"spark.yarn.cache.{key}"] = cache[f"spark.yarn.cache.{key}"] == found
    cache["spark.yarn.cache.filenames"] = unquote(SPARK_JARS.sub("<Spark's jars>", names))


def _writable_conf(data: str) -> dict[str, str]:
    """A `Configuration` of short keys and values. Each is followed by a list of its sources."""
    stream = iter(data)

    def take(count: int) -> str:
        return "".join(next(stream) for _ in range(count))

    def number() -> int:
        return int.from_bytes(take(4).encode("latin-1"), signed=True)

    result = {}
    for _ in range(ord(take(1))):
        key = take(ord(take(1)))
        result[key] = take(ord(take(1)))
        for _ in range(number()):
            take(number())
    return result
