"""The summary's tables, in which users' names stay text in every format."""

import csv
import html
import io
import re
import textwrap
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
}


Cells = tuple[list[str], list[list[str]]]  # any headers, and rows that each begin with their label


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    active = cell.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[\d.e+-]*", cell)
    return f"'{cell}" if active else cell.strip()


class _Table(SimpleTable):
    """statsmodels' own tables leave the characters of HTML and LaTeX as they are."""

    def __init__(self, cells: Cells, escape: Callable[[str], str] = str) -> None:
        self._cells = cells
        headers, *rows = ([escape(cell) for cell in row] for row in (cells[0], *cells[1]))
        aligns = "r" if headers else "rlr"
        widths = [
            max(map(len, column)) for column in zip(*filter(None, [headers, *rows]), strict=True)
        ]
        growing = range(1, len(widths)) if headers else (1, 3)
        for i in range(WIDTH - sum(widths) - 2 * (len(widths) - 1)):
            widths[growing[i % len(growing)]] += 1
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
    """Tables and numbered notes."""

    def __init__(self, cells: list[Cells], notes: list[str]) -> None:
        super().__init__()
        self._cells, self._notes = cells, notes
        self.tables = [_Table(each) for each in cells]
        numbered = (f"[{i}] {note}" for i, note in enumerate(notes, 1))
        wrap = textwrap.TextWrapper(WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        self.extra_txt = "\n".join(["Notes:", *map(wrap.fill, numbered)])

    def as_text(self) -> str:
        tables = [table.as_text() for table in self.tables]
        return "\n".join([TITLE.center(WIDTH).rstrip(), *tables, "=" * WIDTH, "", self.extra_txt])

    def as_html(self) -> str:
        tables = "\n".join(table.as_html() for table in self.tables)
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self._notes)
        # The classes keep a notebook from reading dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p><b>{TITLE}</b></p>\n{tables}\n<ol>{notes}</ol></div>"

    def as_latex(self) -> str:
        tables = [table.as_latex_tabular() for table in self.tables]
        return "\n\n".join([rf"\textbf{{{TITLE}}}", *tables, *map(_latex, self._notes)])

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([TITLE])
        for headers, rows in self._cells:
            writer.writerows([[], *([*map(_inert, row)] for row in (headers, *rows) if row)])
        writer.writerows([[], *([_inert(note)] for note in self._notes)])
        return text.getvalue()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_latex_(self) -> str:
        return self.as_latex()
