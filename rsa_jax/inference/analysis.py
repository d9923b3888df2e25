"""A model, data and options, checked and ready to fit or compare."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rsa_jax import responses
from rsa_jax.data import open_table
from rsa_jax.errors import DataError, ModelError, ParameterError
from rsa_jax.inference import asking, densities
from rsa_jax.inference.likelihood import AnyLikelihood, Choice, Likelihood, Slider, settings_of
from rsa_jax.inference.problem import LogPrior
from rsa_jax.inference.rated_items import rating_parameters
from rsa_jax.inference.unknowns import Unknown, resolve
from rsa_jax.model import Model, check_model
from rsa_jax.parameters import Parameter, check_mapping
from rsa_jax.ratings import Ratings
from rsa_jax.support.errors import listing
from rsa_jax.support.tables import Source, Table, read_table


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


@dataclasses.dataclass(eq=False, repr=False)
class Analysis:
    """What `fit` takes, before any fitting: give it to `fit` or `compare`. The attributes are `fit`'s arguments."""

    model: Model
    data: Source | None
    _: dataclasses.KW_ONLY
    by: Mapping[str, str] = dataclasses.field(default_factory=dict)
    fixed: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    free: str | Iterable[str] = ()
    bounds: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    priors: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    ratings: Ratings | None = None
    likelihood: AnyLikelihood = dataclasses.field(default_factory=Likelihood)
    items: str | Iterable[str] = ()
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    labels: Mapping[Any, Any] = dataclasses.field(default_factory=dict)
    catch: Source | None = None
    scale: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        check_model(self.model)
        for name in ("by", "fixed", "bounds", "priors", "columns", "labels"):
            setattr(self, name, check_mapping(name, getattr(self, name)))
        self.free, self.items = _names(self.free), _names(self.items)
        self.likelihood = Likelihood() if self.likelihood is None else self.likelihood
        for name, value, kind in (("Ratings", self.ratings, Ratings), ("Likelihood", self.likelihood, AnyLikelihood)):
            if value is not None and not isinstance(value, kind):
                raise ParameterError(f"{name.lower()} must be made with rsa_jax.{name}(...); got {value!r:.80}.")
        keys = [*(self.ratings.keys if self.ratings else ()), *self.by.values(), *self.items]
        self.asking: asking.Asking | None = None
        if self.data is not None:
            self.data = self._open(self.data, keys, self.encoding)
        if self._is_of_an_output:
            keys = [*self._ask(), *keys]
        if self.likelihood.participants and self.ratings and self.ratings.referent == "latent":
            raise ParameterError(
                "Participant intercepts and a latent referent are crossed effects, which cannot both be summed out. "
                "Use an averaged referent; or drop the intercepts, and let bootstrap allow for participants."
            )
        self._resolve()
        if isinstance(self.data, Table):
            if self.ratings and self.is_stated and not self.has_column("prevalence"):
                raise DataError(
                    f"{self.data.name} states no prevalence, and {self.ratings.name} gives no referents. Name the "
                    "ratings' kinds (--ratings-column kind=NAME), or the prevalences (--column prevalence=NAME)."
                )
            # Overdispersion is each item's own, so items must not be pooled.
            keys += ["item"] * (self.likelihood.overdispersion and self.has_column("item"))
        self.keys: tuple[str, ...] = tuple(dict.fromkeys(keys))

    @property
    def _is_of_an_output(self) -> bool:
        """Whether the responses are choices or sliders, and not endorsements at a prevalence."""
        return not isinstance(self.likelihood, Likelihood) or "log_odds" not in self.model.outputs

    def _open(self, source: Source, keys: Sequence[str], encoding: str | None) -> Table:
        if not self._is_of_an_output:
            return open_table(source, keys, self.columns, encoding)
        roles = (*responses.ROLES, *self.model.axes, *keys)
        return read_table(source, [self.columns.get(role, role) for role in roles], encoding)

    def _ask(self) -> list[str]:
        """Settle what the data ask of the model, and return the axes that tell their cells apart."""
        if self.ratings or self.likelihood.overdispersion or self.likelihood.participants:
            raise ParameterError("Ratings of priors, overdispersion and intercepts are for endorsements. Drop them.")
        if not isinstance(self.data, Table):
            return []
        if isinstance(self.likelihood, Likelihood):
            is_rated = self.has_column("rating") and not (self.has_column("response") or self.likelihood.lapse)
            self.likelihood = Slider() if is_rated else Choice(lapse=self.likelihood.lapse)
            self.asking = asking.resolve(self.model, self.likelihood, self.has_column, self.data.name)
            if not is_rated and self.has_column(self.asking.among[0]) and not self.has_column("response"):
                raise DataError(
                    f"{self.data.name} does not show whether people were given the {self.asking.among[0]} or chose it. "
                    f"Say who chose, as likelihood=Choice({self.asking.output!r}) (--choice {self.asking.output})."
                )
        self.asking = asked = asking.resolve(self.model, self.likelihood, self.has_column, self.data.name)
        if isinstance(self.likelihood, Slider):
            return [*asked.given, *asked.among]
        if asked.among[0] in (*self.by.values(), *self.items):
            raise ParameterError(f"Cannot group by the {asked.among[0]}, which is what people choose.")
        return list(asked.given)

    def _resolve(self) -> None:
        own, noise = self.model.parameters, self.likelihood.parameters
        rated = rating_parameters(self.ratings) if self.ratings else {}
        if self.ratings:
            replaced = [name for p in own if p.name == "prior_weights" for name in (p.name, *p.replaces)]
            own = tuple(parameter for parameter in own if parameter.name not in replaced)
        self.parameters: tuple[Parameter, ...] = (*own, *noise, *rated)
        if len({parameter.name for parameter in self.parameters}) < len(self.parameters):
            raise ModelError(
                f"The model has a parameter named like one of {listing(p.name for p in (*noise, *rated))}."
            )
        families = {parameter.name: family for parameter, family in rated.items()}
        if clashes := [name for name in self.by if name in families or name in [p.name for p in noise]]:
            raise ParameterError(f"Only the model's own parameters can be grouped with by, and not {listing(clashes)}.")
        self.shared: Any = next((parameter for parameter in own if getattr(parameter, "shared", False)), None)
        if self.shared and self._is_of_an_output:
            raise ParameterError(f"{self.shared.name} can be summed out only in a fit to endorsements.")
        if self.shared and self.shared.name in (*self.by, *self.free, *self.bounds, *self.priors):
            raise ParameterError(
                f"{self.shared.name} is summed out in this model, not fitted. Set its prior with fixed."
            )
        free = [*self.free, *(parameter.name for parameter in noise if parameter.name not in self.fixed)]
        unknowns, held = resolve(self.parameters, self.by, self.fixed, free, self.bounds, self.priors)
        self.held: dict[str, np.ndarray] = held
        self.densities: dict[str, LogPrior] = {}
        settled = []
        for unknown in unknowns:
            if unknown.name in families:
                unknown = dataclasses.replace(unknown, column=families[unknown.name], rated=True)
            if unknown.name in self.priors:
                unknown, self.densities[unknown.name] = densities.resolve(unknown, self.priors[unknown.name])
            settled.append(unknown)
        self.unknowns: tuple[Unknown, ...] = tuple(settled)

    def has_column(self, role: str) -> bool:
        return role in self.columns or self.data.has(role)  # type: ignore[union-attr,operator]

    @property
    def is_stated(self) -> bool:
        """Whether the endorsements give each item's prevalence."""
        return self.ratings is None or self.ratings.referent == "stated"

    def on(self, items: Source, **changes: Any) -> "Analysis":
        """The same analysis of another table, whose columns may have their usual names or this analysis's."""
        table = self._open(items, self.keys, None)
        columns = {role: name for role, name in self.columns.items() if table.has(name)}
        apart = [name for name in self.items if table.has(columns.get(name, name))]
        return dataclasses.replace(self, data=table, columns=columns, items=apart, catch=None, **changes)

    def settings(self) -> dict[str, Any]:
        """The options as plain values. A model or a prior written in Python is only named."""

        def plain(value: Any) -> Any:
            return value if isinstance(value, str) else np.asarray(value).tolist()

        describe = getattr(self.model, "settings", None)
        return {
            "model": describe() if describe else None,
            "ratings": self.ratings.settings() if self.ratings else None,
            "likelihood": settings_of(self.likelihood),
            "by": dict(self.by),
            "fixed": {name: plain(self.held[name]) for name in self.fixed},
            "free": list(self.free),
            "bounds": {name: plain(ends) for name, ends in self.bounds.items()},
            "priors": {
                name: prior if isinstance(prior, str) else "a Python function" for name, prior in self.priors.items()
            },
            "items": list(self.items),
            "columns": dict(self.columns),
            "labels": {str(label): str(meaning) for label, meaning in self.labels.items()},
            "scale": self.scale,
        }

    def __repr__(self) -> str:
        return f"<Analysis of {getattr(self.data, 'name', 'no data')}: {listing(u.name for u in self.unknowns)}>"
