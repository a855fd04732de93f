"""The time and memory that a call takes."""

import time
import tracemalloc


def timed(call, clock=time.process_time):
    """Return the result, and by default the CPU seconds."""
    start = clock()
    return call(), clock() - start


def first_time(call):
    """Return the wall time of one call, in which no cache helps."""
    return timed(call, time.perf_counter)[1]


def seconds(call, budget=1.5, clock=time.perf_counter):
    """Return the least time of up to 25 calls; the first also warms up."""
    times = []
    while len(times) < 2 or (len(times) < 25 and sum(times) < budget):
        times.append(timed(call, clock)[1])
    return min(times)


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
