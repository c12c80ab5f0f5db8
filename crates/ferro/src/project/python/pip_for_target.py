"""Runs pip for another machine. The first argument holds that machine's environment markers.

pip's --platform and --python-version choose wheels, but it reads markers such as
`python_version < "3.11"` for the Python that runs it.
"""

import importlib
import json
import runpy
import sys

sys.path[:] = filter(None, sys.path)
markers = vars(importlib.import_module("pip._vendor.packaging.markers"))
target = {**markers["default_environment"](), **json.loads(sys.argv.pop(1))}
markers["default_environment"] = target.copy

# With those options pip refuses all source packages, though most are pure Python. ferro checks
# what they build instead.
options = vars(importlib.import_module("pip._internal.cli.cmdoptions"))
options["check_dist_restriction"] = lambda *_, **__: None

runpy.run_module("pip", run_name="__main__", alter_sys=True)
