"""Encode a line of code with GPT-2's tokenizer, and decode it again."""

from transformers import AutoTokenizer

LINE = "if left != right: stop()"


def round_trip(clean_up=True):
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2", clean_up_tokenization_spaces=clean_up)
    decoded = tokenizer.decode(tokenizer.encode(LINE))
    assert decoded == LINE, f"decoded as {decoded!r}"


def without_clean_up():
    round_trip(clean_up=False)
