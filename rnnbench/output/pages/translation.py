"""The pages' texts in Chinese, from a gettext catalogue."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po

FILE = Path(__file__).with_name("zh.po")
Translate = Callable[[str], str]


def catalogue() -> Catalog:
    with FILE.open("rb") as file:
        return read_po(file)


@functools.cache
def chinese() -> dict[str, str]:
    return {str(own.id): str(own.string) for own in catalogue() if own.id and own.string}


def in_chinese(text: str) -> str:
    """What a build or a plug-in says stays as it is."""
    return chinese().get(text, text)
