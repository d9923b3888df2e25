import json
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from scipy import special

import sbert_flax as sbert
from sbert_flax import transformers_format
from sbert_flax.cli import main
from sbert_flax.model import Architecture, Bert, variables

STORED = safetensors.numpy.load_file(Path(__file__).parent / "reference/transformers.safetensors")


def as_transformers_computes(config, weights, tokens):
    """Logits and attention of `BertForMaskedLM`, in NumPy, from its own names. Every weight must be used."""
    unused = dict(weights)

    def dense(x, name):
        return x @ unused.pop(f"{name}.weight").T + unused.pop(f"{name}.bias")

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        return x * unused.pop(f"{name}.LayerNorm.weight") + unused.pop(f"{name}.LayerNorm.bias")

    def gelu(x):
        return x * special.ndtr(x)

    words, places, segments = (
        unused.pop(f"bert.embeddings.{name}_embeddings.weight").astype(float)
        for name in ("word", "position", "token_type")
    )
    x, attentions = norm(words[tokens] + places + segments[0], "bert.embeddings"), []
    for index in range(config["num_hidden_layers"]):
        layer, shape = f"bert.encoder.layer.{index}", (*tokens.shape, config["num_attention_heads"], -1)
        q, k, v = (dense(x, f"{layer}.attention.self.{name}").reshape(shape) for name in ("query", "key", "value"))
        attentions.append(special.softmax(np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(q.shape[-1]), axis=-1))
        attended = np.einsum("bhqk,bkhd->bqhd", attentions[-1], v).reshape(x.shape)
        x = norm(x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        x = norm(x + dense(gelu(dense(x, f"{layer}.intermediate.dense")), f"{layer}.output.dense"), f"{layer}.output")
    x = norm(gelu(dense(x, "cls.predictions.transform.dense")), "cls.predictions.transform")
    logits = x @ words.T + unused.pop("cls.predictions.bias")
    assert not unused
    return logits, np.array(attentions)


def our_logits(run, epoch=None):
    return jax.jit(Bert(run.architecture).apply)(variables(run.weights_at(epoch)), run.encode(run.held_out))


def test_the_numpy_pass_gives_the_stored_output_of_transformers():
    weights = {name.removeprefix("weight/"): array for name, array in STORED.items() if name.startswith("weight/")}
    config = transformers_format.their_config(Architecture(13, 7, 12, 2, 3, 20)._asdict())
    logits, _ = as_transformers_computes(config, transformers_format.their_weights(weights), STORED["tokens"])
    np.testing.assert_allclose(logits, STORED["logits"], atol=1e-5, rtol=0)


def test_an_exported_checkpoint_gives_our_logits_and_attention(japanese, command_line):
    sbert.save(japanese, "run")
    assert command_line(main)("export run --out bert --epoch 2")[0] == 0
    config, layout = (json.loads(Path("bert", name).read_text("utf-8")) for name in ("config.json", "tokens.json"))
    tokens = japanese.encode(japanese.held_out)
    logits, attentions = as_transformers_computes(config, safetensors.numpy.load_file("bert/model.safetensors"), tokens)
    np.testing.assert_allclose(logits, our_logits(japanese, 2), atol=5e-5, rtol=0)
    assert layout["tokens"][tokens[0, -1]] == f"{layout['columns'][-1]}={japanese.held_out.iloc[0, -1]}"
    found = sbert.attention(japanese, japanese.held_out.iloc[5].to_dict()).weights
    assert found.dims == ("checkpoint", "layer", "head", "query", "key")
    np.testing.assert_allclose(found.sel(checkpoint=2), attentions[:, 5], atol=1e-5)


@pytest.mark.parametrize("name", ["trained", "japanese"])
def test_transformers_loads_the_folder_with_equal_logits(name, request, tmp_path):
    torch, transformers = (pytest.importorskip(module) for module in ("torch", "transformers"))
    run = request.getfixturevalue(name)
    folder = sbert.export(run, tmp_path / "bert")
    model, loading = transformers.BertForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    logits = model(input_ids=torch.tensor(run.encode(run.held_out))).logits.detach()
    np.testing.assert_allclose(logits, our_logits(run), atol=5e-5, rtol=0)
