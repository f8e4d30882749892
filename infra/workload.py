"""What gets packaged, whatever the platform."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from mcplet.settings import Settings
from mcplet.site.format import Manifest

ENTRY = "mcplet_entry"
WORKER_MODULES = ("js", "pyodide", ENTRY)  # what a Worker can import without declaring it
TOKEN, STATE_KEY = "MCP_TOKEN", "MCP_STATE_KEY"


@dataclass
class Code:
    """The user's own part of a package."""

    reference: str | None = None  # MODULE:NAME
    worker: str | None = None  # the file of a Worker's own main module
    root: Path = Path()
    files: dict[str, Path] = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)
    imports: dict[str, str] = field(default_factory=dict)  # outside packages, each with a file that imports it
    has_written_schemas: bool = False
    has_site: bool = False


@dataclass
class Workload:
    name: str
    variables: dict[str, str]  # the MCP_* settings that are no secrets
    secrets: dict[str, str | None] = field(repr=False)  # None where this shell has no value
    code: Code
    endpoint: str = "/mcp"
    manifest: Manifest | None = None
    assets: dict[str, Path] = field(default_factory=dict)  # the bundle's files and the user's own
    region: str | None = None
    architecture: str = "arm64"
    memory: int = 512
    reserved_concurrency: int | None = None
    s3: bool = False
    paid: bool = False
    wrangler: dict[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return Settings(self.variables | self.given_secrets)

    @property
    def given_secrets(self) -> dict[str, str]:
        return {name: value for name, value in self.secrets.items() if value is not None}

    def entry_module(self, adapter: str, function: str, last_line: str) -> str:
        """The module that the platform loads. It names the server `target`."""
        imports = [f"from mcplet.adapters.{adapter} import {function}"]
        if self.code.reference:
            imports.append("from {} import {} as target".format(*self.code.reference.split(":")))
            steps = []
        else:
            imports.append("from mcplet import Server")
            steps = [f"target = Server({self.name!r}, instructions={self.instructions!r})"]
        if self.manifest:
            imports.append("from mcplet.site.service import with_site")
            steps.append(f"with_site(target, {self.manifest_json!r})")
        head = [
            '"""Written by `mcplet package`."""',
            "",
            "import gc",
            "",
            "gc.disable()  # start-up makes little garbage",
            "",
        ]
        return "\n".join([*head, *imports, "", *steps, last_line, "gc.enable()", ""])

    @property
    def manifest_json(self) -> str:
        return to_json(self.manifest and self.manifest._asdict()).decode()

    @property
    def instructions(self) -> str:
        """For a server that has nothing but a site."""
        assert self.manifest
        languages = self.manifest.languages
        return (
            f"The {self.manifest.articles:,} articles of {self.manifest.title or self.name}"
            f"{' in the languages ' + ', '.join(languages) if len(languages) > 1 else ''}. "
            "Find them with search or list_articles, read them with get_article, and cite their url."
        )
