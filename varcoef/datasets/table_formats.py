"""Readers of the publishers' table files.

Text files are read as text, so that the cache holds each cell as it was published. Only the
format's own mark means missing: left to guess, pandas also takes "None", "NA", "null" and "nan".
"""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status"),
    *("occupation", "relationship", "race", "sex", "capital-gain", "capital-loss"),
    *("hours-per-week", "native-country", "class"),
]


def _read_cells(file: Path | io.StringIO, missing: str, **options: Any) -> pd.DataFrame:
    return pd.read_csv(file, dtype=str, keep_default_na=False, na_values=[missing], **options)


def read_csv(path: Path) -> pd.DataFrame:
    """Read a CSV file with a header, whose missing cells are empty."""
    return _read_cells(path, "")


def read_rdatasets(path: Path) -> pd.DataFrame:
    """Read a CSV file whose first column is R's row names."""
    return read_csv(path).iloc[:, 1:]


def read_arff(path: Path) -> pd.DataFrame:
    """Read Weka's format, naming the last column ``class``."""
    # scipy.io.arff rejects the spaces and quotes that these files have around nominal values.
    header, body = re.split(r"(?im)^@data\s*$", path.read_text(encoding="latin-1"), maxsplit=1)
    names = re.findall(r"(?im)^@attribute\s+('[^']*'|\S+)", header)
    return _read_cells(
        io.StringIO(body),
        "?",
        names=[*(name.strip("'") for name in names[:-1]), "class"],
        quotechar="'",
        comment="%",
        skipinitialspace=True,
    )


def read_adult(path: Path) -> pd.DataFrame:
    """Read either part of the census table; the test part ends each label with a full stop."""
    table = _read_cells(path, "?", names=ADULT_COLUMNS, comment="|", skipinitialspace=True)
    return table.assign(**{"class": table["class"].str.rstrip(".")})


def read_r_data(path: Path, *, keep: Sequence[str] = (), drop: Sequence[str] = ()) -> pd.DataFrame:
    """Read the one data frame in an R data file: the columns to ``keep``, or all but ``drop``."""
    try:
        import rdata
    except ImportError as error:
        raise ImportError(
            "This table is published as an R data file. To read it: pip install 'varcoef[rdata]'."
        ) from error
    parsed = rdata.parser.parse_file(path, extension=".rda")
    (table,) = rdata.conversion.convert(parsed, default_encoding="latin-1").values()
    return table[list(keep)] if keep else table.drop(columns=list(drop))
