"""The Lambda handler: Mangum, with one event loop and one start-up for the life of the instance."""

import asyncio
import gc
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from fastapi import FastAPI
from mangum import Mangum
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from mcplet.adapters.aws.events import Event
from mcplet.app import as_app
from mcplet.assets import AssetStore
from mcplet.lifespan import Lifespan
from mcplet.limits import RateLimiter
from mcplet.runtime import RUNTIME_KEY, Runtime
from mcplet.server import Server


class LambdaRuntime(Runtime):
    max_response = 6_000_000  # Lambda's 6 MiB, less room for headers and the envelope

    def open_assets(self) -> AssetStore:
        location = self.settings.assets or ""
        if not location.startswith("s3://"):
            return super().open_assets()
        from mcplet.adapters.aws.s3 import S3Store

        return S3Store(location)

    def open_limiter(self) -> RateLimiter | None:
        if not self.settings.rate_table:
            return None
        from mcplet.adapters.aws.dynamodb import DynamoLimiter

        return DynamoLimiter(self.settings.rate_table)

    def fits(self, body: bytes, already_sent: int = 0) -> bool:
        """The limit is on the body as a JSON string: text with its escapes, and anything else in base64."""
        room = self.max_response - already_sent
        if 6 * len(body) <= room or len(body) > room:
            return len(body) <= room
        try:
            return len(to_json(body.decode())) <= room
        except UnicodeDecodeError:
            return len(body) * 4 // 3 <= room

    async def run_sync(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """An instance serves one request at a time, so blocking holds nobody up."""
        return function(**arguments)


def lambda_handler(target: Server | FastAPI, defaults: Mapping[str, str] | None = None) -> Callable[[Any, Any], Any]:
    """A handler for Function URL, HTTP API, REST API and ALB events.

    Args:
        defaults: `MCP_*` settings that hold unless the function's environment sets them.
    """
    app = as_app(target)
    runtime = LambdaRuntime({**(defaults or {}), **os.environ})
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    lifespan = Lifespan(app)
    if app is target:
        loop.run_until_complete(lifespan.start())

    def serve(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        scope[RUNTIME_KEY] = runtime
        scope["state"] = dict(lifespan.state or ())
        return app(scope, receive, send)

    mangum = Mangum(serve, lifespan="off", custom_handlers=[Event])  # type: ignore[arg-type, list-item]
    gc.freeze()  # all that start-up made stays, so no collection needs to walk it

    def handler(event: Any, context: Any) -> Any:
        asyncio.set_event_loop(loop)  # any `asyncio.run` in this thread unsets it
        return mangum(event, context)

    return handler
