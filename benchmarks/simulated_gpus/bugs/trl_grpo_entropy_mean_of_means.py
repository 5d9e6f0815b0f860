"""GRPO on two GPUs whose completions differ in length. The logged entropy must be the mean over all tokens."""

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

words = Tokenizer(
    models.WordLevel(
        {w: i for i, w in enumerate(["<pad>", "<eos>", "red", "green", "blue", "black", "white", "grey"])},
        unk_token="<eos>",
    )
)
words.pre_tokenizer = pre_tokenizers.Whitespace()
tokenizer = PreTrainedTokenizerFast(
    tokenizer_object=words, pad_token="<pad>", eos_token="<eos>", model_input_names=["input_ids", "attention_mask"]
)
PROMPT = [2, 3]
COMPLETIONS = [[1], [4, 5, 6, 7, 2, 3, 4, 1]]  # of rank 0 and of rank 1


def rollout(prompts, trainer):
    ids, n = COMPLETIONS[trainer.accelerator.process_index], len(prompts)
    return {"prompt_ids": [PROMPT] * n, "completion_ids": [ids] * n, "logprobs": [[-1.0] * len(ids)] * n}


def reward(completions, **kwargs):
    return [float(i) for i in range(len(completions))]


config = GRPOConfig(
    "out",
    bf16=False,
    per_device_train_batch_size=2,
    num_generations=2,
    max_steps=1,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=8,
        hidden_size=8,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
    )
).cuda()
with torch.no_grad():
    logits = [model(torch.tensor([PROMPT + ids], device="cuda")).logits[0, len(PROMPT) - 1 : -1] for ids in COMPLETIONS]
    expected = torch.distributions.Categorical(logits=torch.cat(logits)).entropy().mean().item()

prompts = Dataset.from_dict({"prompt": ["red green"] * 2})
trainer = GRPOTrainer(
    model, reward_funcs=reward, args=config, train_dataset=prompts, processing_class=tokenizer, rollout_func=rollout
)
trainer.train()
logged = next(entry["entropy"] for entry in trainer.state.log_history if "entropy" in entry)
print("RESULT", logged, expected)
assert abs(logged - expected) < 2e-4, f"the logged entropy is {logged}, but the mean over all tokens is {expected}"
