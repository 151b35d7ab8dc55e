"""A build is its source and its flags, and nothing else of the shell's."""

import shlex
import site
import sys
import venv

import pytest

from helpers import PLUGIN
from rnnbench.results import archive

STATIC = ("-k", "sparse_bpr/static/train", "--size", "tiny")


def test_a_flag_on_one_side_is_the_change(cli):
    here = sys.executable
    done = cli("compare", here, here, "--new-flag", "use_mkldnn=1", *STATIC, status=1)
    (result,) = done.report["results"]
    assert (result["verdict"], result["base"]["flags"]) == ("incorrect", {})
    assert "--flag use_mkldnn=1" in result["new"]["rerun"]
    assert result["new"]["rerun"] in done.stdout
    again = cli(*shlex.split(result["new"]["rerun"])[1:], status=1)
    assert again.report["results"] == [result["new"]]


def test_an_inherited_flag_works_and_is_shown(cli):
    done = cli("check", *STATIC, status=1, env={"FLAGS_use_mkldnn": "1"})
    assert "inherits FLAGS_use_mkldnn=1" in done.stderr
    assert "[use_mkldnn=1]" in done.stdout
    assert "--flag use_mkldnn=1" in done.report["results"][0]["rerun"]
    cli("check", *STATIC, "--flag", "FLAGS_use_mkldnn=0", env={"FLAGS_use_mkldnn": "1"})


@pytest.mark.slow
def test_a_release_under_a_flag_is_stored_apart(cli, tmp_path):
    nap = ("--plugin", PLUGIN, "-k", "nap/eager/forward", "--size", "tiny")
    cli("history", "2.6.2", "--verdicts", *nap)
    cli(
        "history",
        "2.6.2",
        "--verdicts",
        *nap,
        env={"FLAGS_use_mkldnn": "1", "TOY": "wrong"},
        status=1,
    )
    done = cli("run", "2.6.2", "--quick", *nap, "--flag", "check_nan_inf=1", "--reference", "2.6.2")
    assert done.report["results"][0]["reference"] == "2.6.2"
    columns = archive.read(tmp_path / "results").columns()
    assert {
        c.label: (c.place.history, c.verdict(nap[3])) for c in columns if "2.6.2" in c.label
    } == {
        "2.6.2": ("paddle", "pass"),
        "2.6.2 [use_mkldnn=1]": ("builds", "wrong"),
        "2.6.2 [check_nan_inf=1]": ("builds", "pass"),
    }


@pytest.mark.parametrize(("flag", "words"), [("use_mkldnn", "NAME=VALUE"), ("mkldn=1", "no flag")])
def test_a_mistyped_flag_is_refused(cli, flag, words):
    assert words in cli("check", "2.6.2", *STATIC, "--flag", flag, status=2).stderr


def test_the_paddle_that_an_interpreter_would_import_is_checked_or_refused(cli, tmp_path):
    venv.create(tmp_path / "empty")
    env = {"PYTHONPATH": site.getsitepackages()[0]}
    assert cli("check", "empty", *STATIC, env=env).report["build"]["version"] == "3.3.1"
    (tmp_path / "build/paddle").mkdir(parents=True)
    (tmp_path / "build/paddle/__init__.py").write_text("raise ImportError('half built')")
    env = {"PYTHONPATH": f"build:{site.getsitepackages()[0]}"}
    assert "half built" in cli("check", "empty", *STATIC, status=3, env=env).stderr
    assert "from PYTHONPATH" in cli("check", sys.executable, *STATIC, status=2, env=env).stderr
    assert cli("check", "2.6.2", *STATIC, env=env).report["build"]["version"] == "2.6.2"


def test_the_rest_of_the_python_path_still_reaches_a_plug_in(cli, tmp_path):
    (tmp_path / "own/paddle").mkdir(parents=True)  # as at the top of a checkout: no package
    (tmp_path / "own/neighbour.py").touch()
    (tmp_path / "plugin.py").write_text(f"import neighbour\nexec(open({PLUGIN!r}).read())")
    env = {"PYTHONPATH": "own"}
    done = cli("check", sys.executable, "--plugin", "plugin.py", "-k", "faults/toy", env=env)
    assert done.report["build"]["version"] == "3.3.1"
