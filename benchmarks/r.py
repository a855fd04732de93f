"""Run mgcv and its like, in R."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def has_r():
    return shutil.which("Rscript") is not None


def run_r(script, frames, **arguments):
    """Run ``fit(d)`` of an R script on each frame; return its numbers, a row per frame."""
    with tempfile.TemporaryDirectory() as folder:
        for i, frame in enumerate(frames):
            frame.to_numpy(float).T.tofile(Path(folder, f"{i}.bin"))
        program = [
            "suppressMessages(library(mgcv))",
            *(f"{name} <- {value}" for name, value in arguments.items()),
            script,
            f"columns <- c({', '.join(map(repr, frames[0].columns))})",
            f"for (i in 0:{len(frames) - 1}) {{",
            '  name <- paste0(i, ".bin"); values <- readBin(name, "double", file.size(name) / 8)',
            "  d <- setNames(data.frame(matrix(values, ncol = length(columns))), columns)",
            "  found <- format(suppressWarnings(fit(d)), digits = 15)",
            '  cat(found, "\\n", file = "out", append = TRUE)',
            "}",
        ]
        Path(folder, "run.R").write_text("\n".join(program))
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True)
        return np.genfromtxt(Path(folder, "out"), ndmin=2)
