"""What every figure shares: its style, and becoming SVG and PNG."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from misremember.core.escape import for_terminal, one_line

# Okabe and Ito's colours. A shape or a letter always says the same as the colour.
BLUE, VERMILION, PURPLE, GREEN, YELLOW = "#0072B2", "#D55E00", "#CC79A7", "#009E73", "#F0E442"
SKY, GREY, PALE, INK = "#56B4E9", "#777777", "#E6E6E6", "#1A1A1A"
WIDTH = 7.2

_STYLE: Any = {
    "font.size": 8.5,
    "text.parse_math": False,  # names come from users
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "grid.color": PALE,
    "legend.frameon": False,
    "svg.hashsalt": "misremember",
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure
    omitted: str = ""  # printed in the figure too, which may travel without its caption


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    caption: str
    svg: bytes
    png: bytes


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's tables have the names
        yield


def canvas(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def omitted(shown: int, count: int, what: str) -> str:
    return f"Only {shown} of {count} {what} are drawn." if count > shown else ""


def drawn(chart: Chart, *, mock: bool) -> Drawing:
    figure, svg, png = chart.figure, io.BytesIO(), io.BytesIO()
    stamp = f"Mock agent: no evidence about any model. {chart.omitted}" if mock else chart.omitted
    if stamp:
        figure.set_figheight(figure.get_figheight() + 0.2)
        figure.suptitle(stamp, x=0.01, ha="left", fontsize=7.5, style="italic")
    figure.savefig(png, format="png", dpi=200)
    figure.set_layout_engine("none")  # it is laid out now, and doing so again is slow
    figure.savefig(svg, format="svg", metadata={"Date": None})
    caption = f"{chart.caption} {chart.omitted}".strip()
    return Drawing(chart.name, chart.title, caption, svg.getvalue(), png.getvalue())


def label(text: str, width: int = 46, lines: int = 3) -> str:
    spaced = for_terminal(one_line(text)).replace(",", ", ").replace(",  ", ", ")
    return textwrap.fill(spaced, width, max_lines=lines, placeholder="...")


def row_height(labels: list[str]) -> float:
    return 0.12 + 0.14 * max(text.count("\n") + 1 for text in labels)
