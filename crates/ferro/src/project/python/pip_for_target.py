"""Runs pip for another machine. The first argument holds that machine's environment markers.

pip's --platform and --python-version choose wheels, but it reads markers such as
`python_version < "3.11"` for the Python that runs it. No option changes that, so two of its
internals are replaced.
"""

import contextlib
import importlib
import json
import runpy
import sys


def replace_markers(wanted: "dict[str, str]") -> bool:
    """Whether pip now reads markers as the other machine would."""
    try:
        markers = vars(importlib.import_module("pip._vendor.packaging.markers"))
        markers["default_environment"] = {**markers["default_environment"](), **wanted}.copy
        tests = [markers["Marker"](f"{name} == '{value}'") for name, value in wanted.items()]
        return all(test.evaluate() for test in tests)
    except (ImportError, LookupError, AttributeError, TypeError):
        return False


sys.path[:] = filter(None, sys.path)
pip = importlib.import_module("pip")
target = json.loads(sys.argv.pop(1))
if target and not replace_markers(target):
    sys.exit(f"pip {pip.__version__} cannot choose packages for another machine; use uv")

# With those options pip refuses all source packages, though most are pure Python. ferro checks
# what they build instead. If this has no effect, pip stops with its refusal.
with contextlib.suppress(ImportError):
    options = vars(importlib.import_module("pip._internal.cli.cmdoptions"))
    options["check_dist_restriction"] = lambda *_, **__: None

runpy.run_module("pip", run_name="__main__", alter_sys=True)
