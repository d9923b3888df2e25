"""Our weights and sizes under the names that `transformers.BertForMaskedLM` gives them. Nothing here imports JAX."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_NAMES = {
    "tokens": "bert.embeddings.word_embeddings.weight",
    "positions": "bert.embeddings.position_embeddings.weight",
    "embedding_norm": "bert.embeddings.LayerNorm",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
    "head": "cls.predictions.transform.dense",
    "head_norm": "cls.predictions.transform.LayerNorm",
    "token_bias": "cls.predictions.bias",
    "kernel": "weight",
    "scale": "weight",
}
SEGMENTS = "bert.embeddings.token_type_embeddings.weight"


def their_name(name: str) -> str:
    return ".".join(_NAMES.get(part, part.replace("layer_", "bert.encoder.layer.")) for part in name.split("."))


def turned(name: str, array: np.ndarray) -> np.ndarray:
    """A weight of ours as they lay it out, or the reverse: their kernels are outputs × inputs."""
    return array.T if name.endswith("kernel") else array


def their_weights(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Their model always adds a segment's embedding. We have none, so it is zero."""
    renamed = {their_name(name): turned(name, weight) for name, weight in weights.items()}
    return renamed | {SEGMENTS: np.zeros_like(weights["positions"][:1])}


def their_config(size: Mapping[str, Any]) -> dict[str, Any]:
    """The contents of `config.json`, from the fields of an `Architecture`."""
    return {
        "model_type": "bert",
        "architectures": ["BertForMaskedLM"],
        "vocab_size": size["vocabulary"],
        "max_position_embeddings": size["length"],
        "hidden_size": size["width"],
        "num_hidden_layers": size["layers"],
        "num_attention_heads": size["heads"],
        "intermediate_size": size["feedforward"],
        "hidden_dropout_prob": size["dropout"],
        "attention_probs_dropout_prob": size["dropout"],
        "initializer_range": size["initial_sd"],
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "tie_word_embeddings": True,
        "type_vocab_size": 1,
        # Padding is an ordinary token here: it is attended to, and its embedding is learned.
        "pad_token_id": None,
    }
