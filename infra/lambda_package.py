"""A Lambda zip, with templates that deploy it."""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mcplet.errors import SetupError
from mcplet.infra import contents, programs
from mcplet.infra.workload import ENTRY, STATE_KEY, TOKEN, WORKER_MODULES, Workload

PYTHON = "3.13"
ASSETS = "mcplet_assets"

MAX_UNPACKED = 250 << 20
MAX_UPLOAD = 50_000_000  # of a zip that Terraform or the console sends directly

_WHEELS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}  # Amazon Linux 2023


class Package(NamedTuple):
    zip: Path
    version: str  # of the code
    content: dict[str, Path]  # what belongs in S3
    content_version: str


def version_of(files: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(name.encode() + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:20]


def compile_bytecode(folder: Path) -> None:
    """Lambda cannot write it, and without it a cold start takes twice as long. A file that fails to compile
    is left to fail when it is imported, since packages ship samples and templates that never are."""
    script = "import compileall, py_compile, sys; compileall.compile_dir(sys.argv[1], ddir='/var/task', quiet=2, "
    script += "workers=0, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)"
    command: list[str | Path] = [programs.python(PYTHON), "-S", "-c", script, folder]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    programs.run(command, "Could not compile the function", env=clean | {"PYTHONHASHSEED": "0"})


def _fill(workload: Workload, task: Path, in_s3: bool, is_native: bool) -> str:
    settings, code = workload.settings, workload.code
    uses_aws = in_s3 or bool(settings.limits)
    is_users_own = bool({"boto3", "botocore"} & code.imports.keys()) or any(
        "boto" in line for line in code.requirements
    )
    needs = ["mangum", *["boto3"] * (uses_aws or is_users_own), *["pyjwt[crypto]"] * bool(settings.oauth_issuer)]
    options = [
        "--python-version",
        PYTHON,
        *([] if is_native else ["--python-platform", _WHEELS[workload.architecture]]),
    ]
    failure = f"A dependency has no wheel for Lambda (Python {PYTHON} on {workload.architecture})"
    contents.install(workload, task, "aws", needs, options, failure)
    if not is_users_own:  # botocore describes four hundred services
        for service in task.glob("botocore/data/*/"):
            if service.name not in ("s3", "dynamodb", "sts"):
                shutil.rmtree(service)
    contents.check_imports(workload, task, ["workers", *WORKER_MODULES] if code.worker else ())  # unused on Lambda
    for name in code.files:
        if (task / name.partition("/")[0].removesuffix(".py")).exists() or (task / name).exists():
            raise SetupError(f"Your {name} has the name of a dependency; rename it.")
    contents.copy_files(code.files, task)
    folder = (
        "" if in_s3 or not workload.assets else f' | {{"MCP_ASSETS": __file__.removesuffix("{ENTRY}.py") + "{ASSETS}"}}'
    )
    entry = workload.entry_module(
        "aws", "lambda_handler", f"handler = lambda_handler(target, {workload.variables!r}{folder})"
    )
    (task / f"{ENTRY}.py").write_text(entry, encoding="utf-8")
    sources = contents.files_in(task)
    compile_bytecode(task)
    return version_of(sources)


def _zip(files: Mapping[str, Path], path: Path) -> None:
    """The same files give the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, source in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100755 << 16
            archive.writestr(entry, source.read_bytes(), zipfile.ZIP_DEFLATED)


def build(workload: Workload, out: Path, *, is_native: bool = False) -> Package:
    """`out` is empty. `is_native` takes wheels for this machine, to run the function here."""
    archive = out / "function.zip"
    for in_s3 in (workload.s3 and bool(workload.assets), True):
        with tempfile.TemporaryDirectory(prefix="mcplet-") as scratch:
            task = Path(scratch)
            version = _fill(workload, task, in_s3, is_native)
            files = contents.files_in(task)
            size = contents.size_of(files.values())
            if size > MAX_UNPACKED:
                largest = contents.largest_part(task)
                raise SetupError(
                    f"The function has {size >> 20} MiB, over Lambda's 250; the largest part is {largest}."
                )
            riding = {} if in_s3 else {f"{ASSETS}/{name}": path for name, path in workload.assets.items()}
            if size + contents.size_of(riding.values()) <= MAX_UNPACKED:
                _zip(files | riding, archive)
                if not riding or archive.stat().st_size <= MAX_UPLOAD:
                    break
    content_version = version_of(workload.assets)
    package = Package(archive, version + content_version[:8], workload.assets if in_s3 else {}, content_version)
    _write_templates(workload, package, out)
    return package


def parameter_of(secret: str) -> str:
    return {TOKEN: "Token", STATE_KEY: "StateKey"}.get(secret) or "Secret" + secret.title().replace("_", "")


def template(workload: Workload, package: Package) -> dict[str, Any]:
    """The SAM template, with this package's settings as its defaults."""
    document: dict[str, Any] = yaml.safe_load((contents.TEMPLATES / "template.yaml").read_bytes())
    parameters = document["Parameters"]
    defaults = {
        "Architecture": workload.architecture,
        "Memory": workload.memory,
        "ContentPrefix": package.content_version if package.content else "",
        "RateLimitTable": "true" if workload.settings.limits else "false",
        "ReservedConcurrency": -1 if workload.reserved_concurrency is None else workload.reserved_concurrency,
    }
    for name, value in defaults.items():
        parameters[name]["Default"] = value
    variables = document["Resources"]["Function"]["Properties"]["Environment"]["Variables"]
    for secret in sorted(workload.secrets.keys() - {TOKEN, STATE_KEY}):
        parameters[parameter_of(secret)] = {"Type": "String", "NoEcho": True, "Description": secret}
        variables[secret] = {"Ref": parameter_of(secret)}
    document["Outputs"]["Endpoint"]["Value"] = {"Fn::Sub": "${Url.FunctionUrl}" + workload.endpoint[1:]}
    return document


def _write_templates(workload: Workload, package: Package, out: Path) -> None:
    document = template(workload, package)
    if workload.secrets.get(TOKEN) is not None:  # packaged with a token, so it must not go up without one
        document["Parameters"]["Token"] = {"Type": "String", "NoEcho": True, "MinLength": 1, "Description": "MCP_TOKEN"}
    (out / "template.yaml").write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    if workload.settings.oauth_issuer:
        shutil.copyfile(contents.TEMPLATES / "cloudfront.yaml", out / "cloudfront.yaml")
    contents.copy_files(package.content, out / "content")
    contents.copy_files(contents.files_in(contents.TEMPLATES / "terraform"), out / "terraform")
    values = {
        "name": workload.name,
        "architecture": workload.architecture,
        "memory": workload.memory,
        "endpoint": workload.endpoint,
        "needs_token": workload.secrets.get(TOKEN) is not None,
        "rate_limit_table": bool(workload.settings.limits),
        "reserved_concurrency": -1 if workload.reserved_concurrency is None else workload.reserved_concurrency,
    } | ({"content": "../content", "content_prefix": package.content_version} if package.content else {})
    (out / "terraform" / "mcplet.auto.tfvars.json").write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")
