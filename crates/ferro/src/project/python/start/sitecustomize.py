"""Puts this environment on the path: after the standard library, before the machine's packages.

`bin/python` has Python import this file. It then runs the `sitecustomize` that it hid.
"""

import os
import site
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
ROOT = os.path.dirname(HERE)


def check_target() -> None:
    with open(os.path.join(ROOT, "target")) as target:
        _, version, fit, machine = target.read().split()
    here = ".".join(map(str, sys.version_info[:2])), os.uname().machine
    if fit == "exact" and version != here[0]:
        wanted, found, key = "Python " + version, here[0], "version"
    elif machine not in ("any", here[1]):
        wanted, found, key = machine, here[1], "platform"
    else:
        return
    sys.stderr.write(
        f"error: the environment was packed for {wanted}, but {sys.executable} is {found}\n"
        f"hint: submit or pack with --conf spark.ferro.python.{key}={found}\n"
    )
    sys.stderr.flush()
    # Python would report an exception from here, and carry on.
    os._exit(1)


def add_packages() -> None:
    # A submit ships the code apart, so that a change to it leaves this archive as it is.
    beside = os.path.join(os.path.dirname(ROOT), "ferro_code")
    places = [os.path.join(ROOT, "code"), beside, os.environ.get("_FERRO_PYTHON_CODE", "")]
    before = list(sys.path)
    if code := next(filter(os.path.isdir, places), None):
        os.environ["_FERRO_PYTHON_CODE"] = code
        sys.path.append(code)
    site.addsitedir(os.path.join(ROOT, "packages"))
    added = [path for path in sys.path if path not in before]
    machines = [*site.getsitepackages(), site.getusersitepackages()]
    at = next((at for at, path in enumerate(before) if path in machines), len(before))
    sys.path[:] = before[:at] + added + before[at:]


def run_hidden() -> None:
    sys.path[:] = [path for path in sys.path if path != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


# A program that the job runs may have a Python of its own, which inherits PYTHONPATH.
if os.environ.setdefault("_FERRO_PYTHON_IN_USE", sys.executable) == sys.executable:
    check_target()
    add_packages()
run_hidden()
