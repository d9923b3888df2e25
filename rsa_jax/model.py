"""The protocol that `sweep` and `fit` are written against: named parameters and one pure function."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from rsa_jax.errors import ModelError, ParameterError
from rsa_jax.parameters import Parameter, in_use
from rsa_jax.support.errors import listing, suggestion


class Cause(NamedTuple):
    """Why a value is undefined, as a clause, and what to do about it."""

    reason: str
    remedy: str
    whole_output: bool
    """Whether `predict` has no answer to give, and raises, rather than one with gaps."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Evaluation:
    """What a kernel returns. Every array ends in batch axes that broadcast against the parameters'.

    Attributes:
        outputs: The outputs asked for, NaN where undefined.
        undefined: For each cause that affects those outputs, the configurations where it applies.
        trusted: Whether the kernel's shortcut held throughout the batch, or `None` if it took none.
    """

    outputs: dict[str, Float[Array, "*own_then_batch"]]
    undefined: dict[Cause, Bool[Array, "*#batch"]] = dataclasses.field(default_factory=dict)
    trusted: Bool[Array, ""] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Anything that can be swept and fitted.

    Attributes:
        parameters: What can vary, with ranges and defaults.
        axes: The labels along each axis of the outputs.
        outputs: The axes of each output. A sweep returns the first by default.
        kernel: A pure function `(values, outputs, shortcut) -> Evaluation`. Each value has its own axis first, then
            batch axes that broadcast, as many for every parameter. With `shortcut=None` the kernel must be exact, in
            the values' own float type. Given a float type, it may work in that and cut corners, if it reports when
            the result cannot be trusted; the batch is then done again exactly. As a `Partial`, its tables are
            arguments of the compiled function, so models of the same size share one compilation.
        over: For each output that is a distribution, the axes across which it sums to 1.
        work: The most numbers in any table that the kernel makes for one configuration. A kernel that states this is
            split, so that a sweep does its unswept part once, and gets the names of the rest as `swept=`.
    """

    parameters: tuple[Parameter, ...]
    axes: Mapping[str, Any]
    outputs: Mapping[str, tuple[str, ...]]
    kernel: jax.tree_util.Partial
    over: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    work: int | None = None

    def apply(self, output: str | None = None, /, **values: Any) -> Float[Array, "*own"]:
        """One output at one configuration, as a pure function for `jit`, `vmap`, `grad` and NumPyro.

        Values are numbers, arrays in order or dicts by label, and only their shapes are checked. The result is exact
        in JAX's current float type, and NaN where undefined.
        """
        (output,) = self.check_outputs(output)
        given = {}
        for name, parameter in in_use(self.parameters, values).items():
            value = jnp.asarray(parameter.in_order(values.get(name, parameter.default)), dtype=float)
            if value.shape != parameter.shape:
                raise ParameterError(
                    f"{name} has shape {value.shape}, not {parameter.shape}. Use jax.vmap for a batch."
                )
            given[name] = parameter.from_traced(value)
        return self.kernel(given, (output,), None).outputs[output]

    @property
    def usual_outputs(self) -> tuple[str, ...]:
        """What a prediction holds unless others are asked for."""
        return tuple(self.outputs)

    def output_shape(self, name: str) -> tuple[int, ...]:
        """The shape of an output at one configuration."""
        return tuple(len(self.axes[axis]) for axis in self.outputs[name])

    def output_size(self, name: str) -> int:
        """The numbers in an output at one configuration."""
        return math.prod(self.output_shape(name))

    def check_outputs(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """The names asked for, each once."""
        names = [next(iter(self.outputs))] if names is None else [names] if isinstance(names, str) else list(names)
        if not names:
            raise ParameterError(f"outputs is empty. Choose from {listing(self.outputs)}.")
        for name in names:
            if name not in self.outputs:
                raise ParameterError(
                    f"The model has no output {name!r}.{suggestion(name, self.outputs)} It has {listing(self.outputs)}."
                )
        return tuple(dict.fromkeys(names))


def check_model(model: object) -> None:
    """Refuse what is not a model, such as the class in place of an instance."""
    if not isinstance(model, Model):
        raise ModelError(f"The first argument must be a model, such as rsa_jax.Generics(); got {model!r:.80}.")
