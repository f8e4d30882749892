"""A built page's main content, as Markdown."""

import re
from collections import defaultdict
from textwrap import indent
from typing import Any

from bs4 import BeautifulSoup, Comment, Tag
from markdownify import MarkdownConverter

from mcplet.toolchain.compiler.outline import heading_key

HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]

# The bodies of well-known themes come first, since their `main` also holds sidebars.
_CONTENT_CLASSES = ("vp-doc", "theme-doc-markdown", "md-content__inner", "sl-markdown-content", "bd-article")
_FURNITURE_TAGS = {
    "button", "dialog", "footer", "form", "iframe", "input", "nav", "noscript", "script", "select", "style",
    "svg", "template",
}  # fmt: skip
_FURNITURE_ROLES = {"banner", "complementary", "contentinfo", "navigation", "search"}
_FURNITURE_NAMES = re.compile(
    r"headerlink|header-anchor|hash-link|anchor-link|anchorjs-link|sl-anchor-link|viewcode-link|sr-only"
    r"|visually-hidden|skip-link|linenos?|line-numbers-wrapper|lnt?|gutter|md-content__button|md-source-file"
    r"|breadcrumbs?|pagination|prev-next|edit-link|toc|table-of-contents|sphinxsidebar|navbar|nav|menu"
    r"|(site-|page-)?(footer|sidebar|navigation)|site-header",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"(?:language|lang|highlight(?:-source)?)-([\w+#.-]+)")
_NO_LANGUAGE = {"default", "none", "text", "plaintext", "txt"}


def _classes(element: Tag) -> list[str]:
    return [name for name in element.get_attribute_list("class") if name]


def main_content(page: BeautifulSoup) -> Tag:
    named: dict[str, list[Tag]] = defaultdict(list)
    for element in page.find_all(True):
        for name in (element.name, f"role={element.get('role')}", f"#{element.get('id')}", *_classes(element)):
            named[name].append(element)
    for name in (*_CONTENT_CLASSES, "main", "role=main", "#content", "#main", "article", "body"):
        if len(named[name]) == 1:
            content = named[name][0]
            inner = content.find_all("article", limit=2)
            is_whole = len(inner) == 1 and len(inner[0].get_text()) > len(content.get_text()) / 2
            return inner[0] if is_whole and (inner[0].h1 or not content.h1) else content
    return page


def _is_furniture(element: Tag, is_whole_body: bool) -> bool:
    classes = _classes(element)
    if element.name in _FURNITURE_TAGS or element.get("role") in _FURNITURE_ROLES:
        return True
    if element.has_attr("hidden") and element.get("role") != "tabpanel":
        return True
    if element.name == "aside":  # also used for notes and footnotes
        return not re.search("note|admonition|callout|topic|starlight-aside", f"{classes} {element.get('role')}")
    if element.name == "header":
        return (
            is_whole_body
            and element.find_parent("article") is None
            and (not element.h1 or bool(element.nav or element.h1.a))
        )
    if element.name == "span" and classes == ["lang"]:
        return True
    if element.name in HEADINGS or element.name in ("section", "code", "pre"):  # their ids are made from their text
        return False
    names = [*classes, str(element.get("id"))] if is_whole_body and element.name == "div" else classes
    return any(map(_FURNITURE_NAMES.fullmatch, names)) and not (element.h1 and len(element.get_text()) > 500)


def _anchor(heading: Tag) -> str:
    """On the heading, on the section that it opens, or on an empty link inside or before it."""
    parent, before = heading.parent, heading.find_previous_sibling(True)
    candidates = [heading]
    if parent and (parent.name == "section" or "section" in _classes(parent)) and parent.find(HEADINGS) is heading:
        candidates.append(parent)
    candidates += heading.find_all(["a", "span"])
    if before and before.name in ("a", "span") and not before.get_text().strip():
        candidates.append(before)
    return next((str(name) for element in candidates if (name := element.get("id") or element.get("name"))), "")


def _signatures_as_headings(content: Tag) -> None:
    """Each entry of a Sphinx API reference has an anchor, and is worth reading alone."""
    level = 1
    for element in content.find_all([*HEADINGS, "dt"]):
        if element.name != "dt":
            level = int(element.name[1])
        elif "sig" in _classes(element) and element.parent:
            depth = len(element.find_parents(attrs={"data-signatures": True}))
            text = " ".join(element.get_text().split())
            code = Tag(name="code")
            code.string = text
            element.clear()
            element.append(code)
            entry = element.parent
            depth -= entry.has_attr("data-signatures")
            element.name = f"h{min(level + 1 + depth, 6)}" if element.get("id") else "p"
            entry["data-signatures"] = ""
            for part in (entry, *entry.find_all("dd", recursive=False)):
                part.name = "div"


def tidy(content: Tag) -> dict[str, list[str]]:
    """Take out all that is not content, and return the headings' anchors as `Article.anchors` holds them."""
    found = {id(heading): _anchor(heading) for heading in content.find_all(HEADINGS)}
    is_whole_body = content.name in ("body", "[document]")
    for element in content.find_all(True):
        if not element.decomposed and _is_furniture(element, is_whole_body):
            element.decompose()
    for comment in content.find_all(string=lambda text: isinstance(text, Comment)):
        comment.extract()
    for table in content.find_all("table"):  # a layout for line numbers
        if table.pre and re.search("highlighttable|lntable|rouge-table", " ".join(_classes(table))):
            for cell in [table, *table.find_all(["tbody", "tr", "td"])]:
                cell.name = "div"
    for heading in content.find_all(HEADINGS):
        for link in heading.find_all("a", href=re.compile("^#")):
            link.unwrap() if re.search(r"\w", link.get_text()) else link.decompose()
    for quotation in content.find_all("blockquote"):
        if not quotation.get_text().strip() and not quotation.img:  # it would leave blank lines
            quotation.extract()
    _signatures_as_headings(content)
    anchors: dict[str, list[str]] = defaultdict(list)
    for heading in reversed(content.find_all(HEADINGS)):
        if not heading.find_parent(["li", "blockquote", "td", "dd"]):
            anchors[heading_key(heading.get_text())].append(found.get(id(heading)) or str(heading.get("id", "")))
    return anchors


def _code_language(block: Tag) -> str:
    for element in (block.code, block, *block.find_parents("div", limit=4)):
        if element is not None:
            stated = element.get("data-lang") or element.get("data-language")
            names = [f"language-{stated}"] if stated else _classes(element)
            if found := next(filter(None, map(_LANGUAGE.fullmatch, names)), None):
                return "" if found[1] in _NO_LANGUAGE else found[1]
    return ""


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        for line in el.find_all("div"):
            if line.div is None and not line.get_text().endswith("\n"):
                line.append("\n")
        code = el.get_text().strip("\n")
        fence = "`" * max(3, max(map(len, re.findall("`+", code)), default=0) + 1)
        if "_inline" in parent_tags:  # a table's cell has one line
            return f"{fence} {' '.join(code.split())} {fence}"
        return f"\n\n{fence}{_code_language(el)}\n{code}\n{fence}\n\n" if code.strip() else ""

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        source = str(el.get("src", ""))
        label = re.sub(r"[\[\]\s]+", " ", str(el.get("alt", ""))).strip()
        return label if not source or source.startswith("data:") else f"![{label}]({_target(source)})"

    def convert_a(self, el: Tag, text: str, parent_tags: Any) -> str:
        target, label = str(el.get("href", "")), text.strip()
        if "_noformat" in parent_tags or not label or not target or "\n\n" in label or target.startswith("javascript:"):
            return text
        return text.replace(label, f"[{label}]({_target(target)})", 1)

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        """The library counts an item's earlier siblings, which takes minutes on a long list."""
        bullet = "- "
        if el.parent and el.parent.name == "ol":
            start = str(el.parent.get("start", ""))
            number = int(start) if start.isdecimal() and len(start) < 10 else 1
            bullet, el.parent["start"] = f"{number}. ", str(number + 1)
        return bullet + indent(text.strip(), " " * len(bullet)).lstrip() + "\n" if text.strip() else ""

    def convert_label(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"{text} "

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        return str(super().convert_td(el, text.replace("|", r"\|"), parent_tags))  # type: ignore[misc]

    convert_th = convert_td

    def escape(self, text: str, parent_tags: Any) -> str:
        """Only what would turn into a heading, a fence or a tag. A model reads the rest best unescaped."""
        return re.sub(r"(?m)^[ \t]*+(?=#{1,6} |```|~~~)|(?=<(!--|pre|script|style))", r"\g<0>\\", text)


def _target(url: str) -> str:
    return url.strip().replace(" ", "%20").replace("(", "%28").replace(")", "%29")


def to_markdown(content: Tag) -> str:
    converter = _Converter(heading_style="atx", bullets="-", wrap=True, wrap_width=None, table_infer_header=True)
    return str(converter.convert_soup(content)).replace("\u200b", "").strip() + "\n"
