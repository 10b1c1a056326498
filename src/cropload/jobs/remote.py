"""Workers in other processes: this machine's own, or those of a Dask cluster."""

import logging
import multiprocessing
import os
import pickle
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2

from cropload import __version__
from cropload.core.errors import InputError
from cropload.jobs.parallel import Pool

_CONNECT_S = 10
_RECOUNT_S = 2  # workers come and go while a job runs
_unpacking = threading.Lock()


@contextmanager
def processes(work: Callable[[Any], Any], workers: int) -> Iterator[Pool]:
    """New processes, which end with this one."""
    packed = pickle.dumps(work)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield Pool(lambda item: pool.submit(_run, packed, item).result, lambda: workers)
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process ended early. If memory ran out, use fewer --workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(work: Callable[[Any], Any], address: str, shared: Collection[Path]) -> Iterator[Pool]:
    """The workers of the scheduler at `address`, which gives a lost worker's items to another."""
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise InputError(
            '--scheduler needs the `cluster` extra. In the checkout: pip install ".[cluster]"'
        ) from error
    try:
        # Packed here, so that the scheduler passes it on without loading a model.
        packed = cloudpickle.dumps(work)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"The detector or the job cannot be sent to a cluster: {error}.") from error
    try:
        client: Any = Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    needs = __version__, [path.absolute() for path in shared]

    def start(item: Any) -> Callable[[], Any]:
        future = client.submit(_run_checked, *map(_opaque, (needs, item)), packed, pure=False)
        return lambda: future.result()

    @lru_cache(maxsize=1)
    def threads(period: int) -> int:
        return sum(client.nthreads().values())

    try:
        if not threads(-1):
            logging.getLogger(__name__).warning("Waiting for workers to join %s.", address)
        yield Pool(start, lambda: threads(int(time.monotonic() / _RECOUNT_S)) or 1)
    except KilledWorker as error:
        raise InputError("Several workers died on the same item. Give each more memory.") from error
    except (CancelledError, CommClosedError, ConnectionError, TimeoutError) as error:
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its tracebacks add nothing
        raise InputError(f"The scheduler at {address} was lost. Run the command again.") from error
    finally:
        client.close()


def _opaque(value: Any) -> bytes:
    """Dask would search lists, tuples and dataclasses for tasks, and rebuild them."""
    return pickle.dumps(value)


def _run_checked(needs: bytes, item: bytes, packed: bytes) -> Any:
    version, shared = pickle.loads(needs)
    if version != __version__:
        raise InputError(f"A worker has cropload {__version__}, and this machine has {version}.")
    for path in shared:
        if not path.exists():
            raise InputError(f"A worker cannot see {path}. All machines need it under that same path.")
    return _run(packed, pickle.loads(item))


def _run(packed: bytes, item: Any) -> Any:
    with _unpacking:
        work = _unpacked(packed)
    return work(item)


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Any:
    cv2.setNumThreads(1)
    return pickle.loads(packed)


def _follow_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
