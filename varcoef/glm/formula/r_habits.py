"""Answer what users of R's lm, mgcv and lme4 write with the same model in our words."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import shortened, tokens
from varcoef.glm.formula.quoting import quote

SMOOTHS = ("s", "te", "ti", "t2")
_SAME_IN_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "sin", "cos")
_BY_FIRST_ARGUMENT = {
    "factor": "C({0})",
    "as.factor": "C({0})",
    "ordered": "C({0}, Poly)",
    "relevel": "C({0}, Treatment('level'))",
    "poly": "{0} + I({0}**2), or for a smooth effect vc(1, {0})",
    "ns": "cr({0}, df=4, constraints='center'), or for a smooth effect vc(1, {0})",
    "offset": "the offset as a column, given by from_formula(..., offset=)",
    "c": "a list in square brackets",
} | {name: f"np.{name}({{0}})" for name in _SAME_IN_NUMPY}
_BY_ALL_ARGUMENTS = {"cbind": " + ", "interaction": ":"}


def refuse_r_syntax(text: str, columns: Iterable[Any]) -> None:
    """Look at the right side's operators, before it is parsed."""
    response, _, right = " ".join(text.splitlines()).partition("~")
    found = list(tokens(right.strip()))
    opened: list[tuple[int, bool]] = []  # each open bracket's place, and if it only groups
    for i, token in enumerate(found):
        before, after = (found[j].text if 0 <= j < len(found) else "" for j in (i - 1, i + 1))
        del opened[token.depth :]
        in_formula = all(grouping for _, grouping in opened)
        if token.text in "([{":
            opened.append((i, token.text == "(" and before in ("", "(", "+", "-", "*", "/", ":")))
        elif token.text == "^" and (in_formula or after[:1].isdigit()):
            raise FormulaError("'^' is no power in Python. Write I(x**2), or (a + b)**2 to cross.")
        elif token.text == "%" and after == "in":
            raise FormulaError("For 'a %in% b' write a:b, or inside an expression a.isin([...]).")
        elif token.text == "|" and in_formula:
            first = opened[-1][0] + 1 if opened else 0
            last = next((t.start for t in found[i:] if t.depth < token.depth), None)
            raise _random_effect(right.strip()[found[first].start : last])
        elif token.text == "." and before in ("", "+", "(") and after in ("", *"+-*:)^", "**"):
            named = set(re.findall(r"\w+", response))
            others = (str(column) for column in columns if column not in named)
            listed = " + ".join(name if name.isidentifier() else quote(name) for name in others)
            raise FormulaError(f"'.' is no term. List the columns: {shortened(listed)}")


def _random_effect(code: str) -> FormulaError:
    effects, grouping = (part.strip() for part in re.split(r"\|+", code, maxsplit=1))
    terms = [term.strip() for term in effects.replace("-", "+ -").split("+")]
    constant = not {"0", "-1", "- 1"} & set(terms)
    slopes = [term for term in terms if term.strip("- ") not in ("", "0", "1")]
    ours = f"re({grouping}, {' + '.join(['1'] * constant + slopes)})" if slopes else None
    logical = f" For a logical or, write I({code})." if len(terms) == len(slopes) == 1 else ""
    return FormulaError(f"For ({code}) write {ours or f're({grouping})'}.{logical}")


def in_our_words(call: ast.Call) -> str | None:
    """Return what to write for a call of one of R's functions, if it is one."""
    name, arguments = ast.unparse(call.func), [ast.unparse(node) for node in call.args]
    if name in SMOOTHS and arguments:
        return _smooth(arguments, {str(k.arg): ast.unparse(k.value) for k in call.keywords})
    if name in _BY_ALL_ARGUMENTS:
        protected = (f"I({a})" if re.search(r"[-+*/]", a) else a for a in arguments)
        return _BY_ALL_ARGUMENTS[name].join(protected)
    return _BY_FIRST_ARGUMENT[name].format(*arguments, "x") if name in _BY_FIRST_ARGUMENT else None


def _smooth(modifiers: list[str], options: dict[str, str]) -> str:
    kind = options.get("bs", "").strip("'\"")
    if kind == "re":
        return f"re({', '.join(modifiers)})"
    size = [f"k={options['k']}"] if options.get("k", "").isdigit() else []
    cycle = ["period=..."] if kind in ("cc", "cp") else []
    return f"vc({', '.join([options.get('by', '1'), *modifiers, *size, *cycle])})"


def refuse_unknown_arguments(arguments: dict[str, Any]) -> None:
    """Refuse keywords that the model does not take, and say what stands for R's."""
    for name in arguments:
        remedy = ""
        if name == "weights":
            remedy = (
                " Say which kind: var_weights= for inverse variances or binomial trials, as in "
                "R's glm; freq_weights= for counts of rows; sampling_weights= for a survey."
            )
        elif name in ("cluster", "clusters", "id", "ids"):
            remedy = " Give clusters as groups=."
        elif name in ("method", "cov_type", "cov_kwds", "lam", "penalty"):
            remedy = " It belongs to fit()."
        raise TypeError(f"The model takes no argument {name}=.{remedy}")
