"""Times a benchmark beside its twin: the same implementation, on a build that stays as it is.

Other jobs on the host slow unlike steps unequally. That moves the fixed LSTM's ratio to eager
mode by a tenth from one minute to the next, which no gate can bear. Its ratio to a twin holds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec.structs import replace

from rnnbench.records.measurement import Measurement, Placed

_ALIKE = 1.2  # kernels whose times are further apart may well do other work


def anchor(recorded: Sequence[Placed]) -> Placed:
    """Of a benchmark's times on record, the one whose commit is the twin of the next.

    It is the earliest that is like the latest, so that errors do not add up commit by commit.
    """
    latest = max(recorded, key=lambda own: own[1].date or "")[1].reference_ratio or 1
    alike = (
        own for own in recorded if 1 / _ALIKE < (own[1].reference_ratio or 1) / latest < _ALIKE
    )
    return min(alike, key=lambda own: own[0].order)


def through(result: Measurement, twin: Measurement) -> Measurement:
    """`result` was timed beside `twin`'s build. Return it against `twin`'s own yardstick."""
    if not (result.reference_ratio and twin.reference_ratio):
        return replace(result, reference=twin.reference)
    factor, interval = twin.reference_ratio, None
    ratio = result.reference_ratio * factor
    if result.reference_interval and twin.reference_interval:
        both = result.reference_interval, twin.reference_interval
        radius = math.hypot(*(math.log(high / low) / 2 for low, high in both))
        interval = ratio * math.exp(-radius), ratio * math.exp(radius)
    return replace(
        result,
        reference=twin.reference,
        reference_ratio=ratio,
        reference_interval=interval,
        reference_ratios=tuple(own * factor for own in result.reference_ratios),
        reference_step_seconds=(),  # the yardstick did not run
    )
