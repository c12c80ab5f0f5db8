"""The README's chart. Each benchmark that has a bar in it draws it again."""

import json
import math
from html import escape
from pathlib import Path

SPARK = "4.2.1"
DATA = Path(__file__).with_name("ratios.json")
PICTURE = DATA.parent.parent / "docs/ratios.svg"
LEFT, DECADE, ROW = 230, 150, 30


def record(label: str, stock_seconds: float, ferro_seconds: float) -> None:
    times = json.loads(DATA.read_text())
    times[label] = {"stock": round(stock_seconds, 4), "ferro": round(ferro_seconds, 4)}
    DATA.write_text(json.dumps(times, indent=2, sort_keys=True) + "\n")
    PICTURE.write_text(draw(times))


def draw(times: dict[str, dict[str, float]]) -> str:
    ratios = {label: pair["stock"] / pair["ferro"] for label, pair in times.items()}
    bottom = 40 + ROW * len(times)
    parts = [
        text(
            12,
            24,
            f"Times faster than Spark {SPARK}'s spark-submit (log scale)",
            'font-weight="bold"',
        )
    ]
    for power in range(3):
        x = LEFT + DECADE * power
        parts.append(f'<path d="M{x} 36V{bottom}" stroke="#ddd"/>')
        parts.append(text(x, bottom + 16, f"{10**power}x", 'text-anchor="middle" fill="#666"'))
    for row, (label, ratio) in enumerate(sorted(ratios.items(), key=lambda bar: -bar[1])):
        y, width = 44 + ROW * row, max(0, round(DECADE * math.log10(ratio)))
        stock, ferro = (spell(times[label][side]) for side in ("stock", "ferro"))
        figure = f"{ratio:.{0 if ratio >= 10 else 1}f}x: {stock} to {ferro}"
        parts.append(text(LEFT - 8, y + 14, label, 'text-anchor="end"'))
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="20" fill="#c4501b"/>')
        parts.append(text(LEFT + width + 6, y + 14, figure))
    size = f'width="800" height="{bottom + 28}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def spell(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
