"""A page's sections, and its text in plain passages for search."""

import html
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from mcplet.toolchain.compiler.blocks import Block
from mcplet.toolchain.compiler.markdown import CODE_SPAN, Edit
from mcplet.toolchain.compiler.model import Article, Passage, Section

MAX_TITLE = 400
MAX_ID = 200
PASSAGE = 260

_OWN_ID = re.compile(r"\\?\{:? ?#([^\s{}\\]+)[^{}]*\}$")
_MARKUP = re.compile(
    rf"\\(?P<escaped>[!-/:-@\[-`{{-~])|{CODE_SPAN}"
    r"|!?\[(?P<label>[^\[\]]*+)\](?:\((?:[^()\s]|\([^()\s]*+\))*+(?: +\"[^\"]*+\")?\)|\[[^\[\]]*+\])"
    r"|(?<![\w*])(?P<stars>\*{1,3})(?P<stressed>[^\s*][^*]*+)(?P=stars)"
    r"|<(?P<tag>[a-zA-Z][\w-]*+)>(?P<inner>[^<>]*+)</(?P=tag)>"
    r"|</[a-zA-Z][\w-]*+>|<[a-zA-Z][\w-]*+(?:\s[^<>=]*+=[^<>]*+|\s*+/)>|<(?:br|p|div|li|ul|tr|td|details)>"
    r"|(?P<entity>&#?\w{1,30};)"
)
_NOISE = re.compile(
    r"^[ \t>]*+\[(?!\^)[^\[\]\n]++\]:.*|^[ \t>]*+(?:[-*+] |\d+\. |[-|: ]{3,}+$|:::.*)?|<https?://[^<>\s]*+>",
    re.MULTILINE,
)


def shorten(text: str, limit: int = MAX_TITLE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plain(text: str) -> str:
    """Inline Markdown without its markup. Underscores stay, since `__init__` is more often a name than bold."""

    def unmark(match: re.Match[str]) -> str:
        if match["code"] is not None:
            return match["code"].strip()
        inner = match["label"] or match["stressed"] or match["inner"]
        return plain(inner) if inner else match["escaped"] or html.unescape(match["entity"] or "")

    return _MARKUP.sub(unmark, text)


def heading_key(title: str) -> str:
    """What a heading in HTML and the same one in Markdown have in common."""
    return re.sub(r"[\W_]", "", title.casefold()) or title.strip()


def read_outline(article: Article, found: Sequence[Block], edits: Sequence[Edit]) -> None:
    """Fill in sections and passages. `found` describes the article's text as it is, before `edits`."""
    edit_ends = [end for _, end, _ in edits]
    shifts = [0, *accumulate(len(new) - (end - start) for start, end, new in edits)]
    taken: Counter[str] = Counter()
    runs: list[tuple[Section | None, list[str]]] = [(None, [])]
    for block in found:
        if block.level and not block.is_nested and block.start >= article.preamble:
            start = block.start + shifts[bisect_right(edit_ends, block.start)]
            article.sections.append(_section(article, block, start, taken))
            runs.append((article.sections[-1], [f"{article.sections[-1].title}:"]))
        elif block.is_code:
            runs[-1][1].append(block.content)
        else:
            runs[-1][1].append(plain(_NOISE.sub("", article.text[block.start : block.end])))
    for section, pieces in runs:
        for number, text in enumerate(_passages(" ".join(" ".join(pieces).split()))):
            article.passages.append(Passage(section, text, section is not None and not number))


def _section(article: Article, block: Block, start: int, taken: Counter[str]) -> Section:
    content = block.content.strip()
    own = _OWN_ID.search(content, max(len(content) - 2 * MAX_ID, 0))
    title = shorten(plain(content[: own.start()] if own else content))
    name = own[1] if own else re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
    has_anchor = article.public_url is not None and bool(name)
    if article.anchors is not None:
        waiting = article.anchors.get(heading_key(title))
        real = waiting.pop() if waiting else ""
        name, has_anchor = real or name, article.public_url is not None and bool(real)
    has_anchor &= len(name) <= MAX_ID
    unique = base = name[:MAX_ID] or "section"
    while taken[unique]:
        unique = f"{base}-{taken[base]}"
        taken[base] += 1
    taken[unique] += 1
    anchor = name if article.anchors is not None else unique
    return Section(unique, title, f"#{anchor}" if has_anchor else "", block.level, start)


def _passages(text: str) -> Iterator[str]:
    """Cut at the end of a sentence if one is near, else between words."""
    at = 0
    while len(text) - at > PASSAGE:
        window = (at + PASSAGE // 2, at + PASSAGE)
        end = max(text.rfind(mark, *window) for mark in (". ", "? ", "! ", "。")) + 1
        end = end or max(text.rfind(mark, *window) for mark in " ，、,/") + 1 or at + PASSAGE
        yield text[at:end].strip()
        at = end
    if text[at:].strip():
        yield text[at:].strip()
