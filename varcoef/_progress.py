"""Progress bars that appear only once work has proved to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

lazy from tqdm import tqdm

Progress = bool | Literal["auto"]

SILENT_SECONDS = 3.0


@contextmanager
def progress_bar(
    progress: Progress, description: str, total: int | None = None, unit: str = "step"
) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step of the work."""
    if progress not in (True, False, "auto"):
        raise ValueError(f"progress must be True, False or 'auto', not {progress!r}.")
    due = time.monotonic() + (SILENT_SECONDS if progress == "auto" else 0)
    bar, done = None, 0

    def advance() -> None:
        nonlocal bar, done
        done += 1
        if bar is not None:
            bar.update()
        elif progress and time.monotonic() >= due:
            bar = tqdm(desc=description, total=total, initial=done, unit=unit, leave=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
