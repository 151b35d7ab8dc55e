import os
import time
from functools import partial

import numpy as np
import paddle
import pytest

from rnnbench_kernels import nn
from rnnbench_kernels._tuned import threads


@pytest.mark.parametrize("count", [1, 2, 5])
def test_each_task_runs_once_and_after_the_stage_before(count):
    finished = []

    def task(stage, nap):
        time.sleep(nap)
        finished.append(stage)

    stages = [[partial(task, stage, nap) for nap in (0.002, 0.02, 0)] for stage in range(3)]
    threads.in_stages([stages[0], [], *stages[1:]], count)
    assert finished == [0, 0, 0, 1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_on_any_thread_reaches_the_caller_and_stops_later_stages(failing):
    first, later = [partial(time.sleep, 0.05)] * 2, []
    first[failing] = lambda: time.sleep(0.02) or 1 / 0
    with pytest.raises(ZeroDivisionError):
        threads.in_stages([first, [partial(later.append, 1)] * 2], 2)
    time.sleep(0.06)
    assert later == []


def test_helpers_get_all_the_callers_cores_but_one_and_the_caller_keeps_them(monkeypatch):
    monkeypatch.setattr(threads, "_CORES", 1)  # one helper, since a new one is placed a call later
    pool, allowed = threads._Pool(), os.sched_getaffinity(0)
    try:
        for cores in (allowed, allowed, {min(allowed)}, allowed):
            os.sched_setaffinity(0, cores)
            helper = pool.submit(os.sched_getaffinity, 0).result()
            assert os.sched_getaffinity(0) == cores >= helper
    finally:
        os.sched_setaffinity(0, allowed)
    assert len(helper) == max(1, len(allowed) - 1)


@pytest.mark.parametrize(("count", "batch", "columns"), [(2, 2501, 4), (8, 8003, 2), (1, 3, 1500)])
def test_a_large_fused_step_is_the_plain_one(count, batch, columns, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(count))
    monkeypatch.setattr(threads, "_CORES", 8)
    rng, found = np.random.RandomState(0), []
    ids = rng.randint(0, 3000, batch), rng.randint(0, 3000, (batch, columns))
    for path in ("tuned", "ops"):
        monkeypatch.setenv("RNNBENCH_KERNELS", path)
        paddle.seed(0)
        paddle.set_default_dtype("float64")
        tables = [nn.SparseEmbedding(3000, 21) for _ in range(2)]
        adam = nn.SparseAdam(tables, 0.01)
        for _ in range(2):
            results = nn.bpr_step(*tables, *ids, adam)
        moments = [adam.state_dict()[f"{n}.moment1"] for n in range(2)]
        found.append([*results, *moments, *(table.weight for table in tables)])
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-6, atol=1e-10)
