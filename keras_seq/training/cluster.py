"""Reads `TF_CONFIG`, the description of a job on several machines."""

import json
import os
import re
from typing import NamedTuple

from keras_seq.errors import InputError

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
_ROLES = ("chief", "worker")  # in the order of their ranks


class Cluster(NamedTuple):
    workers: int = 1
    rank: int = 0  # 0 is the chief


def read_cluster() -> Cluster:
    text = os.environ.get("TF_CONFIG") or "{}"

    def config_error(cause: str) -> InputError:
        return InputError(f"TF_CONFIG {cause}. Unset it to train alone, or write it as {_EXAMPLE}")

    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise config_error(f"is not JSON ({error})") from error
    if config == {}:
        return Cluster()
    parts = [config.get(key) if isinstance(config, dict) else None for key in ("cluster", "task")]
    cluster, task = parts
    if not isinstance(cluster, dict) or not isinstance(task, dict):
        raise config_error('needs the two objects "cluster" and "task"')
    for role, addresses in cluster.items():
        if role not in _ROLES:
            raise config_error(f'has the role "{role}", and only "chief" and "worker" are used')
        if not isinstance(addresses, list) or not all(map(_is_address, addresses)):
            raise config_error(f'needs a list of "host:port" under "{role}"')
    all_addresses = [address for role in _ROLES for address in cluster.get(role, [])]
    if len(set(all_addresses)) < len(all_addresses) or len(cluster.get("chief", [])) > 1:
        raise config_error("lists an address twice, or more than one chief")
    role, index = task.get("type"), task.get("index")
    if type(index) is not int:
        raise config_error(f"has the index {index!r}, which must be a whole number without quotes")
    if role not in _ROLES or not 0 <= index < len(cluster.get(role, [])):
        raise config_error(f"names the task {role!r} with index {index!r}, which its cluster lacks")
    return Cluster(len(all_addresses), all_addresses.index(cluster[role][index]))


def _is_address(address: object) -> bool:
    match = isinstance(address, str) and re.fullmatch(r"\S+:(\d{1,5})", address)
    return bool(match and 0 < int(match[1]) < 2**16)
