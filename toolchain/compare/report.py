"""The findings of one comparison, and their forms as JSON and in a terminal."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from mcplet.toolchain import console
from mcplet.toolchain.compare import cost
from mcplet.toolchain.compare.meter import Measurement, Row
from mcplet.toolchain.compare.verdict import EMPTY_MS, Verdict

WORKERD, LAMBDA = "workerd", "lambda"
COLUMNS = ("Request", "p50", "p99", "max", "first", "× empty", "store calls", "free plan")

METHOD = (
    "Measured on this machine: CPU, memory and store calls. In workerd, CPU is that of the main thread, so it "
    "includes workerd's own HTTP work and its side of each store call, and not the stores. On Lambda it is the "
    "process's, around the handler, so it includes boto3 and not moto or the runtime client.",
    f"Modelled: production CPU, as the ratio to the empty handler times {EMPTY_MS[0]} to {EMPTY_MS[1]} ms; and every "
    "cost, from an equal mix of tools/list and the typical uncached calls, with the higher CPU figure, "
    "one CPU speed for "
    f"both Lambda architectures, assumed waits, and no data transfer. Prices are of {cost.PRICES['date']}.",
)


@dataclass
class Report:
    name: str
    requests_per_day: int
    measured: dict[str, Measurement] = field(default_factory=dict)
    production: dict[str, list[Row]] = field(default_factory=dict)
    verdict: Verdict | None = None
    plans: dict[str, cost.Plan] = field(default_factory=dict)
    lambda_memory: int | None = None
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def bills(self) -> dict[str, cost.Bill | None]:
        return {name: plan(self.requests_per_day) for name, plan in self.plans.items()}

    def break_evens(self) -> list[cost.BreakEven]:
        return cost.break_evens(self.plans) if self.plans else []

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "measured": {platform: asdict(found) for platform, found in self.measured.items()},
            "production": {platform: list(map(asdict, rows)) for platform, rows in self.production.items()},
            "modelled": {
                "verdict": self.verdict and asdict(self.verdict),
                "requests_per_day": self.requests_per_day,
                "dollars_a_month": {
                    name: bill and bill | {"total": cost.total(bill)} for name, bill in self.bills().items()
                },
                "break_even": [point._asdict() for point in self.break_evens()],
                "lambda_memory_mb": self.lambda_memory,
            },
            "notes": [*self.notes, *METHOD],
            "problems": self.problems,
        }

    def sections(self) -> list[tuple[str, list[list[str]]]]:
        """The table of figures: a heading and cells for each source."""
        fits = {found.label: found.fit for found in self.verdict.warm} if self.verdict else {}
        sections = []
        for platform, found in self.measured.items():
            heading = (
                f"{platform}: cold start {found.cold_start:.0f} ms and {found.memory_mb:.0f} MB "
                f"(empty handler {found.empty_cold_start:.0f} ms and {found.empty_memory_mb:.0f} MB)"
            )
            cells = [
                [*_times(row), f"{row.p50 / found.empty.p50:.1f}", f"{row.asset_calls + row.limiter_calls:.1f}",
                 fits.get(row.label, "") if platform == WORKERD else ""]
                for row in [found.empty, *found.rows]
            ]  # fmt: skip
            sections.append((heading, cells))
        for platform, rows in self.production.items():
            cells = [[*_times(row), "", "", f"{row.failures} failed" if row.failures else ""] for row in rows]
            sections.append((f"production, {platform}: {sum(row.samples for row in rows):,} requests", cells))
        return sections

    def cost_rows(self) -> list[list[str]]:
        rows = []
        for name, bill in self.bills().items():
            items = ", ".join(f"{item} ${dollars:,.2f}" for item, dollars in (bill or {}).items() if dollars >= 0.005)
            rows.append(
                [name, f"${cost.total(bill):,.2f}", items]
                if bill
                else [name, "n/a", "over its limit of requests or CPU"]
            )
        return rows

    def cost_lines(self) -> list[str]:
        lines = [
            f"Past {point.requests_per_day:,} requests a day, {point.cheapest_above} takes over from "
            f"{point.cheapest_below} as the cheapest."
            for point in self.break_evens()
        ]
        return lines + ([f"Recommended Lambda memory: {self.lambda_memory} MB."] if self.lambda_memory else [])


def _times(row: Row) -> list[str]:
    return [
        row.label,
        *(
            "" if ms is None else f"{ms:.3f}" if ms < 1 else f"{ms:.2f}"
            for ms in (row.p50, row.p99, row.max, row.first)
        ),
    ]


def print_report(report: Report) -> None:
    wide = Console(markup=False, highlight=False, emoji=False, width=max(console.out.width, 120))
    for heading, rows in report.sections():
        table = Table(
            *COLUMNS, title=f"{heading}; times in ms", title_justify="left", box=box.SIMPLE_HEAD, min_width=100
        )
        for column in table.columns[1:-1]:
            column.justify = "right"
        for cells in rows:
            table.add_row(*map(console.harmless, cells))
        wide.print(table)
    if report.plans:
        table = Table(
            "Plan",
            "A month",
            "Of which",
            title=f"At {report.requests_per_day:,} requests a day (modelled)",
            title_justify="left",
            box=box.SIMPLE_HEAD,
            min_width=60,
        )
        for cells in report.cost_rows():
            table.add_row(*cells)
        wide.print(table)
    for paragraph in (
        report.cost_lines(),
        [*METHOD] * bool(report.measured),
        report.notes,
        report.verdict.lines() if report.verdict else [],
    ):
        if paragraph:
            console.say("\n".join(paragraph) + "\n")
    for problem in report.problems:
        console.note(f"mcplet: {problem}")
