"""Shorthand for the tests."""

from varcoef import GLMVaryingCoef
from varcoef.glm.data.roles import Roles

MODEL_OPTIONS = (*Roles._fields, "missing", "scale_formula", "zero_formula")


def fit(formula, data, family=None, **options):
    model = {key: options.pop(key) for key in MODEL_OPTIONS if key in options}
    return GLMVaryingCoef.from_formula(formula, data, family, eval_env=1, **model).fit(**options)
