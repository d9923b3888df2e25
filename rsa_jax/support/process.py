"""Running a command line as a whole process, in which Python's housekeeping would be a quarter of a short job."""

import atexit
import contextlib
import gc
import importlib
import io
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def run(module: str) -> None:
    """Import a command line, and call its `main`."""
    status: object = None

    def leave() -> None:
        # Registered first, so every library has tidied up by now. All that is skipped is freeing each object.
        if isinstance(status, int):
            # If output cannot be flushed, Python's own ending says so.
            with contextlib.suppress(OSError):
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(status)

    atexit.register(leave)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal's encoding lacks must not cost a finished result.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing and tracing make millions of objects that stay, so searching them for cycles finds little.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        importlib.import_module(module).main()
    except SystemExit as stop:
        status = stop.code
        raise
