import paddle
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def plain_defaults():
    yield
    paddle.set_default_dtype("float32")


@pytest.fixture(params=["tuned", "ops", "gpu branch"])
def path(request, monkeypatch):
    """Each way through the layers. A GPU's is taken on the CPU's operators."""
    monkeypatch.setenv("RNNBENCH_KERNELS", "tuned" if request.param == "tuned" else "ops")
    if request.param == "gpu branch":
        monkeypatch.setattr("rnnbench_kernels._ops.on_cpu", lambda x: False)
    return request.param
