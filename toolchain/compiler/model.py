"""What the readers hand to the writers."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

# Stands for the server's own address while text is still text. Unicode reserves it for such uses.
ORIGIN_MARK = "\uffff"


def own_url(path: str) -> str:
    return ORIGIN_MARK + quote(path)


def mirror_path(slug: str) -> str:
    return f"/{slug}.md"


class SourceFile(NamedTuple):
    name: str  # its path under SOURCE, with forward slashes
    path: Path


class Section(NamedTuple):
    id: str
    title: str
    anchor: str  # `#id` if the page's URL has such a place, else empty
    level: int
    start: int


class Passage(NamedTuple):
    """A snippet's worth of plain text."""

    section: Section | None
    text: str
    opens_section: bool


@dataclass
class Article:
    name: str
    slug: str
    text: str
    title: str = ""
    public_url: str | None = None
    address: str | None = None  # the path by which other pages link to it, if that is known
    date: datetime | None = None
    description: str = ""
    tags: list[str] = field(default_factory=list)
    language: str = ""
    preamble: int = 0  # the length of broken front matter that stays in the text, and holds no heading
    is_converted: bool = False  # from HTML, so that what looks like a comment or an import is text
    anchors: dict[str, list[str]] | None = None  # of a built page, by `heading_key`, the last first
    sections: list[Section] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    @property
    def url(self) -> str:
        return self.public_url or own_url(mirror_path(self.slug))


@dataclass
class Report:
    """What a build has to tell its user."""

    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    uncited: int = 0  # pages whose address under the base URL is not known
    templated: int = 0  # pages with shortcodes or includes that only their generator can expand

    def warn(self, name: str, problem: str) -> None:
        self.warnings.append(f"{name}: {problem}")
