"""Charts as SVG, drawn by Matplotlib."""

from __future__ import annotations

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from rnnbench.pages.archive import Column, Json
from rnnbench.text import amount, duration, printable

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
_COLOURS = {
    "fluid": "#E69F00",
    "static": "#56B4E9",
    "eager": "#0072B2",
    "to_static": "#CC79A7",
    "fixed": "#009E73",
    "unrolled": "#D55E00",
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


def _colour(case_id: str) -> str:
    return _COLOURS.get(case_id.split("/")[1], "#777777")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def side_by_side(results: Sequence[Json]) -> str:
    """Median times with their quartiles. A wrong result is hollow, and says so."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 0.15 + 0.3 * len(results)))
        axes = figure.add_axes((0.15, 0.02, 0.84, 0.96))
        for row, result in enumerate(results):
            wrong, colour, (low, high) = (
                result["verdict"] != "pass",
                _colour(result["id"]),
                result["quartiles"],
            )
            style: Any = {"fill": False, "hatch": "////"} if wrong else {}
            axes.barh(row, result["seconds"], 0.62, color=colour, edgecolor=colour, **style)
            axes.plot([low, high], [row, row], color="black", linewidth=1)
            axes.text(
                high, row, "  " + duration(result["seconds"]) + "  WRONG" * wrong, va="center"
            )
        axes.set_yticks(range(len(results)), [printable(r["id"].split("/")[1]) for r in results])
        axes.set_xlim(0, 1.5 * max(result["quartiles"][1] for result in results))
        axes.set_ylim(len(results) - 0.5, -0.5)
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        return _svg(figure)


def across_builds(columns: Sequence[Column], ids: Sequence[str], quantity: str) -> str | None:
    """`quantity` is `seconds`, `host_peak` or `gpu_peak`. None if it was never measured."""

    def read(result: Mapping[str, Any]) -> float:
        return (result if quantity == "seconds" else result.get("memory", {})).get(
            quantity
        ) or math.nan

    rows = {i: [column.results.get(i, {}) for column in columns] for i in ids}
    rows = {
        i: results for i, results in rows.items() if not all(math.isnan(read(r)) for r in results)
    }
    if not rows:
        return None
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(5.6, 3.2))
        axes = figure.add_axes((0.14, 0.2, 0.64, 0.77), yscale="log")
        for case_id, results in rows.items():
            colour, name = _colour(case_id), printable(case_id.split("/")[1])
            # One line for each definition of the workload: the others did different work.
            for version in dict.fromkeys(r["version"] for r in results if "version" in r):
                right = [
                    read(r)
                    if r.get("verdict") == "pass" and r.get("version") == version
                    else math.nan
                    for r in results
                ]
                axes.plot(right, "o-", color=colour, markersize=4, label=name)
                name = ""
            for at, result in enumerate(results):
                if result.get("verdict") == "wrong":
                    axes.plot(at, read(result), "x", color=colour, markersize=7)
                if quantity == "seconds" and result.get("quartiles"):
                    axes.plot([at, at], result["quartiles"], color=colour, linewidth=1)
        axes.plot([], "x", color="black", label="WRONG")
        labels = [printable(column.label)[:14] for column in columns]
        axes.set_xticks(range(len(columns)), labels, rotation=50, ha="right", fontsize=8)
        show = duration if quantity == "seconds" else amount
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
        axes.yaxis.set_minor_formatter(NullFormatter())
        low, high = axes.get_ylim()
        axes.set_ylim(low / 1.6, high * 1.6)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
        return _svg(figure)
