"""A user's program, written against release 6a7df48's commands and JSON. Only an upgrade step of
CHANGELOG.md may change it.

It exits 0 if all that it relies on holds. Run it in an empty folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

PLUGIN = ("--plugin", str(Path(__file__).with_name("plugin.py")))
HERE, FORWARD = sys.executable, ("-k", "square/eager/forward")

HEADING = "schema command rnnbench date machine settings builds build results"
BUILD = "target version commit flavour cuda cudnn tf32 python packages flags gpu peers"
CHECK = "target id verdict known newly_fixed detail path rerun signature"
RUN = (
    f"{CHECK} version seconds quartiles samples settled build_seconds first_step_seconds reference "
    "reference_ratio reference_note memory"
)
MEMORY = (
    "host_before host_peak host_growth_per_step host_note gpu_peak gpu_allocator_peak "
    "gpu_growth_per_step gpu_note steps"
)
COMPARE = (
    "id verdict ratio interval detail comparable wrong pairs base_seconds new_seconds memory "
    "profile base new"
)
RANK = (
    f"{CHECK} group seconds ratio interval items_per_second unit gflops floor_seconds floor_ratio "
    "rounds"
)


def has(found, names):
    assert set(names.split()) <= set(found), set(names.split()) - set(found)
    return found


def rnnbench(command, *arguments, status=(0,)):
    line = [HERE, "-m", "rnnbench", command, *arguments, "--json", "out.json"]
    done = subprocess.run(line, env={**os.environ, "RNNBENCH_MACHINE": "mine"})
    assert done.returncode in status, (line, done.returncode)
    report = has(json.loads(Path("out.json").read_text()), HEADING)
    assert (report["schema"], report["command"]) == (1, command)
    assert report["date"].endswith("+00:00")
    assert has(report["machine"], "machine os arch cpu num_cpu ram")["machine"] == "mine"
    has(report["settings"], "size dims device threads seed")
    return report


report = rnnbench("check", HERE, *PLUGIN, "-k", "square", "-k", "faults/off_by_one", status=(1,))
assert has(report["build"], BUILD)["target"] == HERE
assert report["unavailable"] == {}
assert {has(r, CHECK)["id"]: r["verdict"] for r in report["results"]} == {
    "square/eager/forward": "pass",
    "square/eager/train": "pass",
    "square/torch/forward": "pass",
    "square/absent/forward": "unsupported",
    "square/absent/train": "unsupported",
    "faults/off_by_one/eager": "wrong",
}
os.rename("out.json", "baseline.json")
rnnbench("check", *PLUGIN, "-k", "faults/off_by_one", "--baseline", "baseline.json")

timed, fault = rnnbench(
    "run", "--quick", *PLUGIN, *FORWARD, "-k", "faults/off_by_one", "--dim", "n=9", status=(1,)
)["results"]
assert has(timed, RUN)["seconds"] > 0 and isinstance(timed["samples"], int)
assert has(timed["memory"], MEMORY)["host_peak"] > 0
assert "seconds" not in fault
assert Path("results/site/index.html").exists()

report = rnnbench("compare", HERE, HERE, *PLUGIN, *FORWARD, "--budget", "1", status=(0, 1, 3))
(compared,) = has(report, "threshold differences fault_cases")["results"]
has(has(compared, COMPARE)["new"], CHECK)
has(has(compared["memory"], "base new host_peak_ratio gpu_peak_ratio")["new"], MEMORY)

(ranked,) = rnnbench("rank", *PLUGIN, *FORWARD, "--budget", "1")["results"]
assert (has(ranked, RANK)["ratio"], ranked["unit"]) == (1, "elements")

(found,) = rnnbench("bisect", "2.6.2", "2.6.1", *PLUGIN, "-k", "faults/off_by_one")["results"]
has(found, "id last_good first_bad change exact suspects skipped detail status")
assert found["change"] == "none"

(recorded,) = rnnbench("history", "2.6.2", "--reference", "none", *PLUGIN, *FORWARD)["results"]
has(recorded, f"{RUN} date timeout")

for finding in rnnbench("fuzz", "--cases", "30", status=(0, 1))["results"]:
    has(finding, "id family options triggers verdict detail repro")
assert all(has(entry, "id kind about") for entry in rnnbench("list", "benchmarks")["results"])
