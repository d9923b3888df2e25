"""Dependencies that only some jobs need."""

import importlib.util

from rsa_jax.support.errors import InputError


def require(module: str, job: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise InputError(f"{job} needs the {extra} extra. Install it with pip install '.[{extra}]' in the clone.")
