"""The summary's tables, in which users' names stay text in every format."""

import csv
import html
import io
import re
import textwrap
import unicodedata
from collections.abc import Callable
from typing import Any

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

WIDTH = 78
TITLE = "Varying-Coefficient GLM Results"
_LATEX = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, a bare bracket would begin an argument
    "]": "{]}",
    "*": "{*}",
    '"': r"\texttt{\char34}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
}


Cells = tuple[list[str], list[list[str]]]  # any headers, and rows that each begin with their label


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character) or _greek(character) for character in text)


def _greek(character: str) -> str:
    """Plain LaTeX reads accented letters, but Greek ones only as mathematics."""
    found = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if found is None or (name := found[2].lower().replace("lamda", "lambda")) == "omicron":
        return character
    if found[1] == "SMALL":
        return f"$\\{name}$"
    return f"$\\{name.title()}$" if character in "ΓΔΘΛΞΠΣΥΦΨΩ" else name[0].upper()


def _latex_row(row: list[str], width: int) -> str:
    name, *cells = row
    set_in = [_latex(name), *[""] * (width - len(row)), *map(_latex_number, cells)]
    return " & ".join(set_in) + r" \\"


def _latex_number(cell: str) -> str:
    """Give a number a true minus sign, and a power of ten."""
    if (found := re.fullmatch(r"(<?-?[\d.]+)(?:e([-+]\d+))?", cell)) is None:
        return _latex(cell)
    return f"${found[1]}" + (rf"{{\cdot}}10^{{{int(found[2])}}}$" if found[2] else "$")


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    active = cell.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[\d.e+-]*", cell)
    return f"'{cell}" if active else cell.strip()


def _widths(cells: Cells, total: int) -> list[int]:
    """Give each column what it needs, and share out what is left of the total."""
    headers, rows = cells
    widths = [max(map(len, column)) for column in zip(*filter(None, [headers, *rows]), strict=True)]
    growing = range(1, len(widths)) if headers else (1, 3)
    for i in range(total - _span(widths)):
        widths[growing[i % len(growing)]] += 1
    return widths


def _span(widths: list[int]) -> int:
    return sum(widths) + 2 * (len(widths) - 1)


def _text(cells: Cells, total: int) -> str:
    """A SimpleTable takes longer to do this than a small model takes to fit."""
    (headers, rows), widths = cells, _widths(cells, total)
    aligns = "<" + ">" * (len(widths) - 1) if headers else "<><>"
    line = "  ".join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
    top = [line.format("", *headers[1:]), "-" * total] if headers else []
    return "\n".join(["=" * total, *top, *(line.format(*row) for row in rows)])


class _Table(SimpleTable):
    """statsmodels' own tables leave the characters of HTML and LaTeX as they are."""

    def __init__(self, cells: Cells, escape: Callable[[str], str] = str) -> None:
        self._cells = cells
        headers, *rows = ([escape(cell) for cell in row] for row in (cells[0], *cells[1]))
        aligns, widths = "r" if headers else "rlr", _widths((headers, rows), WIDTH)
        text: dict[str, Any] = {"colsep": "  ", "colwidths": widths, "data_aligns": aligns}
        text |= {"header_align": "r", "table_dec_above": "=", "table_dec_below": None}
        super().__init__(
            [row[1:] for row in rows],
            headers[1:] or None,
            [row[0] for row in rows],
            txt_fmt=text,
            ltx_fmt={"replacements": {}, "data_aligns": aligns},
        )

    def as_html(self, **options: Any) -> str:
        return SimpleTable.as_html(_Table(self._cells, html.escape), **options)

    def as_latex_tabular(self, *arguments: Any, **options: Any) -> str:
        return SimpleTable.as_latex_tabular(_Table(self._cells, _latex), *arguments, **options)


class VaryingCoefSummary(Summary):
    """Tables and numbered notes, as the results' ``summary`` returns them.

    It prints as text, and a notebook shows it as HTML.

    Attributes
    ----------
    tables : list of statsmodels.iolib.table.SimpleTable
        The facts of the fit, then the tables of estimates.
    extra_txt : str
        The notes.

    Examples
    --------
    >>> summary = results.summary()
    >>> "vc(dose, age)" in str(summary)
    True
    """

    def __init__(self, cells: list[Cells], notes: list[str]) -> None:
        super().__init__()
        self._cells, self._notes = cells, notes
        self.tables = [_Table(each) for each in cells]
        numbered = (f"[{i}] {note}" for i, note in enumerate(notes, 1))
        wrap = textwrap.TextWrapper(WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        self.extra_txt = "\n".join(["Notes:", *map(wrap.fill, numbered)])

    def as_text(self) -> str:
        """Write the summary as plain text, as ``print`` shows it.

        Returns
        -------
        str

        Examples
        --------
        >>> summary.as_text().splitlines()[0].strip()
        'Varying-Coefficient GLM Results'
        """
        width = max(_span(_widths(cells, WIDTH)) for cells in self._cells)
        tables = [_text(cells, width) for cells in self._cells]
        return "\n".join([TITLE.center(width).rstrip(), *tables, "=" * width, "", self.extra_txt])

    def as_html(self) -> str:
        """Write the summary as HTML, with the names escaped.

        Returns
        -------
        str
            One ``div`` that holds the tables and the notes.

        Examples
        --------
        >>> summary.as_html().startswith("<div")
        True
        """
        tables = "\n".join(table.as_html() for table in self.tables)
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self._notes)
        # The classes keep a notebook from reading dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p><b>{TITLE}</b></p>\n{tables}\n<ol>{notes}</ol></div>"

    def as_latex(self) -> str:
        """Write the summary as LaTeX that needs no package.

        Returns
        -------
        str
            One ``tabular``, whose parts end in the same column, and then the notes.

        Examples
        --------
        >>> summary.as_latex().count("begin{tabular}")
        1
        """
        header, *tables = self._cells
        width = max([4, *(len(headers) for headers, _ in tables)])

        def spanning(count: int, align: str, text: str) -> str:
            return rf"\multicolumn{{{count}}}{{{align}}}{{{text}}}"

        lines = [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}", r"\hline"]
        lines.append(spanning(width, "c", rf"\textbf{{{TITLE}}}") + r" \\ \hline")
        for left, value, right, other in ([_latex(c.strip()) for c in row] for row in header[1]):
            half = (width - 2) // 2
            cells = spanning(half, "r", value), spanning(width - 2 - half, "l", right)
            lines.append(" & ".join([left, *cells, other]) + r" \\")
        for headers, rows in tables:
            first, *others = (_latex_row(row, width) for row in (headers, *rows))
            lines += [r"\hline", first, r"\hline", *others]
        notes = [
            rf"\noindent {{[}}{i}{{]}} {_latex(note)}" for i, note in enumerate(self._notes, 1)
        ]
        opening = r"{\footnotesize\setlength{\tabcolsep}{4pt}\def\arraystretch{1.2}\noindent"
        table = "\n".join([opening, *lines, r"\hline", r"\end{tabular}\smallskip"])
        return "\n\n".join([table, *notes]) + "\n}"

    def as_csv(self) -> str:
        """Write the summary as comma-separated values, rounded as they are printed.

        Returns
        -------
        str
            Every line has the same number of cells. A name that a spreadsheet would run as a
            formula gets a leading apostrophe.

        Examples
        --------
        >>> summary.as_csv().split(",")[0]
        'Varying-Coefficient GLM Results'
        """
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        lines = [[TITLE]]
        for headers, rows in self._cells:
            lines += [row for row in (headers, *rows) if row]
        lines += [[note] for note in self._notes]
        width = max(map(len, lines))  # a parser expects every line to have all the cells
        writer.writerows([*map(_inert, line), *[""] * (width - len(line))] for line in lines)
        return text.getvalue()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_latex_(self) -> str:
        return self.as_latex()
