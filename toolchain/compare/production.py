"""Figures from production: a capture of `wrangler tail --format json`, or Lambda's logs as text or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mcplet.errors import SetupError
from mcplet.toolchain.compare.meter import Row, Sample

CLOUDFLARE, LAMBDA = "Cloudflare (CPU)", "Lambda (duration)"
UNKNOWN = "other requests"
MAX_SIZE = 1 << 30

_OUR_LINE = re.compile(r'\{\\*"method\\*": ?\\*"([\w/]+)\\*", ?\\*"tool\\*": ?(?:null|\\*"([\w.-]+)\\*")')
_REPORT = re.compile(r"REPORT RequestId:.*?(?<!Billed )(?<!Init )Duration:\s*(\d+\.?\d*)")
_INIT = re.compile(r"Init Duration:\s*(\d+\.?\d*)")
_STREAM = re.compile(r"\d{4}/\d\d/\d\d/\S+")
_OPENING = re.compile(r"[ \t]*[{\[]\s*[\"{]")


class Seen(NamedTuple):
    platform: str
    name: str
    ms: float
    has_failed: bool
    start_up: float | None = None


def _items(text: str) -> Iterator[Any]:
    """Each JSON value, however it is laid out, and each line of other text."""
    decoder, at = json.JSONDecoder(), 0
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        item: Any = text[at:end]
        if _OPENING.match(text, at):
            with suppress(ValueError, RecursionError):  # a capture is often cut off
                item, end = decoder.raw_decode(text, at + len(item) - len(item.lstrip()))
        yield item
        at = end


def _name(text: str) -> str | None:
    found = _OUR_LINE.search(text)
    return found and (found[2] or found[1])


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e12 else None


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class _Reader:
    def __init__(self) -> None:
        self.names: dict[str, list[str]] = defaultdict(list)  # by log stream, since its last report
        self.open: dict[str, int] = defaultdict(int)
        self.is_mixed: dict[str, bool] = {}

    def read(self, items: Iterable[Any], stream: str = "") -> Iterator[Seen]:
        for item in items:
            if isinstance(item, list):
                yield from self.read(item, stream)
            elif isinstance(item, str):
                yield from self._line(item, stream)
            elif isinstance(item, dict):
                yield from self._record(item, stream)

    def _line(self, line: str, stream: str) -> Iterator[Seen]:
        named = _STREAM.search(line[:300])
        stream = named[0] if named else stream
        if '"platform.' in line and "{" in line:  # JSON after the prefix that `aws logs tail` writes
            yield from self.read((item for item in _items(line[line.index("{") :]) if isinstance(item, dict)), stream)
        elif "START RequestId:" in line:
            self._start(stream)
        elif report := _REPORT.search(line[:2000]):
            start_up = _INIT.search(line)
            yield self._end(
                stream,
                float(report[1]),
                bool(re.search(r"Status:\s*(?!\s|success)", line)),
                start_up and float(start_up[1]),
            )
        elif name := _name(line):
            self.names[stream].append(name)

    def _record(self, record: dict[str, Any], stream: str) -> Iterator[Seen]:
        inner = _object(record.get("record"))
        metrics = _object(inner.get("metrics"))
        if (cpu := _number(record.get("cpuTime"))) is not None:
            yield Seen(
                CLOUDFLARE,
                _name(json.dumps(record.get("logs"))) or UNKNOWN,
                cpu,
                record.get("outcome") not in ("ok", "canceled"),
            )
        elif record.get("type") == "platform.start":
            self._start(stream)
        elif record.get("type") == "platform.report" and (duration := _number(metrics.get("durationMs"))) is not None:
            yield self._end(
                stream, duration, inner.get("status", "success") != "success", _number(metrics.get("initDurationMs"))
            )
        elif isinstance(record.get("events"), list):  # from `aws logs filter-log-events`
            yield from self.read(record["events"], stream)
        elif isinstance(record.get("message"), str):
            yield from self.read(_items(record["message"]), str(record.get("logStreamName", stream)))
        elif name := _name(json.dumps(record)):
            self.names[stream].append(name)

    def _start(self, stream: str) -> None:
        self.open[stream] += 1
        self.is_mixed[stream] = self.open[stream] > 1

    def _end(self, stream: str, duration: float, has_failed: bool, start_up: float | None) -> Seen:
        """Where instances' lines are mixed, a report is not pinned on a tool."""
        names = set(self.names.pop(stream, ()))
        name = names.pop() if len(names) == 1 and not self.is_mixed.get(stream) else UNKNOWN
        self.open[stream] = max(self.open[stream] - 1, 0)
        return Seen(LAMBDA, name, duration, has_failed, start_up)


def _read(path: Path) -> list[Seen]:
    try:
        if path.stat().st_size > MAX_SIZE:
            raise SetupError(f"{path} is over 1 GiB; pass a shorter stretch of the log.")
        seen = list(_Reader().read(_items(path.read_text(encoding="utf-8-sig").replace("\xa0", " "))))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8; save it as UTF-8.") from None
    if not seen:
        raise SetupError(f"{path} has no event with cpuTime from `wrangler tail --format json`, and no Lambda report.")
    return seen


def read_logs(paths: Iterable[Path]) -> dict[str, list[Row]]:
    groups: dict[tuple[str, str], list[Seen]] = defaultdict(list)
    for seen in (seen for path in paths for seen in _read(path)):
        groups[seen.platform, seen.name].append(seen)
    rows = defaultdict(list)
    for (platform, name), members in sorted(groups.items()):
        first = max((seen.ms + seen.start_up for seen in members if seen.start_up is not None), default=None)
        samples = [Sample(seen.ms, 0, 0, 0) for seen in members]
        rows[platform].append(
            Row.of(name, name, samples, first=first, failures=sum(seen.has_failed for seen in members))
        )
    return dict(rows)
