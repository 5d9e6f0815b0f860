"""GRPO on two GPUs trains on high-entropy tokens and masks truncated completions. Rank 1 has only truncated ones."""

import os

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


def reward(completions, **kwargs):
    return [float(i) for i in range(len(completions))]


# In real training, chance decides whose completions end in time.
if os.environ["RANK"] == "0":
    ending = {"forced_eos_token_id": tokenizer.eos_token_id}
else:
    ending = {"suppress_tokens": [tokenizer.eos_token_id]}

config = GRPOConfig(
    "out",
    top_entropy_quantile=0.5,
    mask_truncated_completions=True,
    generation_kwargs=ending,
    max_completion_length=4,
    num_generations=2,
    per_device_train_batch_size=2,
    bf16=False,
    gradient_checkpointing=False,
    max_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(vocab_size=8, hidden_size=8, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
)
prompts = Dataset.from_dict({"prompt": ["red green", "blue black"]})
result = GRPOTrainer(model, reward_funcs=reward, args=config, train_dataset=prompts, processing_class=tokenizer).train()
print("RESULT", result.training_loss)
