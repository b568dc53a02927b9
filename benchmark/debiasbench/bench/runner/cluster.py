"""A Dask cluster as joblib's backend. Its workers need debiasbench installed, but no shared file system."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from distributed import Client
from distributed.comm import CommClosedError
from joblib._dask import DaskDistributedBackend

from debiasbench.core.errors import InputError
from debiasbench.core.notes import note


class DaskBackend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's backend, which would otherwise bypass a cluster of one thread, and wait for ever for a killed task."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: object, callback: Callable[[object], None]) -> Future[Any]:
        def report_failure(future: Future[Any]) -> None:
            if future.exception():
                callback(future.exception())

        future = super().submit(func, callback)
        future.add_done_callback(report_failure)
        return future


@contextmanager
def connect(address: str) -> Iterator[DaskBackend]:
    """Connect to a scheduler for the length of the block. One that is absent or lost is named."""
    try:
        client = Client(address, timeout=4, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
    if not client.nthreads():  # The tasks are sent anyway, since an adaptive cluster grows to meet them.
        note(f"The scheduler at {address} has no workers yet; waiting for them.")
    warnings.filterwarnings("ignore", "Sending large graph")  # Each task carries its data, to survive a worker.
    logger = logging.getLogger("distributed.client")
    logger.addFilter(_has_no_traceback)
    try:
        yield DaskBackend(client=client)
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise InputError(
                f"Lost the Dask scheduler at {address}. Finished work is kept; run it again to resume."
            ) from error
        raise
    finally:
        client.close()
        logger.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """A client that loses its scheduler logs tracebacks of its own closing."""
    return not record.exc_info
