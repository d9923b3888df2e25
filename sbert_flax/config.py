"""The settings of a run, and the two presets."""

import dataclasses
import math
import numbers
from typing import Any

from rsa_jax.support.errors import listing, suggestion
from sbert_flax.errors import SettingsError

_CHOICES = {"precision": ("float32", "bfloat16"), "hold_out": ("chunks", "states")}
# Steps and examples are counted in 32 bits on the device.
MOST_COUNTED = 2**31 - 1
MOST_SEED = 2**62
_MOST_EXAMPLES_AN_EPOCH = 100_000


def whole_number(name: str, value: Any, low: int, high: int = MOST_COUNTED) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise SettingsError(f"{name} must be a whole number from {low:,} to {high:,}; got {value!r}.")
    return int(value)


def _number(name: str, value: Any, zero_allowed: bool, below: float) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 <= value < below and (value or zero_allowed)):
        limits = ("at least 0" if zero_allowed else "above 0") + f" and below {below:g}" * math.isfinite(below)
        raise SettingsError(f"{name} must be a number {limits}; got {value!r}.")
    return float(value)


def _setting(default: Any, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"meaning": meaning})


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything but the data and the seed that decides a run. The defaults are the `paper` preset."""

    width: int = _setting(32, "The size of each token's state.")
    layers: int = _setting(2, "Transformer layers.")
    heads: int = _setting(2, "Attention heads in a layer.")
    feedforward: int = _setting(64, "Hidden units in a layer; twice the width, if that is given.")
    dropout: float = _setting(0.0, "The share of units and attention weights dropped.")
    initial_sd: float = _setting(0.02, "The spread of the initial weights.")
    precision: str = _setting("float32", "float32, or bfloat16 for the inputs of matrix products.")
    epochs: int = _setting(128, "Passes over the masked examples.")
    batch: int = _setting(80, "Examples in a step.")
    masks_per_chunk: int = _setting(50, "Examples made from each chunk in an epoch.")
    masked_tokens: int = _setting(2, "Positions to predict in an example.")
    fresh_masks: bool = _setting(False, "Whether each epoch draws new masks.")
    learning_rate: float = _setting(1e-4, "Adam's highest rate.")
    warmup_steps: int = _setting(0, "Steps over which the rate rises.")
    decay: bool = _setting(False, "Whether the rate then falls linearly to 0.")
    beta2: float = _setting(0.999, "Adam's decay of squared gradients.")
    hold_out: str = _setting("chunks", "What training never sees: some chunks, or whole sense states.")

    def __post_init__(self) -> None:
        most = {"layers": 128, "masked_tokens": 64, "epochs": 100_000}
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is int:
                value = whole_number(name, value, int(name != "warmup_steps"), most.get(name, MOST_COUNTED))
            elif field.type is float:
                is_share = name in ("dropout", "beta2")
                value = _number(name, value, zero_allowed=is_share, below=1 if is_share else math.inf)
            elif value not in (choices := _CHOICES.get(name, (True, False))):
                raise SettingsError(f"{name} must be one of {listing(choices)}; got {value!r}.")
            object.__setattr__(self, name, bool(value) if field.type is bool else value)
        if self.width % self.heads:
            raise SettingsError(f"A width of {self.width} cannot be shared among {self.heads} heads. Use a multiple.")

    def steps_an_epoch(self, chunks: int) -> int:
        return -(-chunks * self.masks_per_chunk // self.batch)

    @property
    def checkpoints(self) -> list[int]:
        """The epochs whose weights are kept: 0, 1, 2, 3, 4, 6, 8, 12, 16 and so on, and the last."""
        spaced = {times << power for power in range(self.epochs.bit_length()) for times in (1, 3)}
        return sorted({0, self.epochs, *(epoch for epoch in spaced if epoch < self.epochs)})


PRESETS = {
    "paper": Settings(),
    "fast": Settings(
        layers=1,
        heads=8,
        initial_sd=0.1,
        epochs=8,
        batch=110,
        fresh_masks=True,
        learning_rate=6e-3,
        warmup_steps=100,
        decay=True,
        beta2=0.98,
    ),
}

# For any world but the paper's: changes to each preset, and the fewest examples in an epoch. One narrow layer is enough
# for the paper's two fruits, but stalls where a particle depends on matching a word to one of many values.
_FOR_OTHER_WORLDS: dict[str, tuple[dict[str, Any], int]] = {
    "paper": ({}, 22_000),
    "fast": ({"layers": 2, "width": 64, "learning_rate": 4e-3, "dropout": 0.05}, _MOST_EXAMPLES_AN_EPOCH),
}
# Without dropout, a small sample of a world is learned by heart. In a larger corpus it only slows the rare particles.
_MOST_ROWS_WITH_DROPOUT = 1_500


def resolve(preset: str, changes: dict[str, Any], own_chunks: int | None = None) -> Settings:
    """A preset with some settings changed. `own_chunks` counts the rows of any corpus but the paper's."""
    if not isinstance(preset, str) or preset.lower() not in PRESETS:
        raise SettingsError(f"There is no preset {preset!r}. Choose from {listing(PRESETS)}.")
    base, names = PRESETS[preset.lower()], [field.name for field in dataclasses.fields(Settings)]
    for name in changes:
        if name not in names:
            raise SettingsError(
                f"There is no setting {name!r}.{suggestion(name, names) or f' Use {listing(names, 20)}.'}"
            )
    given = {name: value for name, value in changes.items() if value is not None}
    scaled: dict[str, Any] = {}
    if own_chunks is not None:
        sizes, fewest = _FOR_OTHER_WORLDS[preset.lower()]
        examples = min(max(own_chunks * base.masks_per_chunk, fewest), _MOST_EXAMPLES_AN_EPOCH)
        scaled = sizes | {"masks_per_chunk": max(round(examples / own_chunks), 1)}
        if own_chunks > _MOST_ROWS_WITH_DROPOUT:
            scaled.pop("dropout", None)
    if "width" in given:
        scaled["feedforward"] = whole_number("width", given["width"], 1) * base.feedforward // base.width
    return dataclasses.replace(base, **scaled | given)
