"""An existing Python Worker that gains the site tools. Run `mcplet serve --on cloudflare` in this folder."""

from typing import Any
from urllib.parse import urlsplit

from mcplet_entry import mcp  # written by `mcplet package`
from workers import Response, WorkerEntrypoint


class Default(WorkerEntrypoint):
    async def fetch(self, request: Any) -> Any:
        if urlsplit(request.url).path == "/":
            return Response("My own home page")
        return await mcp(request)  # /mcp, and the mirrors that its results cite
