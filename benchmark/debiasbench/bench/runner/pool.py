"""Running tasks in this process, on all cores or on a Dask cluster, with one BLAS thread each."""

import logging
import os
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from dataclasses import replace
from functools import cache, lru_cache, partial
from io import BytesIO
from pkgutil import resolve_name
from threading import Thread
from typing import Any, Self, TypeVar

import cloudpickle
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool
from scipy import special
from threadpoolctl import ThreadpoolController

from debiasbench.bench.runner.cases import Case
from debiasbench.bench.runner.fits import Fits
from debiasbench.bench.runner.worker import FitTask, run_task
from debiasbench.bench.store.checksums import solver_checksum
from debiasbench.bench.store.records import DEATH
from debiasbench.core.adapters.containment import contained, printing_to_stderr
from debiasbench.core.errors import InputError
from debiasbench.core.extras import require
from debiasbench.core.notes import note

Result = TypeVar("Result")

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")} | {"VECLIB_MAXIMUM_THREADS": "1"}
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}  # spares glibc page faults


class Cores:
    """Worker processes on this machine."""

    death: type[Exception] = BrokenProcessPool
    topic = None

    def __init__(self, size: int) -> None:
        self.size = size
        self.executor = self._start()

    def _start(self) -> Executor:
        return ProcessPoolExecutor(
            self.size, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD | _KEEP_MEMORY
        )

    def recover(self) -> None:
        """One dead process breaks the whole executor."""
        self.close()
        self.executor = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        executor: Any = self.executor
        executor.shutdown(kill_workers=True)


class Cluster:
    """A Dask scheduler's workers. They need debiasbench installed, but no shared file system."""

    def __init__(self, address: str) -> None:
        require("dask", "--scheduler")
        from distributed import Client, KilledWorker

        try:
            self.client = Client(address, timeout=4, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
        warnings.filterwarnings("ignore", "Sending large graph")  # each task carries its data, to survive a worker
        self.death: type[Exception] = KilledWorker
        self.executor: Executor = self.client.get_executor(pure=False)
        # A worker's own stderr is on another machine, so its notes come through the scheduler.
        self.topic = f"debiasbench-{self.client.id}"
        self.client.subscribe_topic(self.topic, lambda event: note(event[1]))
        self.address = address
        if not self.client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for them.")

    @property
    def size(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def recover(self) -> None:
        """Dask replaces what it can by itself."""

    def __enter__(self) -> Self:
        logging.getLogger("distributed.client").addFilter(_has_no_traceback)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        from distributed.comm import CommClosedError

        is_cut_off = isinstance(error, CancelledError | CommClosedError) or self.client.status != "running"
        self.client.close()
        logging.getLogger("distributed.client").removeFilter(_has_no_traceback)
        if is_cut_off and isinstance(error, Exception):
            raise InputError(
                f"Lost the Dask scheduler at {self.address}. Finished work is kept; run it again to resume."
            ) from error


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """A client that loses its scheduler logs tracebacks of its own closing."""
    return not record.exc_info


def _teller(topic: str | None) -> Callable[[str], None]:
    """How a worker's note reaches the user."""
    if topic is None:
        return note
    from distributed import get_worker

    return partial(get_worker().log_event, topic)


def run_tasks(
    tasks: list[FitTask], jobs: int, scheduler: str | None = None
) -> Generator[tuple[FitTask, Fits], None, None]:
    """Each task with its fits, as it finishes."""
    if not tasks or (jobs == 1 and not scheduler):
        yield from ((task, _run_on_one_thread(task)) for task in tasks)
        return
    with Cluster(scheduler) if scheduler else Cores(min(jobs, len(tasks))) as pool:
        pickles = _Pickles()
        waiting, running = deque(tasks), dict[Future[Fits], FitTask]()
        while waiting or running:
            suspects = []
            try:
                for _ in range(min(len(waiting), 2 * pool.size - len(running))):
                    running[pickles.submit(pool, waiting[0])] = waiting[0]
                    waiting.popleft()
                # Ctrl-C may be delivered to another thread, and is noticed only when this one wakes.
                for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                    fits = future.result()
                    yield running.pop(future), fits
            except pool.death:
                note("A worker died. Its task is tried again.")
                suspects, running = list(running.values()), {}
                pool.recover()
            yield from _run_singly(suspects, pool, pickles)


def _run_singly(tasks: Iterable[FitTask], pool: Cores | Cluster, pickles: "_Pickles") -> Iterator[tuple[FitTask, Fits]]:
    """Narrow a death down to the method that causes it, whose fits in that task then count as failures."""
    for task in tasks:
        try:
            yield task, pickles.submit(pool, task).result()
        except pool.death:
            pool.recover()
            if len(arms := np.flatnonzero(task.wanted.any(axis=(1, 2)))) > 1:
                only = np.arange(len(task.wanted))[:, None, None]
                yield from _run_singly(
                    [replace(task, wanted=task.wanted & (only == arm)) for arm in arms], pool, pickles
                )
            else:
                fits = Fits.empty(task.case, task.repetitions)
                fits.seconds[task.wanted] = 0
                fits.failures[task.wanted] = f"{DEATH}: it crashed or ran out of memory"
                yield task, fits


def results_of(calls: Iterable[Callable[[], Result]], jobs: int) -> Iterator[Result]:
    """Each call's result in order, from this many processes. The calls may hold plug-ins."""
    if jobs == 1:
        yield from (call() for call in calls)
        return
    with contained("Packing the plug-ins for the workers"):
        pickled = [_Pickler.dumps(call) for call in calls]
    with Cores(jobs) as pool:
        try:
            yield from pool.executor.map(_call_pickled, pickled)
        except pool.death as error:
            raise InputError("A worker crashed or ran out of memory. Try --jobs 1.") from error


def _call_pickled(call: bytes) -> Any:
    return cloudpickle.loads(call)()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    @classmethod
    def dumps(cls, value: object) -> bytes:
        cls(buffer := BytesIO()).dump(value)
        return buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        """SciPy's ufuncs name no module, so pickle would look for them in the user's script, which no worker has."""
        if isinstance(value, np.ufunc) and getattr(special, name := value.__name__, None) is value:
            return resolve_name, (f"scipy.special:{name}",)
        return super().reducer_override(value)


class _Pickles:
    """Pickles each case once, by value, so that plug-ins and users' tables travel with their tasks."""

    def __init__(self) -> None:
        self.case: Case | None = None
        self.pickled = b""

    def submit(self, pool: Cores | Cluster, task: FitTask) -> Future[Fits]:
        if task.case is not self.case:
            with contained("Packing the plug-ins for the workers"):
                self.case, self.pickled = task.case, _Pickler.dumps(task.case)
        work = self.pickled, task.repetitions, task.wanted
        return pool.executor.submit(_run_pickled, *work, solver_checksum(), pool.topic)


def _run_pickled(case: bytes, repetitions: range, wanted: Any, checksum: str, topic: str | None) -> Fits:
    if solver_checksum() != checksum:
        raise InputError("A worker runs another version of debiasbench. Install the same one everywhere.")
    with printing_to_stderr():
        with contained("Loading the plug-ins on a worker"):
            task = FitTask(_unpickle(case), repetitions, wanted)
        return _run_on_one_thread(task)


def _run_on_one_thread(task: FitTask) -> Fits:
    with _libraries().limit(limits=1), printing_to_stderr():
        return run_task(task)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def leave_when_orphaned() -> None:
        while os.name != "posix" or os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    os.dup2(2, 1)  # the parent's stdout holds its results
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=leave_when_orphaned, daemon=True).start()


_unpickle = lru_cache(maxsize=1)(cloudpickle.loads)
_libraries = cache(ThreadpoolController)
