"""The same model in transformers, trained as its users train it: batches masked beforehand, and fused Adam."""

import re

import numpy as np
import torch
from transformers import BertConfig, BertForMaskedLM

UNASKED = -100
_PLACES = {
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


def _parameter(model, name):
    parts = (_PLACES.get(part, re.sub(r"layer_", "bert.encoder.layer.", part)) for part in name.split("."))
    return model.get_parameter(".".join(parts))


def _turned(name, array):
    return array.T if name.endswith("kernel") else array


def build(size, weights):
    """`BertForMaskedLM` with our weights. It has no segments, and its padding is an ordinary token."""
    config = BertConfig(
        vocab_size=size["vocabulary"],
        hidden_size=size["width"],
        num_hidden_layers=size["layers"],
        num_attention_heads=size["heads"],
        intermediate_size=size["feedforward"],
        max_position_embeddings=size["length"],
        hidden_dropout_prob=size["dropout"],
        attention_probs_dropout_prob=size["dropout"],
        type_vocab_size=1,
        pad_token_id=None,
    )
    model = BertForMaskedLM(config)
    with torch.no_grad():
        model.bert.embeddings.token_type_embeddings.weight.zero_().requires_grad_(False)
        for name, weight in weights.items():
            _parameter(model, name).copy_(torch.tensor(_turned(name, weight)))
    return model


def _labels(tokens, at, answers):
    return torch.full_like(tokens, UNASKED).scatter(-1, at, answers)


def logits_and_gradients(size, weights, batch):
    model = build(size, weights).eval()
    tokens, at, answers = (torch.tensor(np.asarray(array), dtype=torch.long) for array in batch)
    output = model(input_ids=tokens, labels=_labels(tokens, at, answers))
    output.loss.backward()
    gradients = {name: _turned(name, _parameter(model, name).grad.numpy()).copy() for name in weights}
    return output.logits.detach().numpy(), gradients


def trainer(job, threads, compiled=False, masked_head=False):
    """A function that takes one step on each of the job's batches, and returns their mean loss."""
    torch.set_num_threads(threads)
    device = "cuda" if job["on_gpu"] else "cpu"
    model = build(job["size"], job["weights"]).to(device).train()
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], job["learning_rate"], fused=True)
    tokens, at, answers = (torch.tensor(array, dtype=torch.long, device=device) for array in job["batches"])
    labels, rows = _labels(tokens, at, answers), torch.arange(tokens.shape[1], device=device)[:, None]
    forward = torch.compile(model) if compiled else model

    def loss_at(step):
        if not masked_head:
            return forward(input_ids=tokens[step], labels=labels[step]).loss
        logits = model.cls(model.bert(input_ids=tokens[step]).last_hidden_state[rows, at[step]])
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), answers[step].flatten())

    def train():
        losses = []
        for step in range(len(tokens)):
            optimiser.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=job["size"]["precision"] == "bfloat16"):
                loss = loss_at(step)
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    return train
