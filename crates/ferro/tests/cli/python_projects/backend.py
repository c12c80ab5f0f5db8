"""Builds a wheel of one module, which by default needs `alpha` if its dependencies are dynamic."""

from pathlib import Path
from zipfile import ZipFile

NAME = "NAME_HERE"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name, record = f"{NAME}-1-py3-none-any.whl", f"{NAME}-1.dist-info"
    needs = "Requires-Dist: alpha\n" if "dynamic" in Path("pyproject.toml").read_text() else ""
    if (listed := Path("requirements/base.txt")).exists():
        needs = f"Requires-Dist: {listed.read_text()}\n"
    if "more" in Path("pyproject.toml").read_text():
        needs = "Provides-Extra: more\nRequires-Dist: beta; extra == 'more'\n"
    files = {
        f"{NAME}.py": Path(f"{NAME}.py").read_text(),
        f"{record}/METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: 1\n{needs}",
        f"{record}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{record}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{record}/RECORD"])
    with ZipFile(Path(wheel_directory, name), "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return name
