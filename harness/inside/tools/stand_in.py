"""Build the model that /work/config.json describes, with seeded random weights, and answer with those weights."""

from __future__ import annotations

import base64
import json
import os
import sys

from .. import workspace
from ..events import WORK

_FOLDER = "/tmp/model"
# In base64, this fits into one answer.
_MOST_BYTES = 90 << 20


def _build() -> bytes:
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(WORK, trust_remote_code=False)
    create = transformers.AutoModel.from_config
    if config.architectures:
        create = getattr(transformers, config.architectures[0])._from_config
    with open(WORK + "/config.json") as file:
        settings = json.load(file)
    dtype = getattr(torch, settings.get("dtype") or settings.get("torch_dtype") or "float32")
    with torch.device("meta"):
        size = sum(parameter.numel() for parameter in create(config).parameters()) * dtype.itemsize
    if size > _MOST_BYTES:
        raise ValueError(f"it would still have {size >> 20} MiB of weights, and the limit is {_MOST_BYTES >> 20}")
    torch.manual_seed(0)
    create(config).to(dtype).save_pretrained(_FOLDER)
    with open(_FOLDER + "/model.safetensors", "rb") as weights:
        return weights.read()


def main() -> None:
    workspace.enter(json.loads(sys.stdin.buffer.readline()))
    workspace.exit_with_the_harness()
    answers = os.fdopen(os.dup(1), "w")
    # What the libraries print must not get into the answer.
    os.dup2(2, 1)
    try:
        answer = {"weights": base64.b64encode(_build()).decode()}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)
