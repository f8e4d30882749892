"""Splitting a page into its front matter and its body."""

import json
import re
import tomllib
from typing import Any, NamedTuple

import yaml

from mcplet.errors import SetupError

MAX_SIZE = 256 << 10
MAX_VALUES = 100_000  # with aliases expanded
MAX_NESTING = 50

# Every scalar stays the text that was typed: `1.10` is no float, and `No` no boolean.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_OPENING = re.compile(r"\s*(---|\+\+\+)(yaml|toml|json)?[ \t]*\n")
_CLOSING = {
    "---": re.compile(r"^(?:---+|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE),
    "+++": re.compile(r"^\+\+\++[ \t]*(?:\n|\Z)", re.MULTILINE),
}
_PAIR = re.compile(
    r"""(?:^[ \t-]*+|[{,][ \t]*)["']?([A-Za-z_][\w-]{0,40})["']?[ \t]*[:=](?=[ \t]*(.{0,500}))""", re.MULTILINE
)
_BARE = re.compile(r"[A-Za-z_][\w-]*:.*\n(?:(?:[A-Za-z_][\w-]*:|    ).*\n)*+(?=\n|\Z)")
_BARE_KEYS = {"title", "date", "draft", "status", "published"}


class FrontMatter(NamedTuple):
    fields: dict[str, Any]  # keys are in lower case, without `_` and `-`
    body: str
    fault: str | None = None  # if set, `fields` is a best guess and the block is still in the body
    kept: int = 0  # the length of that block


def _key(key: object) -> str:
    return str(key).strip().lower().replace("_", "").replace("-", "")


def mapping(value: Any) -> dict[str, Any]:
    """A nested mapping with its keys made plain, and YAML's merge key applied."""
    if not isinstance(value, dict):
        return {}
    merged = value.get("<<", [])
    fields: dict[str, Any] = {}
    for base in reversed(merged) if isinstance(merged, list) else [merged]:
        fields |= mapping(base)
    return fields | {_key(key): item for key, item in value.items()}


def _pairs(block: str) -> dict[str, Any]:
    return {_key(key): value.strip().strip("\"'") for key, value in _PAIR.findall(block)}


def _check_yaml(block: str, name: str) -> None:
    """Count the values without building them."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(block, _LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = count - before
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MAX_VALUES or len(open_nodes) > MAX_NESTING:
            raise SetupError(
                f"The front matter of {name} has over {MAX_VALUES:,} values with its aliases expanded, "
                f"or over {MAX_NESTING} levels; simplify it."
            )


def parse(block: str, name: str, is_toml: bool = False) -> dict[str, Any]:
    """Raises `ValueError` if the block is no mapping."""
    try:
        if is_toml:
            return mapping(tomllib.loads(block, parse_float=str))
        _check_yaml(block, name)
        value = yaml.load(block, _LOADER)
        if value and not isinstance(value, dict):
            raise ValueError("it is not a mapping")
        return mapping(value)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(getattr(error, "problem", error)).split())) from None
    except RecursionError:
        raise SetupError(f"The front matter of {name} is nested too deeply; simplify it.") from None


def split(text: str, name: str) -> FrontMatter:
    opening = _OPENING.match(text)
    if opening is None:
        return _without_fences(text)
    closing = _CLOSING[opening[1]].search(text, opening.end())
    if closing is None:
        block = text[opening.end() : MAX_SIZE].lstrip("\n").partition("\n#")[0]
        guessed = _pairs(block)
        return FrontMatter(guessed, text, "it is never closed" if guessed else None)
    block = text[opening.end() : closing.start()]
    if len(block) > MAX_SIZE:
        raise SetupError(f"The front matter of {name} has over {MAX_SIZE:,} characters; shorten it.")
    try:
        fields = parse(block, name, opening[1] == "+++" or opening[2] == "toml")
    except SetupError:
        raise
    except ValueError as error:
        guessed = _pairs(block)
        return FrontMatter(guessed, text, str(error), closing.end() if guessed else 0)
    if not fields and opening[1] == "---" and block.startswith("\n") and block.strip():
        return FrontMatter({}, text)  # headings between two rules, which YAML reads as comments
    return FrontMatter(fields, text[closing.end() :].lstrip("\n"))


def _without_fences(text: str) -> FrontMatter:
    """Hugo's JSON, and the `Key: value` lines of Pelican and MkDocs."""
    if re.match(r'\{\s*"', text):
        try:
            value, end = json.JSONDecoder(parse_float=str).raw_decode(text[:MAX_SIZE])
        except (ValueError, RecursionError):
            return FrontMatter(_pairs(text[:MAX_SIZE].partition("\n}")[0]), text, "it is not valid JSON")
        return FrontMatter(mapping(value), text[end:].lstrip("\n"))
    bare = _BARE.match(text, 0, MAX_SIZE)
    fields = _pairs(bare[0]) if bare else {}
    if bare and _BARE_KEYS & fields.keys():
        is_metadata = "title" in fields  # else the lines may be prose, and stay
        return FrontMatter(fields, text[bare.end() :].lstrip("\n") if is_metadata else text)
    return FrontMatter({}, text)
