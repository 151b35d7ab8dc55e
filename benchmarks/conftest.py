"""Reads the yardstick's times from the run that `--benchmark-compare` names."""

from __future__ import annotations

from typing import Any

import pytest

_PACES = pytest.StashKey[dict[str, float]]()


def pytest_benchmark_compare_machine_info(config: pytest.Config, compared_benchmark: Any) -> None:
    saved = (own["extra_info"] for own in compared_benchmark["benchmarks"])
    config.stash[_PACES] = {own["id"]: own["pace"] for own in saved if own.get("pace")}


@pytest.fixture
def paces(pytestconfig: pytest.Config) -> dict[str, float]:
    return pytestconfig.stash.get(_PACES, {})
