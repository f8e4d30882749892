"""Where a generator puts a Markdown page. If that cannot be known, the page is cited by its mirror."""

import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mcplet.toolchain.compiler.publishing import ADDRESS_KEYS, Fields, is_rendered
from mcplet.toolchain.compiler.sources import stem_of

_CONFIGS = {
    "mkdocs": ("mkdocs.y*ml", "zensical.toml"),
    "vitepress": (".vitepress/config.*",),
    "docusaurus": ("docusaurus.config.*",),
    "jekyll": ("_config.y*ml",),
    "hugo": ("hugo.toml", "hugo.y*ml", "hugo.json", "config/_default/hugo.*"),
    "zola": ("zola.toml", "config.toml"),
}
_DOCUSAURUS_KEYS = {"sidebarlabel", "sidebarposition", "hidetitle"}
_NUMBERED = re.compile(r"(^|/)\d+\s*[-_.]+\s*(?=[^\d\s._-])")
_DATED = re.compile(r"\d{4}-\d\d-\d\d[-_]")


class Generator(NamedTuple):
    name: str = ""
    config: str = ""

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.config, re.MULTILINE | re.IGNORECASE) is not None


def find_generator(source: Path, front_matters: Iterable[Fields]) -> Generator:
    """By its config file, in SOURCE or beside it."""
    for folder in (source.resolve(), source.resolve().parent):
        for name, patterns in _CONFIGS.items():
            for path in sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
                generator = Generator(name, path.read_text(encoding="utf-8", errors="replace"))
                if name != "zola" or generator.has(r"^base_url\b"):
                    return generator
                if generator.has(r"^baseurl\b"):
                    return generator._replace(name="hugo")
    return Generator("docusaurus") if any(_DOCUSAURUS_KEYS & fields.keys() for fields in front_matters) else Generator()


class _Page(NamedTuple):
    folder: str
    leaf: str  # empty for a folder's own page
    slug: str
    fields: Fields
    generator: Generator

    def at(self, leaf: str, ending: str) -> str:
        path = posixpath.join(self.folder, leaf)
        return path + ending if leaf else path

    def renamed(self) -> str:
        """Without a final slash, and with the front matter's slug for its last segment."""
        path = self.at(self.leaf, "").rstrip("/")
        return posixpath.join(posixpath.dirname(path), self.slug) if self.slug and path else path


def _mkdocs(page: _Page) -> str | None:
    if "posts" in page.folder.split("/") or page.generator.has(r"^\s*- i18n"):
        return None
    leaf = "" if page.leaf == "README" else page.leaf
    return page.at(leaf, ".html" if page.generator.has(r"^use_directory_urls\s*[:=]\s*false") else "/")


def _vitepress(page: _Page) -> str | None:
    if page.generator.has(r"\brewrites\b") or "[" in page.at(page.leaf, ""):
        return None
    return page.at(page.leaf, "" if page.generator.has(r"cleanUrls\s*:\s*true") else ".html")


def _docusaurus(page: _Page) -> str | None:
    folder = _NUMBERED.sub(r"\1", page.folder)
    if page.slug:
        return posixpath.normpath(posixpath.join("/", folder, page.slug)).lstrip("/")
    if _DATED.search(page.at(page.leaf, "")):
        return None
    if page.leaf.lower() in ("", "readme", posixpath.basename(page.folder).lower()):
        return posixpath.join(folder, "")
    return posixpath.join(folder, str(page.fields.get("id") or _NUMBERED.sub(r"\1", page.leaf)))


def _jekyll(page: _Page) -> str | None:
    if "/_" in f"/{page.folder}" or page.generator.has(r"^\s*permalink:"):
        return None
    return page.at(page.leaf, ".html")


def _hugo(page: _Page) -> str | None:
    if page.generator.has(r"^\W*(permalinks|uglyurls|languages|disablepathtolower)\b"):
        return None
    path = page.renamed().lower().replace(" ", "-")
    return posixpath.join(path, "") if re.fullmatch(r"[\w./-]*", path) else None


def _zola(page: _Page) -> str | None:
    folder, leaf = posixpath.split(page.renamed())
    if not leaf.isascii() or page.generator.has(r"^\[(slugify|languages)"):
        return None
    return posixpath.join(folder, re.sub(r"[^a-z0-9]+", "-", _DATED.sub("", leaf).lower()).strip("-"), "")


def _any_generator(page: _Page) -> str | None:
    """Only names that every generator keeps. Static hosts find such a page with no final slash or `.html`."""
    path = page.slug.lstrip("/") if page.slug.startswith("/") else page.renamed()
    is_disputed = (
        not re.fullmatch(r"[a-z0-9_/-]*", path)
        or re.search(r"(^|/)(_|\d+[-_])", path)
        or (not page.slug and page.fields.get("id", page.leaf) != page.leaf)
        or (page.leaf and page.leaf in ("readme", posixpath.basename(page.folder)))
    )
    return None if is_disputed else path if page.leaf or page.slug else posixpath.join(path, "")


_RULES: dict[str, Callable[[_Page], str | None]] = {
    "mkdocs": _mkdocs,
    "vitepress": _vitepress,
    "docusaurus": _docusaurus,
    "jekyll": _jekyll,
    "hugo": _hugo,
    "zola": _zola,
    "": _any_generator,
}


def address_of(name: str, fields: Fields, generator: Generator) -> str | None:
    """The page's path under the site's base URL, unquoted and without a leading slash."""
    if not is_rendered(fields):
        return None
    for key in ADDRESS_KEYS:
        stated = fields.get(key)
        if isinstance(stated, str) and stated.strip() and "://" not in stated:
            if re.search(r"[:{}]", stated):  # a pattern, such as /:year/:title/
                return None
            stated = stated.strip().lstrip("/")
            return posixpath.join(stated, "") if key == "path" else stated
    folder, leaf = posixpath.split(stem_of(name))
    slug = fields.get("slug")
    leaf = "" if leaf.lower() in ("index", "_index") else leaf
    return _RULES[generator.name](_Page(folder, leaf, slug.strip() if isinstance(slug, str) else "", fields, generator))
