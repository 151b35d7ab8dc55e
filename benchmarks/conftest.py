"""Reads the run that `--benchmark-compare` names, so that this one is timed as that was."""

from __future__ import annotations

from typing import Any

import pytest

_SAVED = pytest.StashKey[dict[str, Any]]()


def pytest_benchmark_compare_machine_info(config: pytest.Config, compared_benchmark: Any) -> None:
    saved = compared_benchmark["benchmarks"]
    config.stash[_SAVED] = {own["param"]: own["extra_info"] for own in saved}


@pytest.fixture
def saved(pytestconfig: pytest.Config) -> dict[str, Any]:
    """Each benchmark's `extra_info`, by its id."""
    return pytestconfig.stash.get(_SAVED, {})
