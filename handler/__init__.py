"""Stateless MCP servers for Cloudflare Workers and AWS Lambda."""

from mcplet.app import create_app, mount
from mcplet.assets import AssetStore, FolderStore
from mcplet.catalog import Cache
from mcplet.content import Audio, EmbeddedResource, Image, Message, ResourceLink, Text, ToolResult
from mcplet.context import Context
from mcplet.errors import SetupError, StoreError, ToolError
from mcplet.exchange import Caller
from mcplet.limits import RateLimiter
from mcplet.schemas import Header
from mcplet.server import Server

__all__ = [
    "AssetStore",
    "Audio",
    "Cache",
    "Caller",
    "Context",
    "EmbeddedResource",
    "FolderStore",
    "Header",
    "Image",
    "Message",
    "RateLimiter",
    "ResourceLink",
    "Server",
    "SetupError",
    "StoreError",
    "Text",
    "ToolError",
    "ToolResult",
    "create_app",
    "mount",
]
