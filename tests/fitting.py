"""Shorthand for the tests."""

from varcoef import GLMVaryingCoef
from varcoef.glm.data.roles import Roles

MODEL_OPTIONS = (*Roles._fields, "missing", "scale_formula", "zero_formula")


def fit(formula, data, family=None, **options):
    model = {key: options.pop(key) for key in MODEL_OPTIONS if key in options}
    return GLMVaryingCoef.from_formula(formula, data, family, eval_env=1, **model).fit(**options)


def summary_text(results):
    """Return the summary on one line, so that a phrase is found wherever it wraps."""
    return " ".join(str(results.summary()).split())


def copied_rows(frame):
    """Repeat each row as often as its column w says."""
    return frame.loc[frame.index.repeat(frame["w"])]
