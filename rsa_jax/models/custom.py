"""`Custom`: a user's own function of the layers, as a model."""

import dataclasses
import inspect
import numbers
import uuid
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jax.typing import DTypeLike
from jaxtyping import Array

from rsa_jax.blocks import Block, combine
from rsa_jax.errors import ModelError, ParameterError
from rsa_jax.logspace import Weights
from rsa_jax.model import Cause, Evaluation, Model
from rsa_jax.models import labelled
from rsa_jax.named import Named
from rsa_jax.parameters import Parameter, Vector, check_entries, in_use, merged
from rsa_jax.support.errors import listing, suggestion
from rsa_jax.sweeps.single import predict

_LOG = "log_"


@dataclasses.dataclass(frozen=True)
class _Input:
    name: str
    axes: tuple[str, ...]
    can_be_negative: bool


@dataclasses.dataclass(frozen=True)
class _Kernel:
    """A function of the layers under the model protocol. Kernels that are equal share their compiled code."""

    function: Callable[..., Any]
    inputs: tuple[_Input, ...]
    labels: tuple[tuple[str, tuple[Any, ...]], ...]
    identity: Hashable

    def run(self, given: Mapping[str, Any], hasty: Sequence[str] = ()) -> dict[str, Named]:
        labels, arguments = dict(self.labels), {}
        for one in self.inputs:
            value, axes = given.get(one.name), {axis: labels[axis] for axis in one.axes}
            if isinstance(value, Weights):
                plain, logs = (form if axes else form[0] for form in (value.times(), value.log))
                value = Named(Block(plain, axes), Block(logs, axes), over=one.axes)
            elif value is not None:
                value = Named.of(value, axes, can_be_negative=one.can_be_negative)
            arguments[one.name] = value.hasty() if value is not None and one.name in hasty else value
        try:
            found = self.function(**arguments)
        except TypeError as error:
            if Named.__name__ not in str(error):
                raise
            raise ModelError(
                "A table went to a function that knows nothing of its axes, such as one of jax.numpy or math. Use "
                "NumPy's or those of rsa_jax.layers, or call it through layers.apply(function, table)."
            ) from error
        found = found if isinstance(found, Mapping) else {"output": found}
        if not found or not all(isinstance(name, str) and isinstance(one, Named) for name, one in found.items()):
            raise ModelError(f"The function must return its tables by name, as {{'l1': l1}}; got {found!r:.120}.")
        return dict(found)

    def __call__(
        self,
        tables: dict[str, Array],
        values: dict[str, Any],
        outputs: tuple[str, ...],
        shortcut: DTypeLike | None,
        swept: Sequence[str] = (),
    ) -> Evaluation:
        is_hasty = shortcut is not None and np.dtype(shortcut) == np.float32
        found = self.run(tables | values, swept if is_hasty else ())
        name, value = next(iter(values.items()))
        own = next(one.axes for one in self.inputs if one.name == name)
        batch_rank = value.log.ndim - 1 if isinstance(value, Weights) else value.ndim - len(own)
        arrays, causes, flags = {}, {}, []
        for name in outputs:
            table = found[name if name in found else name.removeprefix(_LOG)]
            block = table.plain if name in found else table.log_block
            # A hasty distribution is not trusted if it has any NaN.
            if block.trusted is None or not table.over:
                causes[_not_a_number(name)] = combine(jnp.isnan, block).reduced(jnp.any, list(block.axes))
            if gaps := table.undefined:
                block = combine(lambda values, gaps: jnp.where(gaps, jnp.nan, values), block, gaps)
                some, every = (gaps.reduced(reduction, list(gaps.axes)) for reduction in (jnp.any, jnp.all))
                causes[_nothing_possible(name, table, False)] = combine(jnp.not_equal, some, every)
                causes[_nothing_possible(name, table, True)] = every
            arrays[name] = block.spread(table.axes, batch_rank)
            flags += [] if block.trusted is None else [block.trusted]
        undefined = {cause: where.spread((), batch_rank) for cause, where in causes.items()}
        return Evaluation(arrays, undefined, jnp.stack(flags).all() if flags else None)


def _not_a_number(name: str) -> Cause:
    return Cause(f"{name} comes of something like 0 / 0 or a negative probability", "Check its equations.", False)


def _nothing_possible(name: str, table: Named, anywhere: bool) -> Cause:
    return Cause(
        f"{name} finds no {' and '.join(table.over) or 'case'} possible{' anywhere' * anywhere}",
        "Check the meanings, and that no prior is all zeros.",
        anywhere,
    )


def _check_arguments(function: Callable[..., Any], inputs: Mapping[str, Any]) -> None:
    if not callable(function):
        raise ModelError(f"Custom takes a function, and then its tables and parameters by name; got {function!r:.80}.")
    signature = inspect.signature(function)
    try:
        signature.bind(**inputs)
    except TypeError as error:
        unknown = [name for name in inputs if name not in signature.parameters]
        hint = suggestion(unknown[0], signature.parameters) if unknown else ""
        raise ModelError(
            f"The function takes {listing(signature.parameters, 30)}, but was given {listing(inputs, 30) or 'nothing'} "
            f"({error}).{hint}"
        ) from None


def _parameter(name: str, declared: Any, default: xr.DataArray | None, axes: Mapping[str, pd.Index]) -> Parameter:
    if isinstance(declared, numbers.Real):
        declared = Parameter(default=float(declared), free=False)
    if not isinstance(declared, Parameter):
        raise ModelError(
            f"{name} must be a DataArray, a number, or a parameter such as rsa_jax.Parameter(default=1); got a "
            f"{type(declared).__name__}. rsa_jax.table gives axes to lists."
        )
    parameter = dataclasses.replace(declared, name=name)
    if isinstance(parameter, Vector):
        if default is None or default.ndim != 1:
            raise ModelError(f"The default of {name} must be a table with one axis, as rsa_jax.table(1, state=[...]).")
        axis, values = str(default.dims[0]), tuple(labelled.numbers(name, default).tolist())
        parameter = dataclasses.replace(parameter, axis=axis, labels=tuple(axes[axis]), default=values)
    try:
        if parameter.default is not None:
            parameter.check_one(parameter.default)
    except ParameterError as error:
        raise ModelError(f"The default of {error}") from None
    return parameter


class Custom(Model):
    """Your own function of `rsa_jax.layers`, ready for `predict`, `sweep`, `fit`, `sample` and `compare`.

    Args:
        function: Takes each input as a `Named`, and returns a dict of them: the outputs. A sweep returns the first by
            default. Each output that cannot be negative also has a `log_` twin.
        **inputs: One for each of the function's arguments. A `DataArray` is a fixed table. A `Parameter`,
            `Probability`, `Vector` or `Mixture` can be swept, and `fit` frees it. A number can be swept, and is held.
    """

    def __init__(self, function: Callable[..., Any], /, **inputs: Any) -> None:
        _check_arguments(function, inputs)
        # Compiled code is never shared with another model, as the function may read variables that have since changed.
        self._build(function, inputs, identity=uuid.uuid4())

    def _build(self, function: Callable[..., Any], inputs: Mapping[str, Any], identity: Hashable) -> None:
        held = {name: one.default if isinstance(one, Vector) else one for name, one in inputs.items()}
        axes, arrays = labelled.aligned({name: one for name, one in held.items() if isinstance(one, xr.DataArray)})
        tables = {n: labelled.numbers(n, arrays[n]) for n, one in inputs.items() if isinstance(one, xr.DataArray)}
        parameters = [_parameter(n, one, arrays.get(n), axes) for n, one in inputs.items() if n not in tables]
        if not (usual := in_use(parameters, ())):
            raise ModelError("A model needs at least one parameter with a default, such as alpha=1.")
        described = [_Input(name, arrays[name].dims, bool(values.min() < 0)) for name, values in tables.items()]  # type: ignore[arg-type]
        described += [_Input(p.name, (p.axis,) if isinstance(p, Vector) else (), p.low < 0) for p in parameters]
        kernel = _Kernel(function, tuple(described), tuple((axis, tuple(axes[axis])) for axis in axes), identity)

        found: dict[str, Named] = {}

        def trace(given: dict[str, Any]) -> None:
            found.update(kernel.run(given))

        defaults = {name: p.from_host(np.asarray(p.default, float)) for name, p in usual.items()}
        with jax.enable_x64(True):
            steps = jax.make_jaxpr(trace)(tables | defaults).eqns
        sizes = [getattr(variable.aval, "size", 1) for step in steps for variable in step.outvars]
        work = max([1, *sizes, *(table.plain.values.size for table in found.values())])
        check_entries("The model's largest table", {"in all": work})
        for table in found.values():
            axes |= {axis: labelled.index_of(labels) for axis, labels in table.axes.items() if axis not in axes}
        if clashes := [name for name in found if name in axes or name in [p.name for p in parameters]]:
            raise ModelError(f"The output {clashes[0]!r} has the name of an axis or a parameter. Rename it.")
        if clashes := [p.name for p in parameters if p.name in axes]:
            raise ModelError(f"The parameter {clashes[0]!r} has the name of an axis. Rename one of them.")
        twins = {_LOG + name: table for name, table in found.items() if table.logs and _LOG + name not in found}
        super().__init__(
            parameters=tuple(parameters),
            axes=axes,
            outputs={name: tuple(table.axes) for name, table in (found | twins).items()},
            kernel=jax.tree_util.Partial(kernel, tables),
            over={name: table.over for name, table in found.items() if table.over},
            work=work,
        )
        object.__setattr__(self, "_usual", tuple(found))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{axis}: {len(labels)}" for axis, labels in self.axes.items())
        names = listing(parameter.name for parameter in self.parameters)
        return f"<{type(self).__name__} ({sizes}) with parameters {names} and outputs {listing(self.usual_outputs)}>"

    @property
    def usual_outputs(self) -> tuple[str, ...]:
        return self._usual  # type: ignore[attr-defined]

    def predict(
        self, parameters: Mapping[str, Any] | None = None, *, outputs: str | Sequence[str] | None = None, **values: Any
    ) -> xr.Dataset:
        """The outputs at one configuration, in float64 (default: all but the `log_` twins).

        A distribution in which nothing is possible is NaN, with a warning that says where.
        """
        return predict(self, merged(parameters, values), outputs)
