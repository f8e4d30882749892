"""A rate limiter for KV, which has no atomic update and, on the free plan, 1,000 writes a day.

Each isolate counts exactly for itself. It shares its count when it first refuses a caller, and otherwise on one
request in `SAMPLE`, chosen by chance. A caller who is spread thinly over many short-lived isolates leaves a trail
of such marks, and is refused once there are more than a caller within the limit would plausibly leave.
"""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from pydantic_core import from_json, to_json

from mcplet.errors import StoreError
from mcplet.limits import Limit, RateLimiter, Tally

SAMPLE = 200  # so the free plan's 100,000 requests cost 500 writes
DOUBT = 0.005  # the chance of refusing a caller who uses the whole limit and no more
LAG = 60  # KV's copies may be this many seconds old, so reading sooner tells nothing new
MAX_MARKS = 64


class Namespace(Protocol):
    async def get(self, key: str) -> str: ...
    async def put(self, key: str, value: str, seconds: int) -> None: ...


@cache
def implausible(requests: int) -> int:
    """The number of marks that this many requests leave with a chance of at most `DOUBT`."""
    mean = requests / SAMPLE
    if mean > 500:
        return math.ceil(mean + 3 * math.sqrt(mean))
    marks, chance, tail = 0, math.exp(-mean), 1.0
    while tail > DOUBT:
        tail -= chance
        marks += 1
        chance *= mean / marks
    return max(marks, 2)


@dataclass
class Record:
    """One caller's window, as KV holds it and as an isolate last saw it."""

    shares: dict[str, list[int]] = field(default_factory=dict)  # isolate -> [requests, marks]
    was_over: bool = False  # in the window before
    read_at: float = -math.inf
    written_at: float = -math.inf

    def is_over(self, limit: Limit, isolate: str, own: int) -> bool:
        others = [share for name, share in self.shares.items() if name != isolate]
        if own + sum(requests for requests, _ in others) > limit.requests:
            return True
        enough = implausible(max(limit.requests - own, 0))
        return sum(marks for _, marks in others) >= (
            min(enough, 1 + limit.requests // SAMPLE) if self.was_over else enough
        )

    def merge(self, stored: str, limit: Limit, ends: int) -> None:
        try:
            its_end, was_over, shares = from_json(stored)
            shares = {str(name): [int(requests), int(marks)] for name, (requests, marks) in shares.items()}
        except (ValueError, TypeError, AttributeError):
            return
        if its_end == ends:
            self.was_over |= bool(was_over)
            self.shares |= {name: max(share, self.shares.get(name, share)) for name, share in shares.items()}
        elif its_end == ends - limit.seconds:
            self.was_over |= Record(shares, bool(was_over)).is_over(limit, "", 0)


class KvLimiter(RateLimiter):
    def __init__(
        self, namespace: Namespace, clock: Callable[[], float] = time.time, chance: random.Random | None = None
    ) -> None:
        super().__init__(clock)
        self.namespace = namespace
        self.chance = chance or random.Random()
        self.isolate = f"{self.chance.getrandbits(32):x}"

    async def consult(self, key: str, limit: Limit, tally: Tally) -> bool:
        if limit.seconds <= LAG:
            return True
        if not isinstance(tally.shared, Record):
            tally.shared = Record()
        record, name, now = tally.shared, _name(key, limit), self.clock()
        is_sampled = self.chance.random() * SAMPLE < 1
        if is_sampled or now - record.read_at >= LAG:
            record.read_at = now
            record.merge(await self.namespace.get(name), limit, tally.ends)
        if record.is_over(limit, self.isolate, tally.admitted):
            return False
        if is_sampled:
            await self._share(name, limit, tally, record, 1)
        return True

    async def exhausted(self, key: str, limit: Limit, tally: Tally) -> None:
        if isinstance(tally.shared, Record):
            await self._share(_name(key, limit), limit, tally, tally.shared, 0)

    async def _share(self, name: str, limit: Limit, tally: Tally, record: Record, new_marks: int) -> None:
        record.shares[self.isolate] = [tally.admitted, record.shares.get(self.isolate, [0, 0])[1] + new_marks]
        now = self.clock()
        if new_marks and now - record.written_at < 2:  # a key takes one write a second
            return
        record.written_at = now
        largest = dict(sorted(record.shares.items(), key=lambda item: item[1], reverse=True)[:MAX_MARKS])
        try:
            await self.namespace.put(name, to_json([tally.ends, record.was_over, largest]).decode(), 2 * limit.seconds)
        except StoreError as error:  # reads have their own quota, so they go on
            self.warn(error)


def _name(key: str, limit: Limit) -> str:
    return f"{key}:{limit.seconds}:{limit.target}"
