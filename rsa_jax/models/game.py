"""`Game`: the standard Rational Speech Act model, with lifted variables, questions under discussion and any depth."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from rsa_jax.errors import ModelError
from rsa_jax.layers import Named, choose, log, marginal, project, update
from rsa_jax.models import game_tables, labelled
from rsa_jax.models.custom import Custom
from rsa_jax.parameters import Mixture, Parameter, Vector, check_entries, check_whole
from rsa_jax.support.errors import listing, suggestion

MOST_LEVELS = 200


@dataclasses.dataclass(frozen=True)
class _Equations:
    latents: tuple[str, ...]
    depth: int

    def __call__(self, meaning: Named, prior: Named, alpha: Named, cost: Named, **rest: Any) -> dict[str, Named]:
        cost, world = rest["cost_scale"] * cost, prior
        for latent in self.latents:
            world = world * rest[f"{latent}_weights"]
        l0 = update(rest.get("literal_prior", prior), meaning, over="state")
        s1 = choose(alpha * (log(project(l0, rest["qud"]) if "qud" in rest else l0) - cost), over="utterance")
        l1 = update(world, s1, over=["state", *self.latents])
        agents = {"l0": l0, "s1": s1, "l1": l1}
        if self.latents:
            agents |= {f"l1_{axis}": marginal(l1, keep=axis) for axis in l1.over}
        listener, prior = (
            marginal(l1, keep="state"),
            marginal(world, drop=self.latents) if len(prior.axes) > 1 else prior,
        )
        for level in range(2, self.depth + 1):
            own_alpha = alpha if rest[f"alpha{level}"] is None else rest[f"alpha{level}"]
            speaker = agents[f"s{level}"] = choose(own_alpha * (log(listener) - cost), over="utterance")
            listener = agents[f"l{level}"] = update(prior, speaker, over="state")
        names = dict.fromkeys([f"l{self.depth}", *agents])
        return {name: agents[name].transpose("utterance", "state", *self.latents) for name in names}


def _check_axes(tables: Mapping[str, xr.DataArray], latents: tuple[str, ...]) -> None:
    needs = {"meaning": ("utterance", "state"), "qud": ("qud", "state"), "cost": ("utterance",)}
    needs |= {f"{latent}_weights": (latent,) for latent in latents}
    for name, table in tables.items():
        needed = needs.get(name, ("state",))
        allowed = needed if name == "cost" else list(dict.fromkeys([*needed, "state", *latents]))
        lacking = [axis for axis in needed if axis not in table.dims]
        if unknown := [axis for axis in table.dims if axis not in allowed]:
            advice = suggestion(unknown[0], lacking or allowed)
            if not (advice or lacking or name == "cost"):
                advice = f" If it is a lifted variable, declare it: latents={{{unknown[0]!r}: None}} (--latent NAME)."
            raise ModelError(f"{name} has an axis {unknown[0]!r}, but can be over only {listing(allowed)}.{advice}")
        if lacking:
            raise ModelError(f"{name} needs an axis {lacking[0]!r}, but is over {listing(table.dims) or 'none'}.")
    for latent in latents:
        if not any(latent in table.dims for name, table in tables.items() if name != f"{latent}_weights"):
            raise ModelError(f"No table has an axis for the latent {latent!r}, so nothing depends on it. Drop it.")


def _check_values(tables: Mapping[str, xr.DataArray]) -> None:
    for name, table in tables.items():
        values = labelled.numbers(name, table)
        if name == "qud":
            continue
        if table.dtype.kind not in "biuf":
            raise ModelError(f"{name} must hold numbers or truth values, but holds {table.values.flat[0]!r}.")
        if (bad := ~np.isfinite(values) | ((values < 0) & (name != "cost"))).any():
            limits = "finite" if name == "cost" else "finite, and 0 or more"
            raise ModelError(f"{name} is {values[bad][0]:g} at {labelled.place(table, bad)}. It must be {limits}.")
        if name != "cost" and not values.any():
            raise ModelError(f"{name} is 0 everywhere, so nothing is possible. Give something a positive value.")


def _check_coverage(meaning: xr.DataArray, qud: xr.DataArray | None) -> None:
    """Refuse an utterance or a state that could never take part."""
    true = meaning > 0
    if silent := _where_false(true, "utterance"):
        raise ModelError(f"The utterance {silent} is true of no state. Correct its meaning, or drop it.")
    described = true.any([axis for axis in true.dims if axis != "state"])
    if qud is not None:
        # A false utterance can still answer the question, as in hyperbole.
        cells = labelled.numbers("qud", qud.transpose(..., "state")).reshape(-1, len(described))
        described = described.copy(data=np.any([np.isin(row, row[described.values]) for row in cells], axis=0))
    if unsaid := _where_false(described, "state"):
        raise ModelError(
            f"No utterance describes the state {unsaid}, so a speaker there has nothing to say. Correct the meanings, "
            "or add an utterance that is always true, such as silence."
        )


def _where_false(true: xr.DataArray, axis: str) -> str:
    somewhere = true.any([other for other in true.dims if other != axis]).values
    return listing(map(repr, true.get_index(axis)[~somewhere]), 4)


def _weights(name: str, table: xr.DataArray, axis: str, late: bool) -> Mixture | xr.DataArray:
    """A parameter; or, for weights that depend on something else, a fixed table of conditional probabilities."""
    if table.ndim == 1:
        return Mixture(default=table, free=False, late=late)
    if (empty := (total := table.sum(axis)) == 0).any():
        raise ModelError(f"{name} gives no {axis} any weight at {labelled.place(total, empty.values)}.")
    return table / total


class Game(Custom):
    """A literal listener, a speaker who reasons about them, a listener who reasons about that speaker, and so on.

        l0(state | u, latents) ∝ literal_prior(state) × meaning(u, state, latents)
        s1(u | state, latents) ∝ exp(alpha × (log l0(the state's answer to the qud | u, latents) − cost(u)))
        l1(state, latents | u) ∝ prior(state) × weights(latents) × s1(u | state, latents)

    Each table is a `DataArray`, a DataFrame, or the path of a CSV or xlsx file. One with a single axis may also be a
    dict by label, or a list in the meaning's order. Tables are matched by label.

    Args:
        meaning: Truth values or degrees, over `utterance`, `state` and any latents.
        prior: Weights over `state` (default: equal). It may depend on latents, and is then no parameter.
        latents: Each lifted variable's weights by name, or `None` for equal ones. They are summed out after L1.
        literal_prior: L0's prior, which may depend on latents (default: `prior`).
        qud: Over `qud` and `state`, with equal labels for states that answer that question alike.
        depth: The deepest level. Level 2 adds `s2`, `l2` and the parameter `alpha2` (default: `alpha`), and so on.
        cost: The default of the parameter `cost`, over `utterance` (default: 0).
        encoding: The files' text encoding, if the guess is wrong.

    Its parameters are `alpha`, `cost`, `cost_scale` (which multiplies it), `prior`, and `<latent>_weights`.
    """

    def __init__(
        self,
        meaning: Any,
        prior: Any = None,
        latents: Mapping[str, Any] | None = None,
        literal_prior: Any = None,
        qud: Any = None,
        depth: int = 1,
        *,
        cost: Any = None,
        encoding: str | None = None,
    ) -> None:
        depth = check_whole("depth", depth, 1, MOST_LEVELS)
        if not isinstance(latents or {}, Mapping) or {"utterance", "state"} & set(latents or {}):
            raise ModelError(f"latents must map names other than utterance and state to weights; got {latents!r:.80}.")
        weights = dict(latents or {}) | ({"qud": (latents or {}).get("qud")} if qud is not None else {})
        lifted = tuple(weights)
        given = {"meaning": (meaning, "state"), "prior": (prior, "state"), "literal_prior": (literal_prior, "state")}
        given |= {"qud": (qud, "state"), "cost": (cost, "utterance")}
        given |= {f"{latent}_weights": (source, latent) for latent, source in weights.items()}
        given = {name: pair for name, pair in given.items() if pair[0] is not None or name == "meaning"}
        tables = game_tables.read_all(given, lifted, encoding)
        _check_axes(tables, lifted)
        axes, tables = labelled.aligned(tables)
        check_entries("This game", {axis: len(labels) for axis, labels in axes.items()})
        _check_values(tables)
        _check_coverage(tables["meaning"], tables.get("qud"))
        object.__setattr__(self, "_given", (tables, lifted, depth))

        inputs: dict[str, Any] = {
            name: table.transpose("utterance", "state", *lifted, missing_dims="ignore")
            for name, table in tables.items()
        }
        inputs["alpha"] = Parameter(default=1, low=0, fit_bounds=(0, 20), late=True)
        for level in range(2, depth + 1):
            inputs[f"alpha{level}"] = dataclasses.replace(inputs["alpha"], default=None)
        costs = inputs.pop("cost", xr.DataArray(np.zeros(len(axes["utterance"])), dims="utterance"))
        inputs["cost"] = Vector(default=costs, relative=True, free=False, late=True)
        inputs["cost_scale"] = Parameter(default=1, fit_bounds=(0, 10), free=False, late=True)
        for name, axis in {"prior": "state", **{f"{latent}_weights": latent for latent in lifted}}.items():
            table = inputs.pop(name, xr.DataArray(np.ones(len(axes[axis])), dims=axis))
            inputs[name] = _weights(name, table, axis, late=name != "prior" or literal_prior is not None)
        self._build(_Equations(lifted, depth), inputs, identity=None)

    def settings(self) -> dict[str, Any]:
        """The game's size, as plain values."""
        return {"game": {axis: len(labels) for axis, labels in self.axes.items()}, "depth": self._given[2]}  # type: ignore[attr-defined]

    def to_dict(self) -> dict[str, Any]:
        """The whole game as plain values, for `from_dict`."""
        tables, lifted, depth = self._given  # type: ignore[attr-defined]
        return {
            "axes": {axis: list(labels) for axis, labels in self.axes.items()},
            "tables": {
                name: [list(table.dims), labelled.numbers(name, table).tolist()] for name, table in tables.items()
            },
            "latents": list(lifted),
            "depth": depth,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Game":
        """The game that `to_dict` describes."""
        tables: dict[str, Any] = {
            name: labelled.table(values, **{axis: saved["axes"][axis] for axis in dims})
            for name, (dims, values) in saved["tables"].items()
        }
        latents = {latent: tables.pop(f"{latent}_weights", None) for latent in saved["latents"]}
        return cls(latents=latents, depth=saved["depth"], **tables)
