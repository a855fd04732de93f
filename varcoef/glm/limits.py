"""Refuse a model that is too large, before its memory is taken."""

from varcoef._engine.design.design import Design
from varcoef.exceptions import ModelTooLargeError

MAX_COEFFICIENTS = 6000
MAX_BASIS_SIZE, MAX_SURFACE_SIZE = 1000, 2500
MAX_SPLITS = 2000
MAX_GIGABYTES = 8


def check_coefficients(count: int, what: str) -> None:
    if count > MAX_COEFFICIENTS:
        raise ModelTooLargeError(
            f"{what} needs {count:,} coefficients; the limit is {MAX_COEFFICIENTS:,}. Lower k, "
            "merge levels, or write re(g) for a factor with many levels."
        )


def check_basis(size: int, n_rows: int, what: str, surface: bool = False) -> None:
    """``n_rows`` is zero for a basis that is never held row by row."""
    if size > (MAX_SURFACE_SIZE if surface else MAX_BASIS_SIZE):
        raise ModelTooLargeError(
            f"The basis of {what} is too large. The limit is {MAX_BASIS_SIZE} functions for a "
            f"curve and {MAX_SURFACE_SIZE} for a surface; use fewer."
        )
    _check_memory(n_rows * size, what, "Write the smooth effect as vc(1, x), which takes none.")


def check_splits(count: int) -> None:
    if count > MAX_SPLITS:
        raise ModelTooLargeError(
            f"cv cuts the rows into more than {MAX_SPLITS} parts. Use fewer splits."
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


def check_rows(design: Design, n_rows: int, in_risk_sets: bool) -> None:
    if in_risk_sets:  # which hold the design, and its running sums at each node
        varying = [block.n_columns for block in design.blocks if block.over_follow_up]
        rest = (b.n_columns * b.basis.size for b in design.blocks if not b.over_follow_up)
        what, width = f"The risk sets of {n_rows:,} rows", sum(varying) + sum(rest)
        _check_memory(3 * n_rows * width, what, "Lower k, or write strata(g) for a large factor.")
    width = sum(b.n_stored + b.n_shared * design.n_predictors for b in design.blocks)
    remedy = "Pass a Dask frame with smaller partitions, or write re(g) for a large factor."
    _check_memory(n_rows * width, f"{n_rows:,} rows of {width:,} columns", remedy)


def check_table(n_rows: int, n_columns: int, remedy: str) -> None:
    _check_memory(n_rows * n_columns, f"A table of {n_rows:,} by {n_columns:,} values", remedy)
