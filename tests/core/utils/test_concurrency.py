import subprocess
import sys
import threading

from ids_core.utils import map_ordered, use_thread_count


def test_thread_count_applies_to_nested_maps():
    def count_threads():
        is_released = threading.Event()

        def get_thread():
            is_released.wait()
            return threading.current_thread()

        def iter_jobs():  # No job ends before all are submitted, so a larger pool would start another thread.
            yield from [get_thread] * 4
            is_released.set()

        return len(set(map_ordered(iter_jobs(), prefetch_count=4)))

    with use_thread_count(1):
        assert list(map_ordered([count_threads])) == [1]


def test_limit_threads_limits_numpy_without_importing_sklearn():
    script = """
import sys, threadpoolctl
from ids_core.utils import limit_threads
with limit_threads("blas", import_sklearn=False):
    assert all(library["num_threads"] == 1 for library in threadpoolctl.threadpool_info())
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
