"""A tool with a page, for hosts that have MCP Apps. Run `mcplet serve` in this folder."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mcplet import Server

server = Server("dice")
PAGE = Path(__file__).with_name("dice.html").read_text(encoding="utf-8")


@server.resource("ui://dice/table")
def table() -> str:
    """Shows the dice, with a button to roll again."""
    return PAGE


@dataclass
class Roll:
    dice: list[int]
    total: int


@server.tool(ui="ui://dice/table")
def roll(count: Annotated[int, Field(ge=1, le=12)] = 2) -> Roll:
    """Roll some six-sided dice."""
    dice = [random.randint(1, 6) for _ in range(count)]
    return Roll(dice, sum(dice))
