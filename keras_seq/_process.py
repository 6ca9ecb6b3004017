"""Changes to the whole process that last only as long as a call into this package."""

import functools
import logging
import os
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

Scope = Callable[[], AbstractContextManager[None]]


def reference_counted(scope: Scope) -> Scope:
    """Reference-count a context manager, so that uses of it can overlap, as in threads.

    The first user enters it and the last one leaves it. Otherwise a second user would mistake the
    first one's change for the original state, and restore that.
    """
    # Reentrant, since the garbage collector may close a generator that is inside.
    lock, entered, users = threading.RLock(), ExitStack(), 0

    @functools.wraps(scope)
    @contextmanager
    def use() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                entered.enter_context(scope())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    entered.close()

    return use


@contextmanager
def environment_defaults(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set those of these environment variables that are unset, and unset them afterwards."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@reference_counted
@contextmanager
def preserve_root_logger() -> Iterator[None]:
    """Stop absl from configuring the root logger, which would disable `logging.basicConfig`."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)  # as Python does without a handler
    if not logging.root.handlers:
        logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@reference_counted
@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore the global generators of `random` and NumPy afterwards."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
