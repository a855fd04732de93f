"""Spend the cores that the caller allows on partitions, not inside BLAS; show progress."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from varcoef._engine.rows.in_memory import ON_PASS, WORKERS
from varcoef._progress import Progress, progress_bar


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _allowed_by_environment() -> int:
    """For a BLAS that threadpoolctl cannot see, such as Apple's."""
    given = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(given) if given.isdecimal() else 0) or os.cpu_count() or 1


@contextmanager
def threads() -> Iterator[None]:
    """Use as many threads as BLAS may, which is what joblib and threadpoolctl set.

    Off the main thread the caller is already running jobs side by side, so one is used.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            allowed = [library.num_threads for library in _blas().lib_controllers]
            count = min(allowed, default=0) or _allowed_by_environment()
            if count > 1:
                stack.enter_context(_blas().limit(limits=1))
                workers = ThreadPoolExecutor(count)  # starts threads only when given work
                stack.callback(workers.shutdown, cancel_futures=True)
                stack.callback(WORKERS.reset, WORKERS.set(workers))
        yield


@contextmanager
def job(progress: Progress, description: str) -> Iterator[None]:
    """Run on threads, with a bar that counts passes over the rows."""
    with threads(), progress_bar(progress, description, unit="pass") as advance:
        token = ON_PASS.set(advance)
        try:
            yield
        finally:
            ON_PASS.reset(token)
