"""What a month costs on each platform."""

import math
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mcplet.adapters.cloudflare.kv import SAMPLE

PRICES: dict[str, Any] = tomllib.loads(Path(__file__).with_name("prices.toml").read_text(encoding="utf-8"))
MEMORY_SIZES = (128, 256, 512, 1024, 1769, 3008, 10240)
MEMORY_HEADROOM = 1.5
SLOWEST_COLD_START_MS = 2000

_FREE, _PAID, _LAMBDA, _ASSUMED = (PRICES[name] for name in ("workers_free", "workers_paid", "lambda", "assumed"))

Bill = dict[str, float]  # dollars by item
Plan = Callable[[float], Bill | None]  # from requests a day; None where the plan cannot serve them


def _charge(rate: Mapping[str, float], amount: float) -> float:
    return max(amount - rate["free"], 0) * rate["price"] / rate["per"]


@dataclass
class WorkerUse:
    cpu_ms: float
    fits: bool = True
    has_limiter: bool = False

    def free(self, daily: float) -> Bill | None:
        """Past their free quotas, KV and logs stop and cost nothing."""
        return {"plan": 0.0} if self.fits and daily <= _FREE["requests_a_day"] else None

    def paid(self, daily: float, has_logs: bool = True) -> Bill:
        requests = daily * _ASSUMED["days"]
        limited = requests * self.has_limiter
        return {
            "plan": _PAID["base"],
            "requests": _charge(_PAID["requests"], requests),
            "compute": _charge(_PAID["cpu_ms"], requests * self.cpu_ms),
            "assets": 0.0,
            "limiter": _charge(_PAID["kv_reads"], limited * _ASSUMED["kv_reads_a_request"])
            + _charge(_PAID["kv_writes"], limited / SAMPLE),
            "logs": _charge(_PAID["log_gb"], has_logs * requests * _ASSUMED["workers_log_bytes"] / 1e9),
        }


class Invocation(NamedTuple):
    cpu_ms: float
    wait_ms: float = 0  # the tool's own
    s3_reads: float = 0
    dynamodb_writes: float = 0

    def wall_ms(self, memory: int) -> float:
        s3_rounds = min(self.s3_reads, 2)
        stores: float = s3_rounds * _ASSUMED["s3_wait_ms"] + self.dynamodb_writes * _ASSUMED["dynamodb_wait_ms"]
        return _slowed(self.cpu_ms, memory) + self.wait_ms + stores + float(_ASSUMED["lambda_overhead_ms"])


def _slowed(cpu_ms: float, memory: int) -> float:
    return cpu_ms * max(float(_LAMBDA["one_cpu_mb"]) / memory, 1)


@dataclass
class LambdaUse:
    mix: Sequence[Invocation]  # in equal shares
    cold_start_ms: float
    memory_mb: float
    s3_gb: float = 0

    def gb_seconds(self, memory: int) -> float:
        """For one request. Each is billed in whole milliseconds, and start-up is billed too."""
        billed = fmean(math.ceil(invocation.wall_ms(memory)) for invocation in self.mix)
        return (billed + float(_ASSUMED["cold_share"]) * _slowed(self.cold_start_ms, memory)) / 1000 * memory / 1024

    def recommended_memory(self) -> int:
        """The cheapest size that holds the function with room to spare and starts in good time."""
        roomy = [size for size in MEMORY_SIZES if size >= self.memory_mb * MEMORY_HEADROOM] or [MEMORY_SIZES[-1]]
        slowest = max(SLOWEST_COLD_START_MS, self.cold_start_ms)
        return min((size for size in roomy if _slowed(self.cold_start_ms, size) <= slowest), key=self.gb_seconds)

    def bill(self, daily: float, architecture: str, memory: int) -> Bill:
        requests = daily * _ASSUMED["days"]
        log_gb = requests * _ASSUMED["lambda_log_bytes"] / 1e9  # Lambda writes its own lines, whatever MCP_LOG says
        return {
            "requests": _charge(_LAMBDA["requests"], requests),
            "compute": _charge(_LAMBDA[architecture], requests * self.gb_seconds(memory)),
            "assets": _charge(_LAMBDA["s3_reads"], requests * fmean(call.s3_reads for call in self.mix))
            + _charge(_LAMBDA["s3_gb"], self.s3_gb),
            "limiter": _charge(_LAMBDA["dynamodb_writes"], requests * fmean(call.dynamodb_writes for call in self.mix)),
            "logs": _charge(_LAMBDA["log_gb"], log_gb)
            + _charge(_LAMBDA["log_gb_kept"], log_gb * _ASSUMED["log_days"] / _ASSUMED["days"]),
        }


def total(bill: Bill | None) -> float | None:
    return None if bill is None else sum(bill.values())


class BreakEven(NamedTuple):
    requests_per_day: int
    cheapest_below: str
    cheapest_above: str


TRAFFIC = [round(10 ** (step / 20)) for step in range(60, 161)]  # a thousand to a hundred million a day


def break_evens(plans: Mapping[str, Plan]) -> list[BreakEven]:
    """The last traffic at which each plan is the cheapest. On a tie, the earlier plan is."""

    def cheapest(daily: int) -> str:
        totals = {name: total(plan(daily)) for name, plan in plans.items()}
        return min(totals, key=lambda name: math.inf if (found := totals[name]) is None else found)

    points = []
    for low, end in pairwise(TRAFFIC):
        while (before := cheapest(low)) != cheapest(end):
            high = end
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if cheapest(middle) == before else (low, middle)
            points.append(BreakEven(low, before, cheapest(high)))
            low = high
    return points
