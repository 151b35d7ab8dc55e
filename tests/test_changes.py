"""Which speed changes a history shows, and which of them count as confirmed."""

import pytest

from helpers import case
from rnnbench.output.pages.moves import moves
from rnnbench.records.comparison import Comparison
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import History, Place
from rnnbench.records.verdict import Judgement, Verdict
from rnnbench.results import archive
from rnnbench.results.changes import speed_changes
from rnnbench.results.store import Store

ID = case("bilstm/fixed/train").id
RIGHT = Outcome(id=ID, verdict=Verdict.PASS)


class Folder:
    def __init__(self, path, build):
        self.path, self.build = path, build

    def time(self, position, ratio, history=History.BUILDS, source="", kernels=None):
        place = Place(history=history, label=str(position), position=position, source=source)
        result = Measurement(
            id=ID,
            verdict=Verdict.PASS,
            kernels=kernels,
            reference="2.6.2",
            reference_ratio=ratio,
            reference_interval=(ratio / 1.1, ratio * 1.1),
        )
        Store(self.path, self.build.settings).add(place, result, self.build.record)
        return place

    def compare(self, base, new, verdict, ratio, kernels=None):
        found = Comparison(
            id=ID, base=RIGHT, new=RIGHT, verdict=Judgement(verdict), ratio=ratio, kernels=kernels
        )
        record = self.build.record
        Store(self.path, self.build.settings).add_comparison(base, new, found, [record, record])

    @property
    def series(self):
        (series,) = archive.read(self.path).series()
        return series

    @property
    def changes(self):
        return [(change.after.label, change.confirmed) for change in speed_changes(self.series)]

    @property
    def claims(self):
        every = moves(self.series, [ID])
        return {(m.earlier, m.later): [shift.ratio for shift in m.shifts] for m in every}


@pytest.fixture
def folder(tmp_path, stock):
    return Folder(tmp_path, stock)


def test_a_change_of_over_five_percent_is_confirmed_only_in_its_own_direction(folder):
    a, _, c, d = (folder.time(n, ratio) for n, ratio in enumerate([1, 1.04, 1.1, 1.2]))
    assert folder.changes == [("2", False), ("3", False)]
    folder.compare(a, c, "slower", 1.1)
    folder.compare(c, d, "faster", 0.9)
    assert folder.changes == [("2", False), ("3", False)]
    folder.compare(c, d, "slower", 1.1)
    assert folder.changes == [("2", False), ("3", True)]


@pytest.mark.parametrize(
    ("history", "changes"), [(History.SUITE, [("1", True)]), (History.BUILDS, [])]
)
def test_other_kernels_cut_a_line_except_across_our_own_commits(folder, history, changes):
    base, new = folder.time(0, 1, history, kernels="a"), folder.time(1, 2, history, kernels="b")
    folder.compare(base, new, "slower", 2, kernels="b")
    assert folder.changes == changes


def test_a_replaced_wheel_loses_its_confirmation(folder):
    folder.compare(folder.time(0, 1), folder.time(1, 2, source="old"), "slower", 2)
    assert folder.changes == [("1", True)]
    folder.time(1, 2, source="new")
    assert folder.changes == [("1", False)]


def test_a_slowdown_that_was_taken_back_confirms_no_later_noise(folder):
    a, b, c = (folder.time(n, ratio) for n, ratio in enumerate([1, 2, 1.07]))
    folder.compare(a, b, "slower", 2)
    folder.compare(b, c, "faster", 0.5)
    assert folder.claims == {("0", "1"): [2], ("1", "2"): [0.5], ("0", "2"): []}


def test_a_direct_comparison_corrects_every_move_that_crosses_it(folder):
    a, b, c = (folder.time(n, ratio) for n, ratio in enumerate([1, 2, 3]))
    folder.compare(a, b, "slower", 2.2)
    folder.compare(b, c, "inconclusive", 0.9)
    assert folder.claims == {("0", "1"): [2.2], ("1", "2"): [], ("0", "2"): [1.98]}
