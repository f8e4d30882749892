"""JSON Schemas from type hints, in the plain form that every client reads."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from pydantic import ConfigDict, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from mcplet.errors import SetupError
from mcplet.protocol.headers import MirroredArgument

Schema = dict[str, Any]

_NAMED_CHILDREN = ("properties", "patternProperties", "dependentSchemas", "$defs")
_DATA = ("default", "const", "enum", "examples")


class Header:
    """`Annotated[str, Header("Region")]` has clients repeat an argument as the header `Mcp-Param-Region`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get_pydantic_json_schema__(self, core: Any, generate: Callable[[Any], Schema]) -> Schema:
        return generate(core) | {"x-mcp-header": self.name}


class _WithoutTitles(GenerateJsonSchema):
    """A title made from a field's name only costs the model tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe(
    kind: Any,
    owner: str,
    mode: Literal["validation", "serialization"] = "validation",
    config: ConfigDict | None = None,
) -> tuple[TypeAdapter[Any], Schema]:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(kind, config=config)
        return adapter, inline(adapter.json_schema(mode=mode, schema_generator=_WithoutTitles))
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        cause = error.message.splitlines()[0].split(". ")[0]
        raise SetupError(
            f"{owner} has a type with no JSON Schema ({cause}); use plain types, dataclasses or pydantic models."
        ) from None


def inline(schema: Schema) -> Schema:
    """Replace each `$ref`, since some clients drop a tool that has one. Only a recursive type keeps its own."""
    definitions = schema.get("$defs", {})
    recursive: list[str] = []

    def expand(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expand(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        expanded: Schema = {}
        for key, value in node.items():
            if key in _NAMED_CHILDREN:
                expanded[key] = {name: expand(child, inside) for name, child in value.items()}
            elif key != "discriminator":  # it points into $defs, and the alternatives say the same
                expanded[key] = value if key in _DATA else expand(value, inside)
        name = expanded.get("$ref", "").removeprefix("#/$defs/")
        if name not in definitions:
            return expanded
        if name in inside:
            if name not in recursive:
                recursive.append(name)
            return expanded
        del expanded["$ref"]
        return expand(definitions[name], (*inside, name)) | expanded

    result: Schema = expand({key: value for key, value in schema.items() if key != "$defs"}, ())
    for name in recursive:  # the list may grow meanwhile
        result.setdefault("$defs", {})[name] = expand(definitions[name], (name,))
    return result


def without_null(schema: Schema) -> Schema:
    """The schema of `T` in place of that of `T | None`."""
    rest = {key: value for key, value in schema.items() if (key, value) != ("default", None)}
    kinds = [kind for kind in rest.get("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) != 1:
        return rest
    del rest["anyOf"]
    return dict(kinds[0]) | rest


def mirrored_arguments(schema: Schema, owner: str) -> list[MirroredArgument]:
    """The `x-mcp-header` marks. Clients hide a tool that breaks their rules, so those are checked here."""
    found = list(_marks(schema, (), owner))
    if len({name.lower() for name, _ in found}) < len(found):
        raise SetupError(f"{owner} gives two arguments the same header name; rename one.")
    return found


def _marks(node: Any, path: tuple[str, ...] | None, owner: str) -> Iterator[MirroredArgument]:
    """`path` is None once anything but `properties` lies between the root and `node`."""
    if isinstance(node, list):
        for item in node:
            yield from _marks(item, None, owner)
    if not isinstance(node, dict):
        return
    if "x-mcp-header" in node:
        name = node["x-mcp-header"]
        if not (isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
            raise SetupError(f"{owner} has the header name {name!r}; use letters, digits and hyphens.")
        if not path or node.get("type") not in ("string", "integer", "boolean"):
            raise SetupError(
                f"{owner} puts the header {name} on something other than a plain str, int or bool argument."
            )
        yield name, path
    for key, value in node.items():
        if key in _NAMED_CHILDREN:
            for name, child in value.items():
                yield from _marks(child, (*path, name) if key == "properties" and path is not None else None, owner)
        elif key not in _DATA:
            yield from _marks(value, None, owner)


def explain(error: ValidationError, skip: int = 0) -> str:
    """Each fault with its place, and never the value."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'][skip:]))[:100] or 'value'}: {fault['msg']}" for fault in faults[:10]
    )


def checker(schema: Schema, owner: str) -> Callable[[Any], str | None]:
    """For a hand-written schema: a function that names a value's first fault. Remote `$ref`s are never fetched."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    if schema.get("type") != "object":
        raise SetupError(f'{owner} must have "type": "object" at its root.')
    dialect = validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise SetupError(f"{owner} is not a valid JSON Schema: {error.message}.") from None
    validator = dialect(schema, registry=Registry())

    def first_fault(value: Any) -> str | None:
        fault = next(validator.iter_errors(value), None)
        return (
            None
            if fault is None
            else (f"{fault.json_path}: fails {fault.validator} {str(fault.validator_value)[:200]}")
        )

    return first_fault
