"""The asv suite (`suite`) and the pytest-benchmark module (`test_workloads`)."""

import sys
from pathlib import Path

# The harness and the workloads come from this working tree, as the benchmarks do, and only
# `rnnbench_kernels` from the commit that asv installed. Otherwise a commit could change the work
# while asv, which reads versions once, went on drawing one line through both.
_ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(_ROOT), str(_ROOT / "worker"), str(_ROOT / "workloads")]
