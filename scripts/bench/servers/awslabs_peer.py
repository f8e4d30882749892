from collections.abc import Callable
from functools import wraps
from typing import Any

from awslabs.mcp_lambda_handler import MCPLambdaHandler
from peer_tools import SITE_TOOLS
from shop import order


def blocking(tool: Callable[..., Any]) -> Callable[..., Any]:
    """This peer calls only plain functions. The tools never wait, so one step runs them."""

    @wraps(tool)
    def call(**arguments: Any) -> Any:
        try:
            tool(**arguments).send(None)
        except StopIteration as done:
            return done.value

    return call


server = MCPLambdaHandler("bench")
for tool in (order, *SITE_TOOLS):
    server.tool()(blocking(tool))
handler = server.handle_request
