"""Which axes of a model's output the data give, which they ask about, and which are summed out."""

from collections.abc import Callable
from typing import NamedTuple

from rsa_jax.data import RESULT_COLUMNS
from rsa_jax.errors import DataError, ModelError, ParameterError
from rsa_jax.inference.likelihood import Choice, Slider
from rsa_jax.model import Model
from rsa_jax.support.errors import listing, suggestion


class Asking(NamedTuple):
    """`known` are those of the `given` axes that the output is a distribution over, so that it is conditioned."""

    output: str
    axes: tuple[str, ...]
    given: tuple[str, ...]
    among: tuple[str, ...]
    known: tuple[str, ...]


def resolve(model: Model, likelihood: Choice | Slider, has_column: Callable[[str], bool], name: str) -> Asking:
    """What the table called `name` asks of the model."""
    [output] = model.check_outputs(likelihood.output)
    axes, over, among = model.outputs[output], model.over.get(output, ()), likelihood.among
    among = over[:1] if among is None else (among,) if isinstance(among, str) else tuple(among)
    for axis in among:
        if axis not in (allowed := over or axes):
            raise ParameterError(
                f"{output} is {'a distribution ' * bool(over)}over {listing(allowed)}, and not {axis!r}."
                + (suggestion(axis, allowed) or " Choose another output.")
            )
    if isinstance(likelihood, Choice) and len(among) != 1:
        raise ParameterError(f"Say which one axis of {output} people choose among ({listing(axes)}), with among=.")
    known = tuple(axis for axis in over if axis not in among and has_column(axis))
    given = (*(axis for axis in axes if axis not in (*over, *among)), *known)
    if lacking := [axis for axis in given if not has_column(axis)]:
        raise DataError(
            f"{output} depends on the {lacking[0]}, but {name} has no such column. Name yours with "
            f"columns={{{lacking[0]!r}: NAME}} (--column {lacking[0]}=NAME), or fit another of "
            f"{listing(model.over) or listing(model.outputs)}, as {type(likelihood).__name__}(OUTPUT) "
            f"(--{type(likelihood).__name__.lower()} OUTPUT)."
        )
    if taken := [axis for axis in (*given, *among) if axis in (*RESULT_COLUMNS[:4], "chosen", "endorsed", "trials")]:
        raise ModelError(f"A fit's results have a column {taken[0]!r} of their own. Give that axis another name.")
    return Asking(output, axes, given, among, known)
