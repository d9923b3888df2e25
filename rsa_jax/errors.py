"""What the library raises and warns. Every error here is a `ValueError`."""

from rsa_jax.support.errors import DataError, InputError

__all__ = [
    "DataError",
    "InputError",
    "ModelError",
    "ParameterError",
    "ResultWarning",
    "TooLargeError",
    "UndefinedError",
]


class ModelError(InputError):
    """Bins, thresholds or sigs that do not make a model."""


class ParameterError(InputError):
    """A parameter or option with an unknown name, the wrong shape or a value out of range."""


class UndefinedError(InputError):
    """Valid parameters at which the model has no answer."""


class TooLargeError(InputError):
    """A job past the memory available or a stated limit."""


class ResultWarning(UserWarning):
    """A result that has undefined values, or a fit that did not converge."""
