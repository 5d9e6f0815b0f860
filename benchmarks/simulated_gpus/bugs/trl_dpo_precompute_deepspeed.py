"""DPO on two GPUs under DeepSpeed ZeRO-2, with the reference log-probabilities computed ahead."""

import torch
from datasets import Dataset, load_from_disk
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import DPOConfig, DPOTrainer

zero2 = {
    "zero_optimization": {"stage": 2},
    "bf16": {"enabled": "auto"},
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
}
config = DPOConfig(
    "out",
    deepspeed=zero2,
    precompute_ref_log_probs=True,
    per_device_train_batch_size=1,
    max_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)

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
if config.process_index == 0:  # on disk, since the ranks share the dataset's cache files
    Dataset.from_dict(
        {"prompt": ["red green", "blue black"] * 2, "chosen": [" white"] * 4, "rejected": [" grey"] * 4}
    ).save_to_disk("pairs")
config.distributed_state.wait_for_everyone()

torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(vocab_size=8, hidden_size=8, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
)
result = DPOTrainer(model, args=config, train_dataset=load_from_disk("pairs"), processing_class=tokenizer).train()
print("RESULT", result.training_loss)
