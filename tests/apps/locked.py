from mcplet import Context, Server

server = Server("locked", implied_scopes={"admin": ["write"], "write": ["read"]})


@server.tool
def whoami(ctx: Context) -> str:
    return ctx.caller.subject or "nobody"


@server.tool(scopes=["write"])
def erase() -> str:
    return "erased"
