from rnnbench_workloads.declare import Fault
from rnnbench_workloads.faults.by_options import by_options

FAULT = Fault(
    name="sparse_momentum",
    guards="Momentum updates the rows of a sparse table that were looked up.",
    symptom="Some of those rows do not move, and nothing is said.",
    remedy="Use sparse=False, or rnnbench_kernels.nn.SparseEmbedding, which gives Momentum a "
    "dense gradient.",
    control="a dense table",
    **by_options("tables", {"optimizer": "Momentum", "sparse": True}, control={"sparse": False}),
)
