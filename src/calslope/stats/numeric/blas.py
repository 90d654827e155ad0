"""Limit BLAS to one thread: a sum that is split between threads rounds differently for each core count."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock, _active_limit, _user_count = Lock(), ExitStack(), 0


@cache
def _get_blas_controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread. The limit is process-wide, so it is reference-counted across threads."""
    global _user_count
    with _lock:
        if not _user_count:
            _active_limit.enter_context(_get_blas_controller().limit(limits=1))
        _user_count += 1
    try:
        yield
    finally:
        with _lock:
            _user_count -= 1
            if not _user_count:
                _active_limit.close()
