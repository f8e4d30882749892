"""The typed tool that every server has."""

from dataclasses import dataclass


@dataclass
class Order:
    number: int
    status: str
    items: list[str]


async def order(number: int, verbose: bool = False) -> Order:
    """Status and items of one order."""
    return Order(number, "shipped", ["lamp", "bulb"][: 1 + verbose])
