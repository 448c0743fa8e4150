"""Runs a page's blocks: shell in bash, and Python in one process for the page.

Importing torch and transformers takes longer than most examples do. So that process, and each
command that needs them, is forked from one that has imported them and nothing of ours.
"""

import importlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import types
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Listener
from multiprocessing.reduction import recv_handle
from pathlib import Path

_COMMANDS = ["domaingap", "vqamodels", "vqa-adapt"]
# Other sessions run these.
_ELSEWHERE = re.compile(
    r"^(\w+=\S+ )*(pip install|\./nox|python -m benchmarks\.)(.*\\\n)*.*", re.MULTILINE
)
# Stands in for a command on PATH, and hands its arguments and streams over.
_STAND_IN = """#!{python}
import os, sys
from multiprocessing.connection import Client
from multiprocessing.reduction import send_handle

with Client({address!r}) as runner:
    runner.send((sys.argv, os.getcwd(), dict(os.environ)))
    for stream in range(3):
        send_handle(runner, stream, None)
    sys.exit(runner.recv())
"""

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["torch._dynamo", "transformers.modeling_utils", "transformers.processing_utils", "accelerate"]
)


def _enter(folder, environment):
    """Makes a fork like a Python that was started in the folder."""
    os.chdir(folder)
    os.environ.update(environment)
    sys.modules["__main__"] = types.ModuleType("__main__")
    multiprocessing.set_start_method(None, force=True)


def _leave():
    """A fork would wait for joblib's idle workers, which last five minutes."""
    if loky := sys.modules.get("joblib.externals.loky"):
        loky.get_reusable_executor().shutdown()


def _command(connection):
    sys.argv, folder, environment = connection.recv()
    _enter(folder, environment)
    for stream in range(3):
        os.dup2(recv_handle(connection), stream)
    package = Path(sys.argv[0]).name.replace("-", "_")
    try:
        importlib.import_module(f"{package}.cli").main()
    finally:
        _leave()


def _answer(connection):
    with connection:
        process = _FORKS.Process(target=_command, args=[connection])
        process.start()
        process.join()
        connection.send(process.exitcode)


def _serve(listener):
    while True:
        threading.Thread(target=_answer, args=[listener.accept()], daemon=True).start()


@contextmanager
def shell_environment():
    """Variables under which the toolkit's commands are forked, and start with an empty cache."""
    with tempfile.TemporaryDirectory() as folder, Listener() as listener:
        for name in _COMMANDS:
            path = Path(folder, name)
            path.write_text(_STAND_IN.format(python=sys.executable, address=listener.address))
            path.chmod(0o755)
        threading.Thread(target=_serve, args=[listener], daemon=True).start()
        search = os.pathsep.join([folder, str(Path(sys.executable).parent), os.environ["PATH"]])
        yield {**os.environ, "PATH": search, "DOMAINGAP_CACHE": f"{folder}/cache"}


def _python(block):
    if "" not in sys.path:
        sys.path.insert(0, "")
    importlib.invalidate_caches()
    exec(compile(block.text, block.place, "exec"), vars(sys.modules["__main__"]))


def run(blocks, folder, environment):
    """Raises at the first block that fails."""
    with (
        ProcessPoolExecutor(1, _FORKS, _enter, (folder, environment)) as python,
        ExitStack() as end,
    ):
        end.callback(python.submit, _leave)
        for block in blocks:
            print(f"--- {block.place}", flush=True)
            if block.file:
                (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                (folder / block.file).write_text(block.text, encoding="utf-8")
            elif block.language == "python":
                python.submit(_python, block).result()
            else:
                subprocess.run(
                    ["bash", "-exo", "pipefail", "-c", _ELSEWHERE.sub(":", block.text)],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    check=True,
                )
