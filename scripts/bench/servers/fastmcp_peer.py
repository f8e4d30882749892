from fastmcp import FastMCP
from peer_tools import SITE_TOOLS, on_lambda
from shop import order

server = FastMCP("bench")
server.tool(order)
for tool in SITE_TOOLS:
    server.tool(tool, output_schema=None)
handler = on_lambda(server.http_app(json_response=True, stateless_http=True))
