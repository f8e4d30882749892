"""boto3 clients that give up well before the function's own timeout."""

from typing import Any

import boto3
from botocore.config import Config

PARALLEL_READS = 12


def client(service: str, *, seconds: float, attempts: int) -> Any:
    config = Config(
        connect_timeout=1,
        read_timeout=seconds,
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=PARALLEL_READS,
    )
    return boto3.Session().client(service, config=config)
