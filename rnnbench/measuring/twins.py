"""Times a benchmark beside its twin: the same implementation, on a build that stays as it is.

Other jobs on the host slow unlike steps unequally. That moves the fixed LSTM's ratio to eager
mode by a tenth from one minute to the next, which no gate can bear. Its ratio to a twin holds.
"""

from __future__ import annotations

import math

from msgspec.structs import replace

from rnnbench.records.measurement import Measurement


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


def again(result: Measurement, twin: Measurement) -> Measurement:
    """`result` is of the twin itself. Its ratio stands, since the others on record rest on it."""
    if not result.seconds:
        return replace(result, reference=twin.reference)
    return result.with_ratio_of(twin)
