"""`reproduce`: a study's published figures, beside those refitted here and those on held-out items."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from rsa_jax import studies
from rsa_jax.inference.comparison import Comparison, compare
from rsa_jax.inference.fitting import fit
from rsa_jax.inference.posterior import Posterior, sample
from rsa_jax.inference.result import Fit
from rsa_jax.parameters import check_choice
from rsa_jax.support.files import Destination

_MEASURES = ("explained", "mse", "r2")


def _flat(scores: dict[str, Any]) -> dict[str, Any]:
    """Scores under the names of both kinds. Where nothing is latent, the two are the same."""
    plain = {name: value for name, value in scores.items() if name != "conditioned"}
    kinds = {"conditioned": scores.get("conditioned", scores), "unconditioned": scores}
    return plain | {f"{name}_{kind}": own[name] for kind, own in kinds.items() for name in _MEASURES}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """The paper's model of one study: its `fit`, its `comparison` on held-out items, and any `posterior`."""

    study: studies.Study
    fit: Fit
    comparison: Comparison
    posterior: Posterior | None

    @property
    def converged(self) -> bool:
        return all(part.converged for part in (self.fit, self.comparison, self.posterior) if part)

    def to_dict(self) -> dict[str, Any]:
        fit, mode = self.fit, {"alpha": self.fit.parameters["alpha"], "log_likelihood": self.fit.log_likelihood}
        found = {
            "study": self.study.name,
            "converged": self.converged,
            "published": self.study.published,
            "map": mode | _flat(fit.in_sample) | {"on_bound": fit.on_bound, "parameters": fit.parameters},
            "held_out": {k: v for k, v in self.comparison.scores("paper").items() if k not in ("difference", "se")},
            "comparison": self.comparison.to_dict(),
            "predictions": fit.predictions.to_dict("records"),
        }
        if self.posterior:
            alpha = self.posterior.summary.set_index("name").loc["alpha"]
            moments = {
                "alpha_mean": alpha["mean"],
                "alpha_sd": alpha["sd"],
                "alpha_hdi95": [alpha["low"], alpha["high"]],
            }
            found["posterior"] = moments | _flat(self.posterior.checks) | self.posterior.to_dict()
        return found

    def table(self) -> pd.DataFrame:
        """Held-out figures first. Published ones let latent values adapt to the responses, as those beside them do."""
        found, published = self.to_dict(), self.study.published
        source = found.get("posterior", found["map"])
        rows = {
            "held out": found["held_out"],
            "in sample": {"log_score": found["map"]["log_score"], **{name: source[name] for name in _MEASURES}},
            "reproduced as published": {name: source[f"{name}_conditioned"] for name in _MEASURES},
            "published": published,
        }
        rows["reproduced as published"]["alpha"] = source.get("alpha_mean", found["map"]["alpha"])
        return pd.DataFrame(list(rows.values()), list(rows), ["log_score", *_MEASURES, "alpha"]).rename_axis("figures")

    def __repr__(self) -> str:
        return f"{self.table().to_string(float_format='{:.4g}'.format, na_rep='')}\n{self.comparison}"


def reproduce(
    study: str,
    data: Destination | None = None,
    *,
    method: str = "map",
    variants: str | Iterable[str] = (),
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
    **sampling: Any,
) -> Reproduction:
    """Fit the paper's model to `generics`, `habituals` or `causals`, and cross-validate it.

    `data` is the folder of the authors' data, which is otherwise downloaded. `method="nuts"` also draws the posterior,
    with `sampling` going to `sample`. `variants` names more of `studies.VARIANTS` to compare, or is `"all"`.
    """
    is_sampled, loaded = check_choice("method", method, ("map", "nuts")) == "nuts", studies.load(study, data)
    names = [variants] if isinstance(variants, str) else list(variants)
    analyses = {name: loaded.analysis(name) for name in ["paper", *(loaded.variants if names == ["all"] else names)]}

    def stage(index: int) -> Callable[[int, int], None] | None:
        return progress and (lambda done, total: progress(index * total + done, (2 + is_sampled) * total))

    best = fit(analyses["paper"], seed=seed, progress=stage(0))
    comparison = compare(analyses, loaded.folds, seed=seed, progress=stage(1))
    return Reproduction(
        loaded, best, comparison, sample(best, seed=seed, progress=stage(2), **sampling) if is_sampled else None
    )
