"""Run the Python blocks of each Markdown page, and show what they print, return and draw."""

import ast
import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.artist import Artist
from sklearn.base import BaseEstimator

BLOCK = re.compile(r"^```python\n(.*?)^```\n", re.M | re.S)
FIGURES = "_figures"
DISPLAY = {"width": 100, "max_columns": 12, "max_rows": 14, "precision": 3}


def printed_by(statement, namespace):
    """Run a statement as a notebook would."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if isinstance(statement, ast.Expr):
            value = eval(compile(ast.Expression(statement.value), "page", "eval"), namespace)
            if value is not None and not isinstance(value, Artist | BaseEstimator):
                print(repr(value))
        else:
            exec(compile(ast.Module([statement], []), "page", "exec"), namespace)
    return printed.getvalue().rstrip()


class Page:
    def __init__(self, folder, name):
        self.folder, self.name = folder, name
        self.namespace, self.n_figures = {"__name__": "__main__"}, 0

    def with_output(self, block):
        """Cut a block after each statement that has something to show."""
        lines, parts, start = block[1].splitlines(), [], 0
        statements = ast.parse(block[1]).body
        for statement in statements:
            text = printed_by(statement, self.namespace)
            shown = [f"```{{code-block}} text\n:class: output\n\n{text}\n```"] if text else []
            shown += self.figures()
            if shown or statement is statements[-1]:
                code = "\n".join(lines[start : statement.end_lineno]).strip("\n")
                parts += [f"```python\n{code}\n```", *shown]
                start = statement.end_lineno
        return "\n\n".join(parts) + "\n"

    def figures(self):
        for number in plt.get_fignums():
            self.n_figures += 1
            path, figure = f"{FIGURES}/{self.name}-{self.n_figures}.png", plt.figure(number)
            figure.savefig(self.folder / path, dpi=160)
            plt.close(figure)
            width = round(80 * figure.get_figwidth())
            yield f"```{{image}} {path}\n:alt: What the code above draws\n:width: {width}px\n```"


def show_output(app, name, source):
    folder = Path(app.srcdir)
    if not (folder / f"{name}.md").exists():
        return
    (folder / FIGURES).mkdir(exist_ok=True)
    options = [each for key, value in DISPLAY.items() for each in (f"display.{key}", value)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        pd.option_context(*options),
    ):
        source[0] = BLOCK.sub(Page(folder, name).with_output, source[0])


def setup(app):
    plt.switch_backend("Agg")
    app.connect("source-read", show_output)
