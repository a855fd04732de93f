"""Public tables for regression and classification."""

import pandas as pd

from varcoef.datasets.cache import check_name, data_folder, downloading, no_download
from varcoef.datasets.table_sources import TABLES

# Nominal columns that are written as digits.
TEXT_COLUMNS = {"breast-cancer": {"deg-malig": str}, "chickweight": {"Diet": str}}


def table_names() -> list[str]:
    """List the names that :func:`load_table` accepts.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> from varcoef.datasets import table_names
    >>> "ionosphere" in table_names()
    True
    """
    return sorted(TABLES)


def load_table(name: str) -> pd.DataFrame:
    """Load a public table, downloading it on first use.

    Tables are kept in the folder named by the environment variable ``VARCOEF_DATA``, or else in
    the user's cache. A download is used only if its SHA-256 sum is the expected one.

    Parameters
    ----------
    name : str
        One of :func:`table_names`.

    Returns
    -------
    pandas.DataFrame
        Nominal columns are text and missing cells are NaN. In the classification tables the
        target is the last column, ``class``.

    Examples
    --------
    >>> from varcoef.datasets import load_table
    >>> load_table("ethanol").columns.tolist()  # doctest: +SKIP
    ['NOx', 'C', 'E']
    """
    check_name(name, TABLES, "table")
    source = TABLES[name]
    path = data_folder() / source.folder / f"{name}.csv.gz"
    if not path.exists():
        if source.remote is None:
            raise no_download(path)
        with downloading([source.remote], path) as (files, draft):
            source.read(files[0]).to_csv(draft, index=False)
    # Only an empty cell is missing: "None" is a level in cars93.
    return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=TEXT_COLUMNS.get(name))
