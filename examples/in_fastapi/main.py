"""An existing FastAPI app that gains the site tools at /mcp. Run `mcplet serve` in this folder."""

from fastapi import FastAPI

from mcplet import Server, mount

app = FastAPI()


@app.get("/health")
async def health() -> dict[str, bool]:
    return {"ok": True}


mount(app, Server("garden"))  # `source` in pyproject.toml gives this server its site
