"""The same model in transformers, trained as its users train it: batches masked beforehand, and fused Adam."""

import numpy as np
import torch
from transformers import BertConfig, BertForMaskedLM

from sbert_flax.transformers_format import SEGMENTS, their_config, their_name, their_weights, turned

UNASKED = -100


def build(size, weights):
    """`BertForMaskedLM` with our weights. It has no segments, and its padding is an ordinary token."""
    model = BertForMaskedLM(BertConfig.from_dict(their_config(size)))
    with torch.no_grad():
        for name, weight in their_weights(weights).items():
            model.get_parameter(name).copy_(torch.tensor(weight))
    model.get_parameter(SEGMENTS).requires_grad_(False)
    return model


def _labels(tokens, at, answers):
    return torch.full_like(tokens, UNASKED).scatter(-1, at, answers)


def logits_and_gradients(size, weights, batch):
    model = build(size, weights).eval()
    tokens, at, answers = (torch.tensor(np.asarray(array), dtype=torch.long) for array in batch)
    output = model(input_ids=tokens, labels=_labels(tokens, at, answers))
    output.loss.backward()
    gradients = {name: turned(name, model.get_parameter(their_name(name)).grad.numpy()).copy() for name in weights}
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
