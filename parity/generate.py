"""Random submits. Each is a list of pieces, so that a failing one can be cut down."""

import random
import shlex
from dataclasses import dataclass
from typing import Any

from casefile import Case
from vocabulary import (
    APPLICATIONS,
    ARGUMENTS,
    FILES,
    FLAGS,
    KINDS,
    MISTAKES,
    SETTINGS,
    VARIABLES,
    WORDS,
)

DEFAULTS = "conf/spark-defaults.conf"
SEPARATORS = (" ", "=", " = ", ":", "\t", " \\\n    ")


@dataclass(frozen=True)
class Piece:
    """Words of the command line, a variable, or a line of a file."""

    place: str
    text: str


def pieces(kind: str, rng: random.Random) -> tuple[list[Piece], list[Piece]]:
    """Those that make it a submit of its kind, and the others."""
    options = []
    keys = [*SETTINGS["any"].items(), *SETTINGS[kind].items()]
    if kind == "yarn":
        # Under stock, the node's shell reads a backslash in the driver's options.
        keys = [(k, [v for v in vs if "Options" not in k or "\\" not in v]) for k, vs in keys]
    for key, values in rng.choices(keys, k=rng.randint(2, 12)):
        for value in rng.choices(values, k=rng.choice((1, 1, 1, 2, 3))):
            options.append(_setting(key, value, rng))
    options += [Piece("option", words) for words in rng.sample(WORDS, rng.randint(0, 2))]
    options += [Piece("option", rng.choice(MISTAKES))] * (rng.random() < 0.1)
    variables = rng.sample(list(VARIABLES.items()), rng.randint(0, 2))
    options += [_variable(name, rng.choice(values), rng) for name, values in variables]
    rng.shuffle(options)
    arguments = [
        Piece("argument", shlex.quote(w)) for w in rng.sample(ARGUMENTS, rng.randint(0, 3))
    ]
    needed = [Piece("option", KINDS[kind]), Piece("argument", rng.choice(APPLICATIONS[kind]))]
    return needed, options + arguments


def _setting(key: str, value: str, rng: random.Random) -> Piece:
    flag, variable = FLAGS.get(key, (None, None))
    if flag and rng.random() < 0.5:
        if value and rng.random() < 0.3:
            return Piece("option", shlex.quote(f"{flag}={value}"))
        # A script that was saved on Windows leaves a carriage return.
        return Piece("option", shlex.join([flag, value + "\r" * (rng.random() < 0.1)]))
    if variable and rng.random() < 0.3:
        return _variable(variable, value, rng)
    if rng.random() < 0.5:
        pair = f"{key}={value}"
        spellings = [["--conf", pair], ["-c", pair]] + [[f"--conf={pair}"]] * ("\n" not in pair)
        return Piece("option", shlex.join(rng.choice(spellings)))
    escaped = value.replace("\\", "\\\\").replace("\n", "\\n")
    ending = rng.choice(("\n", "\n", "\r\n", "  \n", "\n# note\n"))
    line = f"{rng.choice(('', '', '  '))}{key}{rng.choice(SEPARATORS)}{escaped}{ending}"
    return Piece(rng.choice((DEFAULTS, DEFAULTS, "a.conf", "b.conf")), line)


def _variable(name: str, value: str, rng: random.Random) -> Piece:
    if rng.random() < 0.3:
        return Piece("conf/spark-env.sh", f"{name}={shlex.quote(value)}\n")
    return Piece("variable", f"{name}={value}")


def case(kind: str, chosen: list[Piece]) -> Case:
    def texts(place: str) -> list[str]:
        return [piece.text for piece in chosen if piece.place == place]

    places = {piece.place for piece in chosen} - {"option", "argument", "variable"}
    files: dict[str, Any] = FILES | {place: "".join(texts(place)) for place in sorted(places)}
    env = dict(text.split("=", 1) for text in texts("variable"))
    return Case("random", kind, " ".join(texts("option") + texts("argument")), env=env, files=files)
