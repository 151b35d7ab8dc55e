"""Changes to a real Paddle that could pass for something on record."""

import ctypes
import functools

import sabotage

from studies import patching


@functools.cache
def after_import(version, *names):
    """Each name is a function here or in sabotage.py."""

    def rename(paddle):
        if version:
            paddle.__version__ = paddle.version.full_version = version
            paddle.version.commit = "c0ffee"

    patching.after_import(rename, *(globals().get(n) or getattr(sabotage, n) for n in names))


def _when_a_graph_is_fed_nan(paddle, replace):
    import numpy as np

    def run(original, executor, program=None, feed=None, *args, **kwargs):
        feed = {
            k: replace(v) if np.isnan(np.array(v)).any() else v for k, v in (feed or {}).items()
        }
        return original(executor, program, feed, *args, **kwargs)

    patching.wrap(paddle.static.Executor, "run", run)


def segfault_for_nan(paddle):
    _when_a_graph_is_fed_nan(paddle, lambda value: ctypes.string_at(0))


def wrong_values_for_nan(paddle):
    import numpy as np

    _when_a_graph_is_fed_nan(paddle, lambda value: np.nan_to_num(np.array(value)) + 1)
