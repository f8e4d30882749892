"""Reading a generator's output: HTML pages, or the Markdown mirrors that stand beside them."""

import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup, Tag

from mcplet.errors import SetupError
from mcplet.settings import LOOPBACK_HOSTS, PLAIN_URL
from mcplet.toolchain.compiler import dates, frontmatter, html_content
from mcplet.toolchain.compiler.links import quoted_path
from mcplet.toolchain.compiler.markdown_site import MAX_TAG, MAX_TAGS, read_page, text_of
from mcplet.toolchain.compiler.model import Article, Report, SourceFile, own_url
from mcplet.toolchain.compiler.sources import clean, is_html, is_markdown, read_bytes, read_text, slug_of, stem_of

MAX_NESTING = 200

_ERROR_PAGE = re.compile(r"([a-z]{2}(-\w+)?/)?(40[0134]|410|50[023x]|_?not-?found|_error)", re.IGNORECASE)
# By the file that shows which generator made the site: Sphinx, or MkDocs.
_INDEXES = {
    "searchindex.js": re.compile(r"(genindex(-.+)?|py-modindex|search)(/index)?\.html|_modules/.*|_static/.*"),
    "search/search_index.json": re.compile(r"search\.html"),
}


def _mirror_names(name: str) -> list[str]:
    return [f"{stem_of(name)}.md", f"{name}.md", f"{slug_of(name)}.md"]


def is_built(files: Sequence[SourceFile]) -> bool:
    """A Markdown source can hold HTML too, such as layouts, a demo, or a home page with front matter."""
    pages = [file for file in files if is_html(file.name)]
    mirrors = {name for page in pages for name in _mirror_names(page.name)}
    markdown = sum(is_markdown(file.name) and file.name not in mirrors for file in files)
    home = next((page for page in pages if slug_of(page.name) == "index"), None)
    if not markdown or home is None:
        return bool(pages) and not markdown
    return len(pages) > markdown and not read_bytes(home).startswith(b"---")


def address_of(name: str) -> str:
    return name.removesuffix("index.html") if posixpath.basename(name) == "index.html" else name


class _Page(BeautifulSoup):
    def pushTag(self, tag: Tag) -> None:
        """Parsing slows with the square of the depth, so it stops here."""
        if len(self.tagStack) > MAX_NESTING:
            raise RecursionError
        super().pushTag(tag)


class _Head:
    def __init__(self, page: BeautifulSoup) -> None:
        self.meta: dict[str, list[str]] = {}
        for element in page.find_all("meta"):
            name = element.get("name") or element.get("property") or element.get("http-equiv")
            self.meta.setdefault(str(name).lower(), []).append(str(element.get("content", "")))
        link = page.find("link", rel="canonical")
        self.canonical = str(link.get("href", "")) if isinstance(link, Tag) else ""

    def first(self, *names: str) -> str:
        return next((text_of(self.meta[name][0]) for name in names if name in self.meta), "")

    def why_left_out(self) -> str | None:
        if re.search(r"url\s*=", self.first("refresh"), re.IGNORECASE):
            return "a redirect"
        is_noindex = re.search(r"\b(noindex|none)\b(?<!:none)", " ".join(self.meta.get("robots", [])), re.IGNORECASE)
        return "noindex" if is_noindex else None


def _stated_base(canonical: str, name: str) -> str | None:
    """The site's base URL, if the canonical link names this very page. Some themes name the home page everywhere."""
    for own in (address_of(name), name, stem_of(name), slug_of(name), ""):
        if unquote(canonical).endswith(f"/{own}") and (own or slug_of(name) == "index"):
            base = unquote(canonical).removesuffix(own)
            is_public = PLAIN_URL.fullmatch(base) and urlsplit(base).hostname not in LOOPBACK_HOSTS
            return base if is_public else None
    return None


def _read_html(file: SourceFile, mirror: SourceFile | None, report: Report) -> tuple[Article, str] | None:
    """The article and its canonical link."""
    with warnings.catch_warnings(action="ignore"):  # XHTML is fine
        page = _Page(read_bytes(file), "lxml")
    head = _Head(page)
    if reason := head.why_left_out():
        report.left_out[reason] += 1
        return None
    content = html_content.main_content(page)
    time = content.find("time", datetime=True)
    stated_date = head.first("article:published_time", "date") or (
        time.get("datetime") if isinstance(time, Tag) else ""
    )
    anchors = html_content.tidy(content)
    heading = content.h1 or page.h1
    if mirror:
        article = read_page(mirror, frontmatter.split(read_text(mirror), mirror.name), {}, report)
        if article is None:
            return None
    elif content.get_text().strip():
        article = Article("", "", clean(html_content.to_markdown(content)).replace("\0", ""), is_converted=True)
    else:
        report.left_out["without content"] += 1
        return None
    article.name, article.slug, article.address, article.anchors = (
        file.name,
        slug_of(file.name),
        address_of(file.name),
        anchors,
    )
    titles = (
        heading and heading.get_text().replace("\u200b", ""),
        head.first("og:title"),
        page.title and page.title.get_text(),
    )
    article.title = article.title or next(filter(None, map(text_of, titles)), "")
    article.description = article.description or head.first("description", "og:description")
    article.language = article.language or (text_of(page.html.get("lang")) if page.html else "")
    article.tags = article.tags or [text_of(tag, MAX_TAG) for tag in head.meta.get("article:tag", [])[:MAX_TAGS]]
    moments = dates.readings(stated_date) if stated_date else []
    article.date = article.date or (moments[0] if len(moments) == 1 else dates.from_paths([file.name]))
    return article, head.canonical


def read_site(
    pages: Iterable[SourceFile], files: Mapping[str, SourceFile], base_url: str | None, is_served: bool, report: Report
) -> tuple[list[Article], str | None]:
    """The articles, and the base URL: the one given, else the one that the pages state."""
    read = []
    for file in pages:
        if _ERROR_PAGE.fullmatch(slug_of(file.name)):
            report.left_out["an error page"] += 1
        elif any(mark in files and names.fullmatch(file.name) for mark, names in _INDEXES.items()):
            report.left_out["a generated index"] += 1
        else:
            try:
                found = _read_html(file, next(filter(None, map(files.get, _mirror_names(file.name))), None), report)
            except RecursionError:
                raise SetupError(
                    f"{file.name} nests its elements over {MAX_NESTING} deep; fix its unclosed tags."
                ) from None
            read += [found] if found else []
    stated = [_stated_base(canonical, article.name) for article, canonical in read]
    if not base_url and not is_served:
        base_url = next((base for base, _ in Counter(filter(None, stated)).most_common(1)), None)
    shared = Counter(article.description for article, _ in read)
    for (article, canonical), base in zip(read, stated, strict=True):
        if shared[article.description] > 2:  # the site's own, repeated by its theme
            article.description = ""
        address = unquote(canonical).removeprefix(base) if base and base == base_url else address_of(article.name)
        if base_url or is_served:
            article.public_url = base_url + quoted_path(address) if base_url else own_url(f"/{address}")
    return [article for article, _ in read], base_url
