"""Charts as SVG, drawn by Matplotlib."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from rnnbench.storage.archive import Column, work_of
from rnnbench.storage.validation import Json
from rnnbench.text import amount, duration, printable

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


class Quantity(NamedTuple):
    caption: str
    read: Callable[[Json], float | None]
    show: Callable[[float], str]
    interval: str = ""


def _peak(name: str) -> Callable[[Json], float | None]:
    return lambda result: result.get("memory", {}).get(name)


QUANTITIES = {
    "ratio": Quantity(
        "Time over the reference build's, in lockstep, with quartiles",
        lambda result: result.get("reference_ratio"),
        "{:.3g}×".format,
        "reference_quartiles",
    ),
    "time": Quantity("Raw time, with quartiles", lambda r: r.get("seconds"), duration, "quartiles"),
    "host": Quantity("Peak host memory", _peak("host_peak"), amount),
    "gpu": Quantity("Peak GPU memory", _peak("gpu_peak"), amount),
}


def _look(case_id: str) -> tuple[str, str]:
    return _LOOKS.get(case_id.split("/")[1], ("#777777", "p"))


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def side_by_side(results: Sequence[Json]) -> str:
    """Median times with their quartiles. A wrong result is hollow, and says so."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.6, 0.15 + 0.32 * len(results)))
        axes = figure.add_axes((0.14, 0.02, 0.85, 0.96))
        for row, result in enumerate(results):
            wrong, (colour, _) = result["verdict"] != "pass", _look(result["id"])
            low, high = result["quartiles"]
            style: Any = {"fill": False, "hatch": "////"} if wrong else {}
            axes.barh(row, result["seconds"], 0.62, color=colour, edgecolor=colour, **style)
            axes.plot([low, high], [row, row], color="black", linewidth=1)
            label = duration(result["seconds"]) + ", WRONG" * wrong
            axes.annotate(label, (high, row), (6, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(results)), [printable(r["id"].split("/")[1]) for r in results])
        axes.set_xlim(0, 1.5 * max(result["quartiles"][1] for result in results))
        axes.set_ylim(len(results) - 0.5, -0.5)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        return _svg(figure)


def _draw_line(axes: Any, case_id: str, results: Sequence[Json], quantity: Quantity) -> None:
    colour, shape = _look(case_id)
    values = [quantity.read(result) or math.nan for result in results]
    for at, (a, b) in enumerate(itertools.pairwise(results)):
        if work_of(a) == work_of(b):
            dashes = "-" if a.get("verdict") == b.get("verdict") == "pass" else ":"
            axes.plot([at, at + 1], values[at : at + 2], dashes, color=colour, linewidth=1.3)
    name = printable(case_id.split("/")[1])
    for verdict, style in (("pass", {"marker": shape, "label": name}), ("wrong", {"marker": "x"})):
        own = [
            v if r.get("verdict") == verdict else math.nan
            for r, v in zip(results, values, strict=True)
        ]
        size = 4.5 if verdict == "pass" else 7
        axes.plot(own, linestyle="", color=colour, markersize=size, markeredgewidth=1.5, **style)
    for at, result in enumerate(results):
        if bounds := result.get(quantity.interval):
            axes.plot([at, at], bounds[:2], color=colour, linewidth=1)


def across_builds(columns: Sequence[Column], ids: Sequence[str], quantity: Quantity) -> str | None:
    """None unless at least two builds have a figure."""
    rows = {i: [column.results.get(i, {}) for column in columns] for i in ids}
    rows = {i: results for i, results in rows.items() if any(map(quantity.read, results))}
    if sum(any(map(quantity.read, own)) for own in zip(*rows.values(), strict=True)) < 2:
        return None
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.9, 3.1))
        axes = figure.add_axes((0.13, 0.2, 0.66, 0.77), yscale="log")
        for at, (before, after) in enumerate(itertools.pairwise(columns)):
            if before.packaging != after.packaging:
                axes.axvline(at + 0.5, color="#b8bfca", linewidth=0.8, linestyle="--")
        for case_id, results in rows.items():
            _draw_line(axes, case_id, results, quantity)
        if any(r.get("verdict") == "wrong" for results in rows.values() for r in results):
            axes.plot([], "x", color="black", markeredgewidth=1.5, label="WRONG")
        ticks = range(len(columns))[:: math.ceil(len(columns) / _MOST_LABELS)]
        labels = [printable(columns[at].short_label) for at in ticks]
        axes.set_xticks(ticks, labels, rotation=50, ha="right", fontsize=8, rotation_mode="anchor")
        low, high = axes.get_ylim()
        steps = (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 4, 5, 7)
        axes.yaxis.set_major_locator(LogLocator(subs=steps))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: quantity.show(value)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylim(low / 1.35, high * 1.35)
        axes.grid(axis="y", color="#eceef2")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
        return _svg(figure)
