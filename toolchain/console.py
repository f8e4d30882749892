"""What the commands print. Text from users and servers is never read as markup or as terminal codes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.progress import track as _track

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_LONG_STEP = 2000


def harmless(text: str) -> str:
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def say(text: str) -> None:
    out.print(harmless(text))


def note(text: str) -> None:
    err.print(harmless(text))


def track(items: Sequence[Any], step: str) -> Iterable[Any]:
    """A bar in a terminal. In a log, a line for each quarter of a long step."""
    if err.is_terminal:
        yield from _track(items, step, console=err, transient=True)
        return
    for number, item in enumerate(items):
        if len(items) >= _LONG_STEP and number % -(-len(items) // 4) == 0:
            note(f"{step}: {number:,} of {len(items):,}")
        yield item
