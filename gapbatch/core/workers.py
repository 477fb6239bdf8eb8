"""Mapping work over any `concurrent.futures` executor, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from gapbatch.core.errors import InputError, first_line, needing_extra

Key = TypeVar("Key")
Outcome = TypeVar("Outcome")
Other = TypeVar("Other")
# Each thread holds a chunk or a partition, so more of them would pass the memory goal.
_MOST_THREADS = 3
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """Progress is reported as a stage's name, and how many of its steps are done."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    in_flight: int
    progress: Progress = no_progress

    def map(
        self,
        work: Callable[..., Outcome],
        tasks: Iterable[tuple[Key, tuple[Any, ...]]],
    ) -> Iterator[tuple[Key, Outcome]]:
        """Call `work` on each task's arguments, and yield the outcomes with the tasks' keys."""
        waiting: deque[tuple[Key, Future[Outcome]]] = deque()
        try:
            for key, arguments in tasks:
                waiting.append((key, self.executor.submit(work, *arguments)))
                del arguments
                while waiting and (len(waiting) >= self.in_flight or waiting[0][1].done()):
                    key, future = waiting.popleft()
                    yield key, future.result()
            while waiting:
                key, future = waiting.popleft()
                yield key, future.result()
        finally:
            for _, future in waiting:
                future.cancel()


def leaves_cores_idle(task_count: int) -> bool:
    return min(task_count, _MOST_THREADS) < (os.cpu_count() or 1)


def both(
    one: Callable[[], Outcome], other: Callable[[], Other], at_once: bool
) -> tuple[Outcome, Other]:
    """The outcomes of two steps that need nothing of each other."""
    if not at_once:
        return one(), other()
    with ThreadPoolExecutor(1, "gapbatch") as beside:
        future = beside.submit(other)
        return one(), future.result()


@contextmanager
def open_workers(
    executor: Any = None, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[Workers]:
    """Local threads, unless given an executor, a Dask client or a Dask scheduler's address."""
    report = progress or no_progress
    if scheduler:
        with _dask_client(scheduler) as client, open_workers(client, None, progress) as workers:
            yield workers
    elif hasattr(executor, "get_executor"):
        threads = sum(executor.nthreads().values())
        yield Workers(executor.get_executor(pure=False), 2 * threads + 1, report)
    elif executor is not None:
        yield Workers(executor, 2 * (os.cpu_count() or 1), report)
    else:
        # One more than there are cores, since each often waits for the interpreter or for polars.
        threads = min((os.cpu_count() or 1) + 1, _MOST_THREADS)
        with ThreadPoolExecutor(threads, "gapbatch") as pool:
            yield Workers(pool, threads + 1, report)


def _dask_client(address: str) -> Any:
    with needing_extra("dask", "--scheduler needs Dask."):
        from distributed import Client
    try:
        return Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler: {first_line(error)}.", "give a running scheduler's tcp://HOST:PORT."
        ) from None
