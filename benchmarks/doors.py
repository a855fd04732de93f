"""Time each public call beside its nearest peer in Python, on one thread.

python -m benchmarks.doors [--only TEXT]

Each is timed at a usual size, and at ten times that in each direction. pyfixest and lifelines
serve where they are installed.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.door_calls import Table, every_door
from benchmarks.speed import ONE_THREAD
from benchmarks.tables import markdown
from benchmarks.timing import first_time, seconds

SIZES = {
    "usual": (5000, 2, 50),
    "500 rows": (500, 2, 50),
    "50,000 rows": (50_000, 2, 50),
    "20 curves": (5000, 20, 50),
    "500 levels": (5000, 2, 500),
}
PATIENCE = 4  # times our time, and at least a second, after which a peer is stopped


class _OutOfTime(BaseException):
    """Passes through a peer's own handlers."""


def _give_up(*_):
    raise _OutOfTime


def least_time(call):
    first = first_time(call)
    return first if first > 1 else min(first, seconds(call, 0.1))


def ratio(theirs, own):
    limit = max(PATIENCE * own, 1)
    signal.signal(signal.SIGALRM, _give_up)
    times = []
    try:
        while len(times) < 2 or sum(times) < 0.1:
            signal.setitimer(signal.ITIMER_REAL, limit)
            times.append(first_time(theirs))
    except _OutOfTime:
        if not times:
            return f">{limit / own:.0f}"
    except ValueError, RecursionError, np.linalg.LinAlgError:
        return "fails"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    found = min(times) / own
    return f"{found:.{int(found < 10)}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the calls whose names hold this")
    only, found, peers = parser.parse_args().only, {}, {}
    os.environ.update(ONE_THREAD)
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        for size, shape in SIZES.items():
            for door in every_door(Table(*shape), folder):
                if only in door.name and (door.has_levels or size != "500 levels"):
                    own, peers[door.name] = least_time(door.ours), door.peer
                    row = found.setdefault(door.name, {"ms": f"{1000 * own:.3g}"})
                    row[size] = ratio(door.theirs, own)
                    print(size, door.name, f"{own:.3f}", row[size], file=sys.stderr)
    print(markdown(pd.DataFrame(found).T.fillna("").assign(peer=peers)))
    own, base = (
        seconds(lambda m=modules: subprocess.check_call([sys.executable, "-c", f"import {m}"]), 4)
        for modules in ("varcoef", "pandas, patsy, scipy.linalg")
    )
    print(f"import varcoef: {own:.2f} s, {own / base:.2f} times pandas, patsy and scipy.linalg")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
