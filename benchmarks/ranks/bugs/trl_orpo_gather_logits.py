"""ORPO on two GPUs, whose answers have different lengths."""

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import ORPOConfig, ORPOTrainer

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
pairs = Dataset.from_dict(
    {
        "prompt": ["red green", "blue black"],
        "chosen": [" white", " white red green blue"],
        "rejected": [" grey", " grey blue green red"],
    }
)

config = ORPOConfig(
    "out",
    max_length=32,
    max_prompt_length=16,
    remove_unused_columns=False,
    per_device_train_batch_size=1,
    max_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(vocab_size=8, hidden_size=8, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
)
result = ORPOTrainer(model, args=config, train_dataset=pairs, processing_class=tokenizer).train()
print("RESULT", result.training_loss)
