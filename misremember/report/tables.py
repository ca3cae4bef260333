"""A grid of estimates as a table, for the page and as LaTeX."""

from misremember.analysis.wording import with_interval
from misremember.core.escape import NONE, for_terminal, one_line
from misremember.protocols.reporting.figures import Grid

_MOST_COLUMNS = 6
_WRAPPING_COLUMN = r">{\raggedright\arraybackslash\hspace{0pt}}X"
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, it would be read as an option of the line break
    "*": "{*}",
    "&": r"\&",
    "%": r"\%",
    "$": r"\$",
    "#": r"\#",
    "_": r"\_",
    "{": r"\{",
    "}": r"\}",
}


def table_of(grid: Grid) -> list[list[str]]:
    """The header, and then the rows."""
    lines = [["Arm", "Trials", *grid.columns]]
    for y, name in enumerate(grid.rows):
        cells = [grid.cells.get((y, x)) for x in range(len(grid.columns))]
        trials = max(cell["trials"] for cell in cells if cell)
        figures = [with_interval(cell, trials) if cell else NONE for cell in cells]
        lines.append([name, str(trials), *figures])
    return lines


def as_latex(table: list[list[str]], caption: str) -> str:
    """Its cells wrap, so the type stays readable. It needs the packages booktabs and tabularx."""
    if len(table[0]) > max(_MOST_COLUMNS, len(table)):  # then it is narrower on its side
        table = [list(column) for column in zip(*table, strict=True)]
    header = _latex_row(table[0])
    rows = [_latex_row(cells) for cells in table[1:]]
    lines = [
        r"% Needs \usepackage{booktabs,tabularx}",
        r"\begin{table}",
        rf"\caption{{{_for_latex(caption)}}}",
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabularx}}{{\linewidth}}{{*{{{len(table[0])}}}{{{_WRAPPING_COLUMN}}}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabularx}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    return " & ".join(_for_latex(cell) for cell in cells) + r" \\"


def _for_latex(text: str) -> str:
    return for_terminal(one_line(text)).translate(str.maketrans(_LATEX_ESCAPES))
