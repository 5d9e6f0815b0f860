"""DPO in which every update sees the same four pairs, with accumulation or without."""

import argparse

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import DPOConfig, DPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=2, help="samples for each forward pass")
parser.add_argument("--accumulate", type=int, default=2)
options = parser.parse_args()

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
        "prompt": ["red green", "blue black", "green blue", "black red"],
        "chosen": [" white red", " white blue", " red white", " green white"],
        "rejected": [" grey blue", " black grey", " grey green", " blue grey"],
    }
)

config = DPOConfig(
    "out",
    per_device_train_batch_size=options.batch,
    gradient_accumulation_steps=options.accumulate,
    max_steps=2,
    optim="sgd",
    learning_rate=0.1,
    lr_scheduler_type="constant",
    max_grad_norm=0.0,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(vocab_size=8, hidden_size=8, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
)
result = DPOTrainer(model, args=config, train_dataset=pairs, processing_class=tokenizer).train()
print("RESULT", result.training_loss)
