"""Where a build stands in a history."""

from __future__ import annotations

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from rnnbench.records.base import Count, Record, Word
from rnnbench.records.build import with_flags
from rnnbench.records.settings import Flags


class History(Word):
    """Each also names a folder of asv results."""

    RELEASES = "paddle"
    BUILDS = "builds"
    SUITE = "suite"  # our own commits


class Place(Record, frozen=True, kw_only=True):
    history: History
    label: str
    version: str = ""
    position: Count = 0  # among builds of one version
    title: str = ""  # a commit's subject
    source: str = ""  # changes if the build behind the label does
    flags: Flags = {}

    @classmethod
    def of_release(cls, name: str) -> Place:
        return cls(history=History.RELEASES, label=name, version=name)

    def under(self, flags: Flags) -> Place:
        """A release under flags is another build, and must not be taken for the release."""
        if not flags:
            return self
        history = History.BUILDS if self.history is History.RELEASES else self.history
        return replace(self, history=history, label=with_flags(self.label, flags), flags=flags)

    @property
    def key(self) -> tuple[History, str, str]:
        return self.history, self.label, self.version

    @property
    def order(self) -> tuple[Version, int, str]:
        """What follows a version's `+` is a hash, which says nothing of the order."""
        try:
            return Version(Version(self.version).public), self.position, self.label
        except InvalidVersion:
            return Version("9999"), self.position, self.label
