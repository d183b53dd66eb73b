"""Threads for work that releases the GIL: numba loops, C kernels and compilers."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def map_concurrently[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results keep the order of `items`, so no output depends on the number of workers."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def run_concurrently[Item, Result](one: Callable[[], Item], other: Callable[[], Result]) -> tuple[Item, Result]:
    """`one` runs on this thread, so it may report progress."""
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(other)
        return one(), future.result()
    finally:
        pool.shutdown(cancel_futures=True)
