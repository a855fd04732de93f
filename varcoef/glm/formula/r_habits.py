"""Answer what users of R's lm, mgcv and lme4 write with the same model in our words."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import shortened, tokens
from varcoef.glm.formula.quoting import quoted

MOST_POWERS = 9  # that a remedy lists
SMOOTHS = ("s", "te", "ti", "t2")
_SAME_IN_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "sin", "cos")
# {0} is the first argument, and {every} all of them.
_TEMPLATES = {
    "factor": "C({every})",
    "ordered": "C({every}, contrast=Poly)",
    "relevel": "C({0}, Treatment('level'))",
    "ns": "cr({every}, constraints='center'), or for a smooth effect vc(1, {0})",
    "ifelse": "np.where({every})",
    "cut": "pd.cut({0}, bins=[...])",
    "offset": "the offset as a column, given by from_formula(..., offset=)",
    "c": "[{every}]",
    "tt": "vc({0}, time), with the time that is in Surv()",
    "pspline": "vc(1, {0})",
    "cluster": "the clusters as from_formula(..., groups='{0}')",
    "frailty": "the clusters as from_formula(..., groups='{0}')",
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
            code = right.strip()[found[first].start : last]
            raise _random_effect(code) if opened else _fixed_effects(code)
        elif token.text == "." and before in ("", "+", "(") and after in ("", *"+-*:)^", "**"):
            named = set(re.findall(r"\w+", response))
            others = (str(column) for column in columns if column not in named)
            listed = " + ".join(quoted(name) for name in others)
            raise FormulaError(f"'.' is no term. List the columns: {shortened(listed)}")


def _random_effect(code: str) -> FormulaError:
    effects, grouping = (part.strip() for part in re.split(r"\|+", code, maxsplit=1))
    terms = [term.strip() for term in effects.replace("-", "+ -").split("+")]
    constant = not {"0", "-1", "- 1"} & set(terms)
    slopes = [term for term in terms if term.strip("- ") not in ("", "0", "1")]
    independent = ", correlated=False" if "||" in code else ""
    listed = " + ".join(["1"] * constant + slopes)
    ours = f"re({grouping}, {listed}{independent})" if slopes else None
    logical = f" For a logical or, write I({code})." if len(terms) == len(slopes) == 1 else ""
    return FormulaError(f"For ({code}) write {ours or f're({grouping})'}.{logical}")


def _fixed_effects(code: str) -> FormulaError:
    """As fixest has them, after a bar."""
    terms, factors = (part.strip() for part in code.split("|")[:2])
    ours = " + ".join(f"fe({f.strip().replace('^', ':')})" for f in factors.split("+"))
    return FormulaError(
        f"For fixed effects write {terms} + {ours}; for a random effect, re(g). A logical or goes "
        "inside I(...)."
    )


def in_our_words(call: ast.Call) -> str | None:
    """Return what to write for a call of one of R's functions, if it is one."""
    name, arguments = ast.unparse(call.func), [ast.unparse(node) for node in call.args]
    if name in SMOOTHS and arguments:
        return _smooth(arguments, {str(k.arg): ast.unparse(k.value) for k in call.keywords})
    if name in _BY_ALL_ARGUMENTS:
        protected = (f"I({a})" if re.search(r"[-+*/]", a) else a for a in arguments)
        return _BY_ALL_ARGUMENTS[name].join(protected)
    others = [ast.unparse(node) for node in (*call.args[1:], *(k.value for k in call.keywords))]
    if name == "log" and arguments and others:
        return f"I(np.log({arguments[0]}) / np.log({others[0]}))"
    if name == "poly" and arguments:
        degree = min(int(others[0]), MOST_POWERS) if others and others[0].isdecimal() else 2
        x = arguments[0] if arguments[0].isidentifier() else f"({arguments[0]})"
        powers = (f"I({x}**{power})" for power in range(2, degree + 1))
        return (
            f"{' + '.join([arguments[0], *powers])}, or for a smooth effect vc(1, {arguments[0]})"
        )
    every = ", ".join(map(ast.unparse, (*call.args, *call.keywords)))
    return _TEMPLATES[name].format(*arguments, "x", every=every) if name in _TEMPLATES else None


def _smooth(modifiers: list[str], options: dict[str, str]) -> str:
    kind = options.get("bs", "").strip("'\"")
    if kind == "re":
        return f"re({', '.join(modifiers)})"
    if kind == "fs" and len(modifiers) == 2:
        return f"re({modifiers[1]}, vc({options.get('by', '1')}, {modifiers[0]}))"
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
