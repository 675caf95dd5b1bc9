"""Finds the examples in a page of the manual."""

import re


def blocks_of(text, languages="console|python|sql"):
    """The language and the code of each fenced block."""
    blocks = re.findall(rf"```({languages})\n(.*?)```", text, re.DOTALL)
    assert blocks
    return blocks


def commands_of(code):
    """The arguments of each `$ binsim` line, and the output that is shown under it."""
    return re.findall(r"^\$ binsim (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE)
