"""The data folder, and checked downloads into it."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

lazy import pooch


@dataclass(frozen=True)
class Remote:
    """A publisher's file."""

    url: str
    sha256: str


def github(repository: str, revision: str, path: str) -> str:
    """Return the address of a file in a GitHub repository."""
    return f"https://raw.githubusercontent.com/{repository}/{revision}/{path}"


def data_folder() -> Path:
    """Return the folder named by VARCOEF_DATA, or else the user's cache."""
    if folder := os.environ.get("VARCOEF_DATA"):
        return Path(folder).expanduser()
    return Path(pooch.os_cache("varcoef"))


def check_name(name: str, known: Collection[str], kind: str) -> None:
    """Refuse an unknown name before it becomes part of a path."""
    if not isinstance(name, str):
        raise TypeError(f"The name of a {kind} must be a string, not {name!r}.")
    if name not in known:
        close = get_close_matches(name, known, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(
            f"There is no {kind} called {name!r}.{hint} Choose from: {', '.join(sorted(known))}."
        )


def no_download(path: Path) -> FileNotFoundError:
    """Return the error for absent data that cannot be fetched."""
    return FileNotFoundError(
        f"{path} does not exist, and this data set has no verified download. The page on data "
        "sets in the documentation gives its publisher and the layout to save it in."
    )


@contextmanager
def downloading(remotes: Sequence[Remote], target: Path) -> Iterator[tuple[list[Path], Path]]:
    """Yield the verified files and a draft path, which becomes ``target`` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that the last step is a rename and no reader sees half a file.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        draft = Path(scratch) / target.name
        yield [_fetch(remote, Path(scratch), target) for remote in remotes], draft
        try:
            draft.replace(target)
        except OSError:
            if not target.exists():  # otherwise another process finished first
                raise


def _fetch(remote: Remote, folder: Path, target: Path) -> Path:
    try:
        return Path(pooch.retrieve(remote.url, f"sha256:{remote.sha256}", path=folder))
    except OSError as error:
        raise OSError(
            f"{target} does not exist, and {remote.url} could not be downloaded ({error}). "
            "Check the connection, or set VARCOEF_DATA to a folder that holds the data."
        ) from error
    except ValueError as error:
        raise ValueError(
            f"{remote.url} does not have the expected SHA-256 sum, so it was discarded: the "
            "download was cut short or the publisher changed the file. Try again, or set "
            "VARCOEF_DATA to a folder that holds the data."
        ) from error
