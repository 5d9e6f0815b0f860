"""One process trains a tiny Qwen2 whose layers are spread over two GPUs by a device map."""

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM, Trainer, TrainingArguments

torch.manual_seed(0)
config = Qwen2Config(
    vocab_size=32,
    hidden_size=16,
    intermediate_size=32,
    num_hidden_layers=2,
    num_attention_heads=2,
    num_key_value_heads=2,
    use_cache=False,
)
Qwen2ForCausalLM(config).save_pretrained("tiny")
places = {
    "model.embed_tokens": 0,
    "model.rotary_emb": 0,
    "model.layers.0": 0,
    "model.layers.1": 1,
    "model.norm": 1,
    "lm_head": 1,
}
model = Qwen2ForCausalLM.from_pretrained("tiny", device_map=places)

data = [{"input_ids": row, "labels": row} for row in torch.randint(32, (8, 8)).tolist()]
args = TrainingArguments(
    "out", per_device_train_batch_size=2, max_steps=2, save_strategy="no", report_to="none", disable_tqdm=True
)
result = Trainer(model, args, train_dataset=data).train()
print("RESULT", result.training_loss)
