"""Running tasks through joblib: in this process, on this machine's cores or on a Dask cluster."""

import ctypes
import os
import signal
import time
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from io import BytesIO
from pkgutil import resolve_name
from threading import Thread
from typing import Any

import cloudpickle
import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import BrokenProcessPool, get_reusable_executor
from scipy import special
from threadpoolctl import ThreadpoolController

from debiasbench.bench.store.checksums import solver_checksum
from debiasbench.core.adapters.containment import contained, printing_to_stderr
from debiasbench.core.errors import InputError
from debiasbench.core.extras import require
from debiasbench.core.notes import note

# A task is a function's arguments. The first may be large and may hold plug-ins; neighbouring tasks often share it.
TaskArguments = tuple[Any, ...]
Finished = Generator[tuple[int, Any], None, None]  # each task's number and result, in the order in which they finish

_ATTEMPTS = 3
_TASKS_PER_THREAD = 100  # after which a cluster's threads are counted again, since it may grow
_KEEPS_DYING = (
    "A worker keeps crashing or running out of memory. Finished work is kept. "
    "Leave out any plug-in that crashes, or try --jobs 1."
)


def run_tasks(
    function: Callable[..., Any], tasks: Sequence[TaskArguments], jobs: int, scheduler: str | None = None
) -> Finished:
    """Call a function for each task, with one BLAS thread each. An error in one call stops the others."""
    # joblib gives this advice when a run is interrupted.
    warnings.filterwarnings("ignore", ".*You could benefit from adjusting the input task iterator")
    if tasks and scheduler:
        yield from _on_cluster(function, tasks, scheduler)
    elif tasks and jobs > 1:
        yield from _on_cores(function, tasks, jobs)
    else:
        for number, task in enumerate(tasks):
            yield number, _call(function, *task)


def _on_cores(function: Callable[..., Any], tasks: Sequence[TaskArguments], jobs: int) -> Finished:
    """One dead process stops them all. They then start again, unless the same task has been held up too often."""
    unfinished = dict(enumerate(tasks))
    deaths = Counter[int]()
    while unfinished:
        with parallel_config("loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(),)):
            parallel = _parallel(min(jobs, len(unfinished)))
        try:
            for number, result in parallel(_packed_calls(function, unfinished.copy())):
                del unfinished[number]
                yield number, result
        except BrokenProcessPool as error:
            oldest = min(unfinished)
            deaths[oldest] += 1
            if deaths[oldest] == _ATTEMPTS:
                raise InputError(_KEEPS_DYING) from error
            note("A worker died. Its task is tried again.")
        finally:
            # joblib would keep the workers for a later run, with their memory, folder and plug-ins.
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _on_cluster(function: Callable[..., Any], tasks: Sequence[TaskArguments], address: str) -> Finished:
    """Dask itself tries a dead worker's task again, and gives up after a few deaths."""
    require("dask", "--scheduler")
    from distributed import KilledWorker

    from debiasbench.bench.runner.cluster import connect

    with connect(address) as cluster:
        start = 0
        while start < len(tasks):
            threads = max(1, sum(cluster.client.nthreads().values()))
            stop = start + _TASKS_PER_THREAD * threads
            some_tasks = dict(enumerate(tasks[start:stop], start))
            try:
                yield from _parallel(threads, backend=cluster)(_packed_calls(function, some_tasks))
            except KilledWorker as error:
                raise InputError(_KEEPS_DYING) from error
            start = stop


def _parallel(workers: int, backend: object = None) -> Parallel:
    """It asks for two workers at least, since joblib would take one to mean this process."""
    return Parallel(max(2, workers), backend, return_as="generator_unordered", batch_size=1, max_nbytes=None)


def _packed_calls(function: Callable[..., Any], tasks: Mapping[int, TaskArguments]) -> Iterator[Any]:
    """Yield joblib's calls. Each carries its first argument by value, so that workers need no shared files."""
    last_subject = None
    for number, (subject, *arguments) in tasks.items():
        if subject is not last_subject:
            last_subject = subject
            packed = _pack(subject)
        # Dask would store a large argument on one worker, and lose it with that worker, so the call holds its own.
        yield delayed(partial(_call_packed, number, solver_checksum(), function, packed, *arguments))()


def _call_packed(number: int, checksum: str, function: Callable[..., Any], packed: bytes, *arguments: Any) -> Any:
    if solver_checksum() != checksum:
        raise InputError("A worker runs another version of debiasbench. Install the same one everywhere.")
    with contained("Loading the plug-ins on a worker"):
        subject = _unpack(packed)
    with parallel_config("sequential"):  # A learner that uses joblib would spread itself over the cluster.
        return number, _call(function, subject, *arguments)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    with _thread_pools().limit(limits=1), printing_to_stderr():
        return function(*arguments)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """SciPy's ufuncs name no module, so pickle would look for them in the user's script, which no worker has."""
        if isinstance(value, np.ufunc):
            name = value.__name__
            if getattr(special, name, None) is value:
                return resolve_name, (f"scipy.special:{name}",)
        return super().reducer_override(value)


def _pack(subject: object) -> bytes:
    buffer = BytesIO()
    with contained("Packing the plug-ins for the workers"):
        _Pickler(buffer).dump(subject)
    return buffer.getvalue()


_unpack = lru_cache(maxsize=1)(cloudpickle.loads)
_thread_pools = cache(ThreadpoolController)


def _start_worker(parent: int) -> None:
    """Leave stdout and Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def leave_when_orphaned() -> None:
        while os.name != "posix" or os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=leave_when_orphaned, daemon=True).start()
    with suppress(AttributeError):  # glibc is told to keep freed memory, which spares many page faults.
        ctypes.pythonapi.mallopt(-1, 2**28)  # M_TRIM_THRESHOLD
        ctypes.pythonapi.mallopt(-3, 2**25)  # M_MMAP_THRESHOLD
