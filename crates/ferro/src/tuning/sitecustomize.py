"""Keeps the bytecode of the modules in Spark's zips, which Python would compile at every start.

Python imports this file by its name. It then takes itself off the path and runs the user's own
`sitecustomize`, so that the job sees what it sees under stock.
"""

import builtins
import marshal
import os
import sys
import zipimport
from importlib.util import source_hash
from types import CodeType, ModuleType

TYPE_CHECKING = False  # Importing `typing` would cost each Python several milliseconds.
if TYPE_CHECKING:
    from socketserver import BaseServer
    from typing import Any

HERE = os.path.dirname(__file__)
SPARKS_OWN = ("/python/lib/pyspark.zip", "/python/lib/py4j-", "/jars/spark-core_")


class Importer(zipimport.zipimporter):
    def __init__(self, path: str) -> None:
        if not is_sparks_own(path):
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        # The inherited method compiles the module only to name it.
        ending = "/__init__.py" if self.is_package(fullname) else ".py"
        return os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2] + ending)

    def get_code(self, fullname: str) -> CodeType:
        path = self.get_filename(fullname)
        try:
            source = self.get_data(path)
        except OSError:
            return super().get_code(fullname)
        # The hash also covers this Python's bytecode version.
        key = source_hash(os.fsencode(f"{path} {sys.flags.optimize}") + source)
        stored = os.path.join(HERE, key.hex())
        code = load(stored)
        if code is None:
            code = compile(source, path, "exec", dont_inherit=True)
            store(stored, marshal.dumps(code))
        return code

    def create_module(self, spec: object) -> None:
        """Before Python 3.10, neither this method nor the next is inherited."""

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "pyspark.errors.utils":
            vars(module)["__builtins__"] = dict(vars(builtins), __import__=import_but_ipython)
        exec(self.get_code(module.__name__), vars(module))  # noqa: S102
        if module.__name__ == "pyspark.accumulators":
            for name in {"AccumulatorServer", "AccumulatorTCPServer"} & vars(module).keys():
                stop_in_background(vars(module)[name])

    def invalidate_caches(self) -> None:
        """Workers call this for each task. It would reread the zip once for each package in it."""


def import_but_ipython(name: str, *rest: "Any") -> ModuleType:
    """PySpark imports IPython, in a third of a second, only to ask whether it runs the job."""
    if name == "IPython" and name not in sys.modules:
        raise ImportError(name)
    return __import__(name, *rest)


def stop_in_background(server: "type[BaseServer]") -> None:
    """`spark.stop()` waits up to a second for this server's next poll, with all updates in."""
    import threading

    shutdown = server.shutdown

    def begin_shutdown(self: "BaseServer") -> None:
        try:
            threading.Thread(target=shutdown, args=[self], daemon=True).start()
        except RuntimeError:  # Python is exiting.
            shutdown(self)

    setattr(server, "shutdown", begin_shutdown)  # noqa: B010


def is_sparks_own(path: str) -> bool:
    return any(part in path for part in SPARKS_OWN)


def load(path: str) -> "CodeType | None":
    try:
        with open(path, "rb") as file:
            check, data = file.read(8), file.read()
    except OSError:
        return None
    return marshal.loads(data) if check == source_hash(data) else None


def store(path: str, data: bytes) -> None:
    """A write that is cut off, or that races with another, fails the check in `load`."""
    try:
        with open(path, "wb") as file:
            file.write(source_hash(data) + data)
    except OSError:
        return


def install() -> None:
    sys.path_hooks.insert(0, Importer)
    for path in list(filter(is_sparks_own, sys.path_importer_cache)):
        del sys.path_importer_cache[path]


def withdraw() -> None:
    sys.path[:] = [path for path in sys.path if path != HERE]
    rest = [path for path in os.environ.pop("PYTHONPATH", "").split(":") if path != HERE]
    if rest:
        os.environ["PYTHONPATH"] = ":".join(rest)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if sys.version_info >= (3, 8):  # noqa: UP036
    install()
withdraw()
