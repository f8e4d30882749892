"""Cloudflare Python Workers: `Default = entrypoint(server)`."""

from mcplet.adapters.cloudflare.bridge import entrypoint, fetch_handler

__all__ = ["entrypoint", "fetch_handler"]
