"""A comparison as a comment for a pull request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rnnbench.compare import Comparison
from rnnbench.storage.files import write_text
from rnnbench.text import duration, printable


def code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    plain = " ".join(printable(text).split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", plain)), default=0))
    return f"{fence} {plain} {fence}" if plain else ""


def write_comparisons(path: Path, labels: Sequence[str], results: Sequence[Comparison]) -> None:
    shown = [result for result in results if result.comparable]
    counts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(r.verdict for r in shown).items())
    lines = [
        f"### rnnbench: {code(labels[0])} to {code(labels[1])}",
        "",
        counts or "Nothing could be compared.",
        "",
        "| benchmark | verdict | base | new | time ratio | peak memory | note |",
        "|---|---|--:|--:|---|---|---|",
    ]
    for r in shown:
        verdict = f"**{r.verdict}**" if r.fails(strict=False) else r.verdict
        times = [duration(t) if t else "" for t in (r.base_seconds, r.new_seconds)]
        cells = [code(r.id), verdict, *times, r.change, r.memory_change, code(r.detail[:300])]
        lines.append("| " + " | ".join(cells) + " |")
    if left_out := [result for result in results if not result.comparable]:
        lines += [
            "",
            "Not compared:",
            "",
            *(f"- {code(r.id)}: {code(r.detail[:200])}" for r in left_out),
        ]
    write_text(path, "\n".join(lines) + "\n")
