"""The site tools for the peers, with their articles in memory, and how a peer's app best runs on Lambda."""

import json
from pathlib import Path
from typing import Any

ARTICLES: dict[str, str] = json.loads(Path(__file__).with_name("articles.json").read_bytes())


async def list_articles(
    cursor: str | None = None, prefix: str | None = None, tag: str | None = None, lang: str | None = None
) -> str:
    """List this site's articles with their slugs."""
    return json.dumps([slug for slug in ARTICLES if slug.startswith(prefix or "")])


async def get_article(slug: str, section: str | None = None, part: int = 1) -> str:
    """Read one article of this site as Markdown."""
    return ARTICLES[slug]


async def search(query: str, limit: int = 10, prefix: str | None = None, lang: str | None = None) -> str:
    """Search the full text of this site."""
    return json.dumps([slug for slug, text in ARTICLES.items() if query in text][:limit])


async def fetch(id: str) -> str:
    """Get the text of a search result."""
    return ARTICLES[id]


SITE_TOOLS = (list_articles, get_article, search, fetch)


def on_lambda(app: Any) -> Any:
    """With the lifespan held open, where Mangum would run it for each call."""
    import asyncio

    from mangum import Mangum

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    started = asyncio.Event()

    async def hold() -> None:
        async with app.router.lifespan_context(app):
            started.set()
            await asyncio.Event().wait()

    app.state.holder = loop.create_task(hold())
    loop.run_until_complete(started.wait())
    return Mangum(app, lifespan="off")
