"""From what the user typed to an interpreter that holds that build."""

from rnnbench.targets.install import Target, install_peers
from rnnbench.targets.resolve import resolve

__all__ = ["Target", "install_peers", "resolve"]
