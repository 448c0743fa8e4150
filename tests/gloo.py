"""A gloo worker that outlives Python aborts it now and then. This makes that fail every time."""

# Put first in a script, it runs after every other exit handler.
NO_GLOO_THREAD_LEFT = """
import atexit, os, pathlib

@atexit.register
def fail_on_gloo_threads():
    for name in pathlib.Path("/proc/self/task").glob("*/comm"):
        if name.read_text().startswith("pt_gloo_runloop"):
            os.write(2, b"a gloo worker is still running at exit\\n")
            os._exit(3)
"""
