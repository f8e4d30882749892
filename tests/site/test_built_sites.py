"""Sites built by real generators, and the cases that they do not make."""

import re
import subprocess
import sys
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from mcplet.infra import programs
from tests.support import Site, write

BASE = "https://example.com/docs/"
CODE = 'def pour(cup):\n    # not a heading\n    return cup < 3 and "`"'
MARKDOWN = {
    "index.md": "# Teapot\n\nRead the [guide](guide/brewing.md#water-temperature).\n",
    "guide/brewing.md": f"""# Brewing

Start with fresh leaves and `snake_case`.

## Water temperature

| Tea | Degrees |
|---|---|
| Green | 80 |

## Café notes

```python
{CODE}
```

## Notes

First.

### Notes

Second, about oolong.
""",
}
RST = {
    "conf.py": "project = 'Teapot'",
    "index.rst": (
        "Teapot\n======\n\nRead the :ref:`guide <water-temperature>`.\n\n.. toctree::\n   :hidden:\n\n  "
        " guide/brewing\n"
    ),
    "guide/brewing.rst": """Brewing
=======

Start with fresh leaves and ``snake_case``.

.. _water-temperature:

Water temperature
-----------------

===== =======
Tea   Degrees
===== =======
Green 80
===== =======

Café notes
----------

.. code-block:: python
   :linenos:

"""
    + "".join(f"   {line}\n" for line in CODE.splitlines())
    + (
        "\nNotes\n-----\n\nFirst.\n\nNotes\n~~~~~\n\nSecond, about oolong.\n\n.. py:function:: "
        "steep(minutes)\n\n   Waits patiently.\n"
    ),
}


def mkdocs(folder, theme="mkdocs"):
    write(folder / "docs", MARKDOWN)
    write(
        folder,
        {
            "mkdocs.yml": (
                f"site_name: Teapot\nsite_url: {BASE}\ntheme: {theme}\nmarkdown_extensions: "
                f"[{{toc: {{permalink: true}}}}]"
            )
        },
    )
    return [sys.executable, "-m", "mkdocs", "build", "-q", "-d", "built"]


def sphinx(folder):
    write(folder / "docs", RST)
    return [sys.executable, "-m", "sphinx", "-q", "docs", "built"]


def vitepress(folder):
    modules = programs.npm("vitepress", ["vitepress@1.6.4"])
    config = (
        "export default { base: '/docs/', outDir: 'built', markdown: { lineNumbers: true }, themeConfig: { "
        "sidebar: [{ text: 'Sidebar', link: '/' }] } }"
    )
    write(folder, MARKDOWN | {".vitepress/config.mjs": config})
    (folder / "node_modules").symlink_to(modules)
    return [programs.node(), modules / "vitepress/bin/vitepress.js", "build"]


@pytest.mark.parametrize(
    "generator",
    [mkdocs, lambda folder: mkdocs(folder, "readthedocs"), sphinx, vitepress],
    ids=["mkdocs", "readthedocs", "sphinx", "vitepress"],
)
def test_real_generators(tmp_path, generator):
    subprocess.run(generator(tmp_path), cwd=tmp_path, check=True, env=programs.node_environment())
    built = Site(tmp_path / "built", tmp_path / "bundle", base_url=BASE)
    assert {article["slug"]: article["title"] for article in built.articles()} == {
        "guide/brewing": "Brewing",
        "index": "Teapot",
    }
    text = built.text("guide/brewing")
    assert text.startswith("# Brewing\n\nStart with fresh leaves and `snake_case`.\n\n## Water temperature\n")
    assert "| Tea | Degrees |\n| --- | --- |\n| Green | 80 |" in text
    assert f"```python\n{CODE}\n```" in text
    assert not re.search("Teapot|Sidebar|Previous|Search|Built with|¶|\u200b|<div", text)
    cited = [article["url"] for article in built.articles()] + re.findall(r"\]\((.*?)\)", built.text("index"))
    cited += [
        built.facts("guide/brewing", section=section["id"])["url"]
        for section in built.facts("guide/brewing")["sections"]
    ]
    cited += [built.hits("oolong")[0]["url"]]
    assert sum("#" in url for url in cited) >= 7 and len(set(cited)) >= 7
    for url in cited:
        path = tmp_path / "built" / unquote(url.removeprefix(BASE).partition("#")[0])
        page = BeautifulSoup((path / "index.html" if path.is_dir() else path).read_bytes(), "lxml")
        assert "#" not in url or page.find(id=unquote(urlsplit(url).fragment))
    if generator is sphinx:
        assert built.hits("patiently")[0]["url"] == f"{BASE}guide/brewing.html#steep"


def page(body, head=""):
    return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>"


def test_furniture_and_pages_that_are_no_content_stay_out(site):
    body = """<header><a href="/">Logo</a></header><div id="sidebar">Side</div><nav>Menu</nav>
        <h1>Home</h1><p>Write &lt;!-- this --&gt;<!-- secret --> here.</p><p># hash</p><p hidden>Hidden</p>
        <h2>No id</h2><p>walrus</p><script>code()</script><footer>Foot</footer>"""
    built = site(
        {
            "index.html": page(body, f'<link rel="canonical" href="{BASE}">'),
            "latin.html": page(
                "<h1>Café</h1>", f'<meta charset="iso-8859-1"><link rel="canonical" href="{BASE}">'
            ).encode("latin-1"),
            "old.html": page("Moved", '<meta http-equiv="Refresh" content="0; URL=/">'),
            "private.html": page("Private", '<meta name="ROBOTS" content="NOINDEX, follow">'),
            "404.html": page("Not found"),
            "status/404.html": page("<h1>About 404</h1>"),
        }
    )
    assert [(article["title"], article["url"]) for article in built.articles()] == [
        ("Home", BASE),
        ("Café", f"{BASE}latin.html"),
        ("About 404", f"{BASE}status/404.html"),
    ]
    assert built.text("index") == "# Home\n\nWrite \\<!-- this --> here.\n\n\\# hash\n\n## No id\n\nwalrus\n"
    assert built.hits("walrus")[0]["url"] == BASE
    assert dict(+built.report.left_out) == {"a redirect": 1, "noindex": 1, "an error page": 1}


def test_lists(site):
    html = '<ol start="9"><li>a<ul><li>b</li></ul></li><li><pre>c\n\n d</pre></li></ol>'
    assert site({"index.html": page(html)}).text("index") == "9. a\n   - b\n10. ```\n    c\n\n     d\n    ```\n"


def test_a_sites_own_mirrors_are_used_as_they_are(site):
    mirror = "# A\n\n* written _by hand_\n\n## Part two\n\nwalrus\n"
    html = page('<main><h1>A</h1><h2 id="p2">Part two</h2></main>')
    built = site(
        {"index.html": page("Home"), "a/index.html": html, "a.md": mirror, "b.html": html, "b.html.md": mirror},
        base_url=BASE,
    )
    assert built.text("a") == built.text("b") == mirror
    assert [hit["url"] for hit in built.hits("walrus")] == [f"{BASE}a/#p2", f"{BASE}b.html#p2"]


def test_a_markdown_folder_with_some_html_is_still_markdown(site):
    assert site({"index.html": page("Loading"), "README.md": "# A", "b.md": "# B"}).slugs() == ["README", "b"]
