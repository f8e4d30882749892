from shop import order

from mcplet import Server

server = Server("bench")
server.tool(order)
