"""The `ratings=` of a fit: a table of prevalence ratings, and the choice of how it becomes priors and referents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rsa_jax import cell_values
from rsa_jax.data import Columns
from rsa_jax.errors import DataError, ParameterError
from rsa_jax.parameters import Parameter, check_choice, check_mapping
from rsa_jax.support.tables import Source, read_table

FORMS = ("histogram", "beta", "frequency")
REFERENTS = ("averaged", "point", "latent", "stated")
_ROLES = ("property", "kind", "prevalence", "share", "log_rate", "stratum", "participant", "pass")
# Where rated shares of exactly 0 and 1 are moved, as in Tessler and Goodman's study of habituals.
_SHARE_MARGIN = 1e-4


class Ratings:
    """Ratings of how prevalent each property is in many kinds. All of a property's ratings make its prior.

    Args:
        source: A path or DataFrame with `property`, `kind` and `prevalence`, one rating a row.
        form: `"histogram"`; `"beta"`, a mixture of two Betas for each property and a Beta for each referent; or
            `"frequency"`, for habits, whose table has `property`, `share`, `log_rate` and perhaps `stratum`.
        referent: What the speaker takes an item's prevalence to be, from the ratings of its own kind: `"averaged"`
            over their distribution, their mean as a `"point"`, or one `"latent"` bin for all responses. `"stated"`
            reads it from the endorsements' `prevalence`, and is the default for a table without `kind`.
        joint: Whether endorsements also inform the ratings' parameters. Otherwise those are fitted first and held.
        clip: Beta densities are taken at ratings clipped to [clip, 1 − clip].
        log_rates: For `"frequency"`, the log rates at the model's prevalences of 0 and 1.
        columns, scale, encoding, catch: As in `fit`.
    """

    def __init__(
        self,
        source: Source,
        *,
        form: str = "histogram",
        referent: str | None = None,
        joint: bool = False,
        clip: float = 0.01,
        log_rates: tuple[float, float] = (-5.5, 9.5),
        columns: Mapping[str, str] | None = None,
        scale: str | None = None,
        encoding: str | None = None,
        catch: Source | None = None,
    ) -> None:
        self.form, self.joint = check_choice("form", form, FORMS), check_choice("joint", joint, (True, False))
        self.clip = float(Parameter(name="clip", default=None, low=1e-9, high=0.25).check_one(clip))
        ends = Parameter(name="log_rates", default=None).check(log_rates)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise ParameterError(f"log_rates must be two numbers, the lower first; got {log_rates!r}.")
        self.log_rates = tuple(ends.tolist())
        if joint and self.form == "histogram":
            raise ParameterError("Histograms have no parameters to fit jointly. Use form='beta', or drop joint.")
        mapped = check_mapping("columns", columns)
        table = read_table(source, [mapped.get(role, role) for role in _ROLES], encoding, "the ratings table")
        found = Columns(table, mapped, _ROLES, "the ratings'")
        has_kinds = self.form != "frequency" and found.has("kind")
        self.referent = check_choice("referent", referent or ("averaged" if has_kinds else "stated"), REFERENTS)
        if self.form == "frequency" and self.referent != "stated":
            raise ParameterError("With form='frequency', the endorsements state each item's rate. Drop referent.")
        self.name, self.checksums = table.name, {table.name: table.checksum}
        self.notes: list[str] = []
        self.rows = self._read(found, scale, catch, encoding)

    def _read(self, found: Columns, scale: str | None, catch: Source | None, encoding: str | None) -> pd.DataFrame:
        if catch is not None:
            found = found.passing(catch, encoding, self.notes, self.checksums)
        is_frequency = self.form == "frequency"
        role = "share" if is_frequency else "prevalence"
        absent = cell_values.missing(found.table, found[role])
        if is_frequency:
            absent |= cell_values.missing(found.table, found["log_rate"])
        if absent.all():
            raise DataError(f"{self.name} has no ratings: its {role} is empty in every row.")
        if absent.any():
            self.notes.append(
                f"Left out {absent.sum():,} of {len(absent):,} rows of {self.name}, which have no rating."
            )
        found = found.only(~absent)
        table = found.table
        rated, notes = cell_values.prevalences(table, found[role], scale, "--ratings-scale")
        self.notes += notes
        rows: dict[str, Any] = {"property": cell_values.groups(table, found["property"]), role: rated}
        if is_frequency:
            rows["share"] = np.select([rated == 0, rated == 1], [_SHARE_MARGIN, 1 - _SHARE_MARGIN], rated)
            rows["log_rate"] = cell_values.numbers(table, found["log_rate"])
            rows["stratum"] = cell_values.groups(table, found["stratum"]) if found.has("stratum") else "all"
        elif self.referent != "stated":
            # Raters often type kinds of their own, so any spelling is allowed here, and so is none.
            codes, kinds = table.parse(found["kind"], str)
            rows["kind"] = np.array(kinds, dtype=object)[codes]
        if found.has("participant"):
            rows["participant"] = cell_values.groups(table, found["participant"]).codes
        return pd.DataFrame(rows)

    def settings(self) -> dict[str, Any]:
        """The options that decide how the ratings are used."""
        return {name: getattr(self, name) for name in ("form", "referent", "joint", "clip", "log_rates")}

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns of the endorsements that name an item's ratings."""
        return ("property",) if self.referent == "stated" else ("kind", "property")

    def __repr__(self) -> str:
        properties = self.rows["property"].nunique()
        return f"<Ratings: {len(self.rows):,} of {properties} properties; {self.form}, referent {self.referent}>"
