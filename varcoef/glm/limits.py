"""Refuse a model that is too large, before its memory is taken."""

from varcoef._engine.design.design import Design
from varcoef.exceptions import ModelTooLargeError

MAX_COEFFICIENTS = 6000
MAX_GIGABYTES = 8


def check_coefficients(count: int, what: str) -> None:
    if count > MAX_COEFFICIENTS:
        raise ModelTooLargeError(
            f"{what} needs {count:,} coefficients; the limit is {MAX_COEFFICIENTS:,}. Lower k, "
            "merge levels, or write re(g) for a factor with many levels."
        )


def _check_memory(n_values: float, what: str, remedy: str) -> None:
    gigabytes = 8 * n_values / 1e9
    if gigabytes > MAX_GIGABYTES:
        raise ModelTooLargeError(
            f"{what} would take {gigabytes:,.0f} GB; the limit is {MAX_GIGABYTES} GB. {remedy}"
        )


def check_design(design: Design, n_folds: int = 1) -> None:
    check_coefficients(design.n_coef, "The model")
    remedy = "Use fewer terms or levels" + (", or fewer folds." if n_folds > 1 else ".")
    _check_memory(n_folds * design.n_sums, "The model's cross-products", remedy)


def check_rows(design: Design, n_rows: int) -> None:
    width = sum(b.n_columns + b.n_shared * design.n_predictors for b in design.blocks)
    remedy = "Pass a Dask frame with smaller partitions, or write re(g) for a large factor."
    _check_memory(n_rows * width, f"{n_rows:,} rows of {width:,} columns", remedy)
