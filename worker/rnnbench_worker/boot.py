"""Starts a worker. Run as a file, by the target's interpreter.

Our packages are loaded by location: putting their parent folder on the path would also hand the
target the harness's NumPy, and perhaps its Paddle.
"""

import importlib.util
import json
import sys


def main() -> None:
    del sys.path[0]
    config = json.loads(sys.argv.pop())
    for name, location in config["packages"].items():
        spec = importlib.util.spec_from_file_location(name, location)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    importlib.import_module("rnnbench_worker.server").main(config)


if __name__ == "__main__":
    main()
