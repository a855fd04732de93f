"""Write an analysis to a file, and read one from a file of any released format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.saving.container import read_file, unpack, write_file
from varcoef.glm.saving.programs import find_function
from varcoef.glm.saving.reading import from_document
from varcoef.glm.saving.schema import MODEL, VERSION, conform
from varcoef.glm.saving.upgrades import upgraded
from varcoef.glm.saving.writing import to_document


def save_analysis(analysis: Analysis, path: str | os.PathLike[str]) -> None:
    document = to_document(analysis)
    conform(document, MODEL)
    write_file(Path(path).expanduser(), VERSION, document)


def load_analysis(path: str | os.PathLike[str], functions: Mapping[str, Any]) -> Analysis:
    version, body = read_file(Path(path).expanduser(), VERSION)
    library: dict[str, Any] = {}
    try:
        document = upgraded(unpack(body), version)
        conform(document, MODEL)
        analysis = from_document(document, library)
    except Exception as error:  # whatever a crafted file provokes, the answer is the same
        raise ValueError(f"{path} is not a valid saved model: {error}") from None
    for expression in analysis.estimate.layout.encoder.expressions.values():
        for name in expression.calls:
            library[name] = find_function(name, name in document["own_functions"], functions)
    return analysis
