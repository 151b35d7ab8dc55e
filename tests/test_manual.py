"""What can be checked without running the commands. `nox -s manual` runs them."""

import re
import shlex

import pytest

from rnnbench.cli.app import app
from studies import manual

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)


def test_every_command_has_the_options_that_the_manual_gives_it():
    commands, count = app.commands, 0
    for page in manual.PAGES:
        for line in re.findall(r"^(?:\$ |\./dev )?rnnbench ([a-z]+ .*)", blocks(page), re.M):
            name, *words = shlex.split(line, comments=True)
            ours = words[: words.index("train.py")] if "train.py" in words else words
            known = {option for parameter in commands[name].params for option in parameter.opts}
            assert {word for word in ours if word.startswith("-")} <= known, line
            count += 1
    assert count > 30


def blocks(page):
    return "".join(re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.S))


@each_page
def test_every_link_leads_somewhere(page):
    for file, part in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if part:
            headings = re.findall("^#+ (.*)", target.read_text(), re.M)
            assert part in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_output_that_has_changed_is_noticed():
    printed = "a  pass 591 µs\nnoise\nb wrong 2 ms\n"
    assert manual.first_missing("a pass 1.2 ms\n...\nb wrong 3 ms", printed) is None
    assert manual.first_missing("a pass 1 ms\nb pass 3 ms", printed) == "b pass 3 ms"
    assert manual.first_missing("b wrong 3 ms\na pass 1 ms", printed) == "a pass 1 ms"
