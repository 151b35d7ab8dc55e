"""Charts as SVG, drawn by Matplotlib, with the places of their points for the page to label."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from rnnbench.output.pages.regressions import leak
from rnnbench.output.rows import shown
from rnnbench.records.case_id import CaseId
from rnnbench.records.measurement import Measurement
from rnnbench.records.metrics import Metric, Unit
from rnnbench.records.verdict import Verdict
from rnnbench.results.columns import Column, Step
from rnnbench.support.text import duration, printable

# Okabe and Ito's palette, which survives the common kinds of colour blindness, and a shape each.
_LOOKS = {
    "fluid": ("#E69F00", "s"),
    "static": ("#56B4E9", "D"),
    "eager": ("#0072B2", "o"),
    "to_static": ("#CC79A7", "v"),
    "fixed": ("#009E73", "^"),
    "unrolled": ("#D55E00", "<"),
}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rnnbench",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_LABELS = 24


class Point(NamedTuple):
    left: float  # in percent of the picture
    top: float
    build: str
    implementation: str
    value: str
    band: str
    wrong: bool
    confirmed: bool
    leak: float | None


class Chart(NamedTuple):
    svg: str
    points: Sequence[Point] = ()


def _look(case_id: CaseId) -> tuple[str, str]:
    return _LOOKS.get(case_id.implementation, ("#777777", "p"))


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def side_by_side(results: Sequence[Measurement]) -> Chart:
    """Mean times with their quartiles. A wrong result is hollow, and has a cross."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.6, 0.15 + 0.32 * len(results)))
        axes, widest = figure.add_axes((0.14, 0.02, 0.85, 0.96)), 0.0
        for row, result in enumerate(results):
            assert result.seconds and result.quartiles
            wrong, (colour, _), (low, high) = (
                result.verdict.faulty,
                _look(result.id),
                result.quartiles,
            )
            style: Any = {"fill": False, "hatch": "////"} if wrong else {}
            axes.barh(row, result.seconds, 0.62, color=colour, edgecolor=colour, **style)
            axes.plot([low, high], [row, row], color="black", linewidth=1)
            label = duration(result.seconds) + " ✗" * wrong
            axes.annotate(label, (high, row), (6, 0), textcoords="offset points", va="center")
            widest = max(widest, high)
        axes.set_yticks(range(len(results)), [printable(r.id.implementation) for r in results])
        axes.set_xlim(0, 1.5 * widest)
        axes.set_ylim(len(results) - 0.5, -0.5)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        return Chart(_svg(figure))


# Values are drawn in these units, so that the ticks fall on round numbers of them.
_SCALES = {Unit.SECONDS: (1e-3, " ms"), Unit.RATIO: (1, "×"), Unit.BYTES: (2**20, " MiB")}


def _height(result: Measurement | None, metric: Metric) -> float:
    return ((result and metric.read(result)) or math.nan) / _SCALES[metric.unit][0]


def _draw_line(
    axes: Any, case_id: CaseId, results: Sequence[Measurement | None], metric: Metric
) -> None:
    colour, shape = _look(case_id)
    heights, scale = [_height(r, metric) for r in results], _SCALES[metric.unit][0]
    bands = [(r and metric.band(r)) or (math.nan, math.nan) for r in results]
    low, high = ([band[side] / scale for band in bands] for side in (0, 1))
    axes.vlines(range(len(results)), low, high, color=colour, linewidth=5, alpha=0.25)
    for at, (a, b) in enumerate(itertools.pairwise(results)):
        if a and b and a.definition == b.definition:
            dashes, both = "-" if a.verdict is b.verdict is Verdict.PASS else ":", slice(at, at + 2)
            axes.plot([at, at + 1], heights[both], dashes, color=colour, linewidth=1.3)
            axes.fill_between([at, at + 1], low[both], high[both], color=colour, alpha=0.18, lw=0)
    styles = {
        Verdict.PASS: {"marker": shape, "ms": 4.5, "label": printable(case_id.implementation)},
        Verdict.WRONG: {"marker": "x", "ms": 7},
    }
    for verdict, style in styles.items():
        own = [_height(r if r and r.verdict is verdict else None, metric) for r in results]
        axes.plot(own, linestyle="", color=colour, markeredgewidth=1.5, **style)


def _label_axes(axes: Any, columns: Sequence[Column[Measurement]], metric: Metric) -> None:
    ticks = range(len(columns))[:: math.ceil(len(columns) / _MOST_LABELS)]
    labels = [printable(columns[at].short_label) for at in ticks]
    axes.set_xticks(ticks, labels, rotation=50, ha="right", fontsize=8, rotation_mode="anchor")
    low, high = axes.dataLim.intervaly
    if high > 10 * low:
        axes.set(yscale="log", ylim=(low / 1.5, high * 1.5))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:  # from zero, so that noise looks as small as it is
        axes.set_ylim(0, high * 1.12)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda v, _: f"{v:g}{_SCALES[metric.unit][1]}"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y", color="#eceef2")


def across_builds(
    columns: Sequence[Column[Measurement]],
    ids: Sequence[CaseId],
    metric: Metric,
    confirmed: Collection[Step],
) -> Chart | None:
    """None unless at least two builds have a figure."""
    figures = [
        (at, result, value)
        for at, column in enumerate(columns)
        for i in ids
        if (result := column.results.get(i)) and (value := metric.read(result))
    ]
    if len({at for at, _, _ in figures}) < 2:
        return None
    arrivals = {(step.new, step.id) for step in confirmed if metric.unit is not Unit.BYTES}
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.9, 3.1))
        axes = figure.add_axes((0.13, 0.2, 0.64, 0.77))
        for at, (before, after) in enumerate(itertools.pairwise(columns)):
            if before.packaging != after.packaging:
                axes.axvline(at + 0.5, color="#b8bfca", linewidth=0.8, linestyle="--")
        for case_id in sorted({result.id for _, result, _ in figures}):
            _draw_line(axes, case_id, [c.results.get(case_id) for c in columns], metric)
        rings = [
            (at, _height(r, metric))
            for at, r, _ in figures
            if (columns[at].label, r.id) in arrivals
        ]
        leaking = [(at, _height(r, metric)) for at, r, _ in figures if leak(r)]
        for places, style in ((rings, "ko"), (leaking * (metric.unit is Unit.BYTES), "r^")):
            if places:
                axes.plot(*zip(*places, strict=True), style, ms=12, fillstyle="none")
        _label_axes(axes, columns, metric)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
        svg, to_picture = _svg(figure), axes.transData + figure.transFigure.inverted()
    points = []
    for at, result, value in figures:
        left, bottom = 100 * to_picture.transform((at, _height(result, metric)))
        label, name = columns[at].label, result.id.implementation
        band = " – ".join(shown(bound, metric.unit) for bound in metric.band(result) or ())
        marks = result.verdict.faulty, (label, result.id) in arrivals, leak(result)
        points.append(
            Point(left, 100 - bottom, label, name, shown(value, metric.unit), band, *marks)
        )
    return Chart(svg, points)
