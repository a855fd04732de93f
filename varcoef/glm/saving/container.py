"""A document of plain data and arrays as the bytes of a file. Every version shares this.

A file is the line ``varcoef <version>``, a line with the SHA-256 of all that follows, a line of
JSON, and the bytes of the arrays. In the JSON an array is its type, shape and position.
"""

import hashlib
import json
import os
import re
import secrets
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

MAX_BYTES = 2**31
MAX_JSON_BYTES = 2**27
HEADER_BYTES = 100  # at most
DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}


def write_file(path: Path, version: int, document: dict[str, Any]) -> None:
    """Replace the file atomically."""
    body = _pack(document)
    target = path.resolve()
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(f"varcoef {version}\n{hashlib.sha256(body).hexdigest()}\n".encode() + body)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:  # which would name the temporary file
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def _pack(document: dict[str, Any]) -> bytes:
    blob = bytearray()

    def place(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        dtype, start = DTYPES[value.dtype.kind], len(blob)
        blob.extend(value.astype(dtype).tobytes())
        return {"dtype": dtype, "shape": list(value.shape), "start": start}

    text = json.dumps(document, default=place).encode()
    # Padding aligns the arrays, so that they compute to the same last digit when read.
    body = text + b" " * (-(len(text) + 1) % 64) + b"\n" + blob
    limits = (text, MAX_JSON_BYTES, "its names and levels"), (body, MAX_BYTES, "a file")
    for part, most, what in limits:
        if len(part) > most - HEADER_BYTES:
            raise ValueError(f"The model is too large to save: {what} may have {most:,} bytes.")
    return body


def read_file(path: Path, newest: int) -> tuple[int, bytearray]:
    """Return the version and the verified body."""
    with path.open("rb") as file:
        if not (header := re.fullmatch(rb"varcoef ([1-9]\d*)\n", file.readline(32))):
            raise ValueError(f"{path} is not a file that varcoef saved.")
        if (version := int(header[1])) > newest:
            raise ValueError(
                f"{path} has format version {version}, but this release reads up to version "
                f"{newest}. If it is from a newer release, upgrade varcoef."
            )
        size = os.fstat(file.fileno()).st_size
        if size > MAX_BYTES:
            raise ValueError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}.")
        checksum, body = file.readline(65), file.read(size)
    if checksum != f"{hashlib.sha256(body).hexdigest()}\n".encode():
        raise ValueError(f"{path} is cut short or altered: its checksum is wrong. Save it again.")
    return version, bytearray(body)  # patsy needs arrays that it may write to


def unpack(body: bytearray) -> Any:
    end = body.index(b"\n", 0, MAX_JSON_BYTES)
    blob = memoryview(body)[end + 1 :]

    def revive(item: dict[str, Any]) -> Any:
        # Terms may have these names too, but never a text and a list as their values.
        kinds = {key: type(value) for key, value in item.items()} if len(item) == 3 else {}
        if kinds != {"dtype": str, "shape": list, "start": int}:
            return item
        if item["dtype"] not in DTYPES.values() or min(item["shape"], default=0) < 0:
            raise ValueError("an array is of an unknown type")
        # A view of the file's bytes, so that no claim of size can take memory.
        flat = np.frombuffer(blob, item["dtype"], prod(item["shape"]), item["start"])
        return flat.reshape(item["shape"])

    return json.loads(body[:end], object_hook=revive)
