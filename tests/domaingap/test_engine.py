"""Threads, forks, signals and the GPU."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import domaingap
from domaingap import _native, _pool, _threads
from tests import engine
from tests.domaingap.reference import normal_pair


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


def summary(x, y):
    result = domaingap.two_sample_test(x, y, permutations=50)
    return [result.mmd2, result.p_value, *result.witness_x, *result.witness_y]


def test_thread_count_changes_nothing(monkeypatch):
    x, y = normal_pair(1500, 1100, 40, shift=0.02)
    x[::50] *= 100
    results = []
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(summary(x, y))
    assert results[0] == results[1] == results[2]


@pytest.mark.skipif(sys.platform != "linux", reason="CPU affinity and quotas")
def test_thread_limits(monkeypatch, tmp_path):
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert _threads.thread_count() == 3
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
    monkeypatch.setattr(_threads, "_CPU_QUOTA", tmp_path / "cpu.max")
    for quota, wanted in (("max 100000", 6), ("150000 100000", 2)):
        (tmp_path / "cpu.max").write_text(quota)
        _threads._container_limit.cache_clear()
        assert _threads.thread_count() == wanted
    _threads._container_limit.cache_clear()


@pytest.mark.parametrize("module", ["domaingap", "domaingap.torch"])
def test_a_forked_child_gets_the_same_result(module):
    if module.endswith("torch"):
        pytest.importorskip("torch")
    convert = "__import__('torch').from_numpy" if module.endswith("torch") else "np.asarray"
    process = python(f"""
import os, signal, numpy as np, {module}
x, y = map({convert}, np.random.default_rng(0).random((2, 900, 60), np.float32))
before = float({module}.mmd2(x, y))
if os.fork() == 0:
    signal.alarm(60)
    print(float({module}.mmd2(x, y)) == before, flush=True)
    os._exit(0)
os.wait()
""")
    assert process.communicate()[0] == "True\n"


def test_other_threads_run_during_a_call_and_ctrl_c_stops_it():
    # Only a thread that holds the GIL can print, and the call would take a quarter of an hour.
    process = python("""
import os, signal, threading, numpy as np, domaingap
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit "ignore"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
x = np.random.default_rng(0).random((2_000_000, 2), np.float32)
domaingap.mmd2(x[:9], x[:9])
threading.Timer(1, print, ["alive"], {"flush": True}).start()
try:
    domaingap.mmd2(x, x)
except KeyboardInterrupt:
    print("stopped")
""")
    watchdog = threading.Timer(120, process.kill)
    watchdog.start()
    assert process.stdout.readline() == "alive\n"
    process.send_signal(signal.SIGINT)
    assert process.stdout.read() == "stopped\n"
    watchdog.cancel()
    process.wait()


def test_the_portable_path_is_always_there():
    assert _native.instruction_sets()[-1] == "portable"
    with pytest.raises(ValueError, match="no instruction set named"):
        _native.use_instruction_set("mmx")


def test_the_build_has_cuda_where_nvcc_is():
    engine.assert_has_cuda_where_nvcc_is(_native)


@pytest.mark.gpu
def test_the_gpu_gives_the_tables_of_the_cpu(monkeypatch):
    assert _pool._verified_gpu()
    x, y = normal_pair(1500, 1100, 131, shift=0.02)
    x[::50] *= 100
    on_cpu = summary(x, y)
    monkeypatch.setattr(_pool, "_GPU_WORK", 0)
    np.testing.assert_allclose(summary(x, y), on_cpu, atol=1e-7)
