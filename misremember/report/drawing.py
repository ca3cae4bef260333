"""What every figure shares: its style, and becoming SVG, PDF and PNG."""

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

# Okabe and Ito's colours, each with one meaning: blue is the true value, vermilion the false one
# and purple both. Whatever is about neither is ink or grey. A shape or a letter says the same.
BLUE, VERMILION, PURPLE, YELLOW = "#0072B2", "#D55E00", "#CC79A7", "#F0E442"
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
    "svg.fonttype": "none",  # text stays text, which can be searched and edited
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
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
    pdf: bytes
    png: bytes

    def files(self, stem: str) -> dict[str, bytes]:
        caption = f"{self.title}. {self.caption}\n".encode(errors="replace")
        contents = {"svg": self.svg, "pdf": self.pdf, "png": self.png, "txt": caption}
        return {f"{stem}.{suffix}": content for suffix, content in contents.items()}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # "Glyph 20013 (...) missing from font(s)": the page's tables still show such a name.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def canvas(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def omitted(shown: int, count: int, what: str) -> str:
    return f"Only {shown} of {count} {what} are drawn." if count > shown else ""


def drawn(chart: Chart, *, mock: bool) -> Drawing:
    figure = chart.figure
    stamp = f"Mock agent: no evidence about any model. {chart.omitted}" if mock else chart.omitted
    if stamp:
        figure.set_figheight(figure.get_figheight() + 0.2)
        figure.suptitle(stamp, x=0.01, ha="left", fontsize=7.5, style="italic")
    svg, pdf, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=200)
    figure.set_layout_engine("none")  # saving has laid it out, and doing so again is slow
    caption = " ".join(f"{chart.caption} {stamp}".split())
    title, description = for_terminal(chart.title), for_terminal(caption)
    figure.savefig(
        svg, format="svg", metadata={"Date": None, "Title": title, "Description": description}
    )
    figure.savefig(
        pdf, format="pdf", metadata={"CreationDate": None, "Title": title, "Subject": description}
    )
    return Drawing(chart.name, chart.title, caption, svg.getvalue(), pdf.getvalue(), png.getvalue())


def label(text: str, width: int = 46, lines: int = 3) -> str:
    return textwrap.fill(for_terminal(one_line(text)), width, max_lines=lines, placeholder="...")


def row_height(labels: list[str]) -> float:
    """In inches, with room for the label that has the most lines."""
    return 0.12 + 0.14 * max(text.count("\n") + 1 for text in labels)
