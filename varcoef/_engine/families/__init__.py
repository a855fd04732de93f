"""Response distributions. No code outside this folder knows one from another."""

from importlib import import_module

from varcoef._engine.families.family import Family

# Each file lists, as DEFAULTS, the families that users can ask for by name.
_FILES = (
    "gaussian",
    "binomial",
    "poisson",
    "gamma",
    "inverse_gaussian",
    "negative_binomial",
    "tweedie",
    "multinomial",
    "ordinal",
    "student_t",
    "beta",
    "zero_inflated_poisson",
    "zero_inflated_negative_binomial",
    "quantile",
    "cox",
)
FAMILIES: dict[str, Family] = {
    family.name: family
    for file in _FILES
    for family in import_module(f"{__name__}.{file}").DEFAULTS
}
DEFAULT_FAMILY = FAMILIES["gaussian"]
