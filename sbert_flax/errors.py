"""The errors that are the user's to fix. All derive from `ValueError`."""

from rsa_jax.support.errors import DataError, InputError

__all__ = ["DataError", "InputError", "RunError", "SettingsError"]


class SettingsError(InputError):
    """A setting that makes no sense, or that this machine cannot train."""


class RunError(InputError):
    """A run folder that is missing, damaged, or from a later release."""
