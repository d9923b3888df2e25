"""Writing a model as a folder that transformers loads."""

import json
from pathlib import Path

from rsa_jax.support import files
from sbert_flax.checkpoint import FORMAT_VERSION, opened, packed
from sbert_flax.run import Run
from sbert_flax.transformers_format import their_config, their_weights

WEIGHTS, CONFIG, TOKENS = FILES = ("model.safetensors", "config.json", "tokens.json")


def export(
    run: Run | files.Destination, out: files.Destination, *, epoch: int | None = None, overwrite: bool = False
) -> Path:
    """Write a folder for `transformers.BertForMaskedLM.from_pretrained`, and return its path.

    `epoch` names a checkpoint to write, in place of the final model. Give the loaded model `run.encode(chunks)` as
    `input_ids`, and no attention mask.
    """
    folder, run = files.check_folder(out, overwrite, FILES), opened(run)
    weights, vocabulary = their_weights(run.weights_at(epoch)), run.vocabulary
    tokens = [vocabulary.text(token) for token in range(len(vocabulary))]
    layout = {"format_version": FORMAT_VERSION, "tokens": tokens, "columns": vocabulary.columns}
    with files.whole_folder(out, overwrite, FILES) as written:
        (written / WEIGHTS).write_bytes(packed(weights, {"format": "pt"}))
        for name, content in ((CONFIG, their_config(run.architecture._asdict())), (TOKENS, layout)):
            (written / name).write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
    return folder
