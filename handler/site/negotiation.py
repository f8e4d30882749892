"""Choosing between a page's HTML and its Markdown, and revalidating either (RFC 9110, sections 12.5.1 and 13.1.2)."""

import re

_WEIGHT = re.compile(r";\s*q\s*=\s*([01]?\.?\d*)")


def _preference(accept: str, media_type: str) -> tuple[float, int]:
    """The weight that the most specific matching range gives, and how specific that range is."""
    ranges = {"*/*": 1, "text/*": 2, media_type: 3}
    best = (0.0, 0)
    for item in accept.lower().split(",")[:50]:
        specificity = ranges.get(item.partition(";")[0].strip(), 0)
        if specificity > best[1]:
            weight = _WEIGHT.search(item)
            best = (min(float(weight[1]), 1) if weight and weight[1].strip(".") else 1, specificity)
    return best


def prefers_markdown(accept: str) -> bool:
    """On equal weights Markdown wins only if it is named, which no browser does."""
    if "text/" not in accept.lower():
        return False
    markdown, specificity = _preference(accept, "text/markdown")
    html, _ = _preference(accept, "text/html")
    return markdown > html or (markdown == html > 0 and specificity == 3)


def is_fresh(if_none_match: bytes, etag: bytes) -> bool:
    return any(tag.strip().removeprefix(b"W/") in (etag, b"*") for tag in if_none_match.split(b","))
