"""`mcplet deploy`: package, send, and check the result."""

import os
import time

from mcplet.errors import SetupError
from mcplet.infra import lambda_deploy, lambda_package, worker_deploy, worker_package
from mcplet.infra.deployment import Deployment, new_secrets
from mcplet.infra.workload import STATE_KEY, TOKEN, Workload
from mcplet.toolchain.check import Finding, Unreachable, check
from mcplet.toolchain.connecting import how_to_connect
from mcplet.toolchain.console import say
from mcplet.toolchain.project import Project

SETTLING_SECONDS = (0, 5, 10, 20)  # a new host name or permission takes a moment to work everywhere


def deploy(project: Project, to_cloudflare: bool, is_dry_run: bool, is_public: bool) -> bool:
    """Whether all went well."""
    workload, folder = project.workload, project.scratch / "package"
    folder.mkdir()
    new_secrets(workload, workload.secrets.keys() - {TOKEN}, False, is_public)  # what can be refused with no account
    if to_cloudflare:
        worker_package.build(workload, folder)
        if is_dry_run:
            worker_deploy.dry_run(workload, folder, say)
        else:
            return _finish(
                workload, worker_deploy.deploy(workload, folder, say, is_public=is_public), "CLOUDFLARE_API_BASE_URL"
            )
    else:
        lambda_deploy.region_of(workload)
        package = lambda_package.build(workload, folder)
        if is_dry_run:
            lambda_deploy.dry_run(workload, package, say)
        else:
            return _finish(
                workload, lambda_deploy.deploy(workload, package, say, is_public=is_public), "AWS_ENDPOINT_URL"
            )
    say(
        f"Would set the secrets {', '.join(dict.fromkeys([*workload.given_secrets, STATE_KEY]))}, and keep "
        f"any that are there."
    )
    say("It would be locked." if workload.settings.locked else "It would be public, unless it already has a token.")
    return True


def _finish(workload: Workload, deployment: Deployment, stand_in: str) -> bool:
    """`stand_in` is the variable that points the platform's tools at something other than the platform."""
    url = deployment.url
    say("Deployed." if deployment.is_changed else "Nothing has changed.")
    findings: list[Finding] = []
    if os.environ.get(stand_in):
        say(f"The server was not checked, since {stand_in} points at a stand-in.")
    elif url is None:
        raise SetupError("The platform reports no URL for the server; pass --public-url to have it checked.")
    else:
        findings = _settled_check(url, workload.secrets[TOKEN])
        for finding in findings:
            say(str(finding))
    say(f"\n{workload.name} is at {url or '(no URL was given out)'}")
    say(how_to_connect(workload.name, url or "URL", deployment.has_token, workload.settings.oauth_issuer))
    return not any(finding.verdict == "FAULT" for finding in findings)


def _settled_check(url: str, token: str | None) -> list[Finding]:
    for seconds in SETTLING_SECONDS:
        time.sleep(seconds)
        try:
            findings = list(check(url, token))
        except Unreachable as error:
            findings = [Finding("FAULT", "endpoint", str(error))]
        if not any(finding.verdict == "FAULT" for finding in findings):
            break
    return findings
