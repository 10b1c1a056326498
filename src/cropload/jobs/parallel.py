"""Working through a job's items on threads, processes or a cluster, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2

from cropload.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_PIXELS_AT_ONCE = 72_000_000
_ITEMS_AHEAD = 3  # for each worker, so that one slow item does not leave the others idle


class Pool(NamedTuple):
    """Workers that know their work. `start` takes an item, and returns what waits for its result."""

    start: Callable[[Any], Callable[[], Any]]
    size: Callable[[], int]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    *,
    processes: bool = False,
    scheduler: str | None = None,
    shared: Collection[Path] = (),
    batch: int = 1,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item. One local worker takes each item only when the last is done.

    In other processes, `work` is unpickled once in each, and an item may be done twice if a worker is
    lost. Paths must then be absolute.

    Args:
        workers: local threads; by default one for each core.
        processes: use that many processes instead, for work that holds the interpreter's lock.
        scheduler: the address of a Dask scheduler, whose workers are used instead.
        shared: files and folders that a cluster's workers must see under these same paths.
        batch: how many items go to a cluster's worker together, where each takes little time.
    """
    workers = usable_cores() if workers is None else workers
    if workers < 1:
        raise InputError("The number of workers must be at least 1.")
    if workers == 1 and not scheduler:
        yield from map(work, items)
        return
    if scheduler and batch > 1:
        rest = iter(items)
        batches = iter(lambda: list(islice(rest, batch)), [])
        for results in map_in_order(partial(_each, work), batches, scheduler=scheduler, shared=shared):
            yield from results
        return
    opened: AbstractContextManager[Pool] = _threads(work, workers)
    if scheduler or processes:
        from cropload.jobs import remote

        opened = (
            remote.cluster(work, scheduler, shared) if scheduler else remote.processes(work, workers)
        )
    pending: deque[Callable[[], Result]] = deque()
    with opened as pool:
        for item in items:
            pending.append(pool.start(item))
            while len(pending) >= _ITEMS_AHEAD * pool.size():
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def _each(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [work(item) for item in items]


@contextmanager
def _threads(work: Callable[[Any], Any], workers: int) -> Iterator[Pool]:
    threads = ThreadPoolExecutor(workers)
    # The cores are taken: OpenCV's own threads would only wait for them, spinning.
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield Pool(lambda item: threads.submit(work, item).result, lambda: workers)
    finally:
        threads.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


class PixelBudget:
    """Lets threads hold many small photos at once, but few large ones. The largest go one at a time."""

    def __init__(self, pixels: int = _PIXELS_AT_ONCE) -> None:
        self._limit, self._held, self._changed = pixels, 0, threading.Condition()

    def __reduce__(self) -> tuple[Any, ...]:
        return PixelBudget, (self._limit,)  # each process has its own

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._held or self._held + pixels <= self._limit)
            self._held += pixels
        try:
            yield
        finally:
            with self._changed:
                self._held -= pixels
                self._changed.notify_all()
