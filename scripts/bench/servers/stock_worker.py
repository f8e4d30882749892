"""FastAPI behind the Workers SDK's own bridge. It checks nothing of the protocol."""

from dataclasses import asdict

from fastapi import FastAPI, Request, Response
from pydantic_core import from_json, to_json
from shop import order
from workers import asgi

app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
TOOLS = to_json(
    {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "order", "inputSchema": {"type": "object"}}]}}
)


@app.post("/mcp")
async def endpoint(request: Request) -> Response:
    call = from_json(await request.body())
    if call["method"] == "tools/list":
        return Response(TOOLS, media_type="application/json")
    result = {"content": [], "structuredContent": asdict(await order(**call["params"]["arguments"]))}
    return Response(to_json({"jsonrpc": "2.0", "id": call["id"], "result": result}), media_type="application/json")


Default = asgi.entrypoint(app)
