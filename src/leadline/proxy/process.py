"""Settings of the interpreter, for a process that does nothing but serve."""

import gc
import sys


def tune_interpreter() -> None:
    """Keep a large request from holding up the others. Call it once everything is imported."""
    # While a thread fits, the event loop waits this long after each of its system calls.
    sys.setswitchinterval(0.001)
    # A full collection stops every thread. This makes it rare, and spares it the modules.
    gc.freeze()
    gc.set_threshold(10_000)
