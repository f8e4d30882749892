"""Prints the tables of docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from bench import against_lambda, against_workerd, at_scale

parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("--only", choices=["lambda", "workerd", "guards", "search"])
parser.add_argument("--rounds", type=int, default=1000)
parser.add_argument("--sites", type=Path, default=Path("../shared/sites"), help="holds tldr.tar.xz and scifact.tar.xz")
parser.add_argument("--chart", type=Path, help="where to write the README's chart")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory(prefix="mcplet-bench-") as folder:
    if arguments.only in (None, "lambda"):
        against_lambda.main(Path(folder), arguments.rounds, arguments.chart)
    if arguments.only in (None, "workerd"):
        against_workerd.main(Path(folder), arguments.rounds)
    if arguments.only in (None, "guards"):
        against_workerd.guarded(Path(folder), arguments.rounds)
    if arguments.only in (None, "search"):
        if not arguments.sites.is_dir():
            raise SystemExit(
                f"The search benchmark needs real sites, and {arguments.sites} is no folder; pass --sites."
            )
        at_scale.main(Path(folder), arguments.rounds, arguments.sites)
