"""Whether a server fits the free plan, whatever machine measured it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mcplet.toolchain.compare.meter import Measurement

LIMIT_MS = 10
# What an empty Python Worker costs: on a fast machine, and by one report from production.
EMPTY_MS = (0.6, 3.0)

Fit = Literal["fits", "close", "does not fit"]


@dataclass
class Estimate:
    label: str
    times_empty: float
    low: float
    high: float
    fit: Fit


def estimate(label: str, cpu: float, empty: float) -> Estimate:
    low, high = (cpu / empty * production for production in EMPTY_MS)
    return Estimate(
        label, cpu / empty, low, high, "fits" if high <= LIMIT_MS else "close" if low <= LIMIT_MS else "does not fit"
    )


@dataclass
class Verdict:
    fit: Fit
    warm: list[Estimate]
    first: Estimate
    empty_first: Estimate

    @classmethod
    def of(cls, measured: Measurement) -> "Verdict":
        """By each kind's median, since Cloudflare forgives an occasional overrun and not a regular one."""
        empty = measured.empty
        warm = [estimate(row.label, row.p50, empty.p50) for row in measured.rows]
        dearest = max(measured.rows, key=lambda row: row.first or 0)
        first, empty_first = (estimate(row.label, row.first or 0, empty.p50) for row in (dearest, empty))
        return cls(max(warm, key=lambda found: found.high).fit, warm, first, empty_first)

    def lines(self) -> list[str]:
        headline = {"fits": "fits the free plan", "close": "is close to the free plan's limit"}
        lines = [
            f"Verdict: the server {headline.get(self.fit, 'does not fit the free plan')} ({LIMIT_MS} ms of CPU a "
            f"request)."
        ]
        for fit, heading in {"does not fit": "Does not fit", "close": "Close"}.items():
            lines += [f"{heading}: {found.label}, {_span([found])}." for found in self.warm if found.fit == fit]
        if fitting := [found for found in self.warm if found.fit == "fits"]:
            tools = {found.label.partition(",")[0] for found in self.warm if found.fit != "fits"}
            names = dict.fromkeys(
                found.label if found.label.partition(",")[0] in tools else found.label.partition(",")[0]
                for found in fitting
            )
            lines.append(f"Fits: {'; '.join(names)}; at {_span(fitting)}.")
        lines.append(
            f"First requests: {self.first.fit}, at most {_span([self.first])} ({self.first.label}); an empty Worker's "
            f"takes {_span([self.empty_first])}. Cloudflare forgives occasional overruns."
        )
        return lines


def _span(estimates: Sequence[Estimate]) -> str:
    return f"{min(found.low for found in estimates):.1f} to {max(found.high for found in estimates):.1f} ms"
