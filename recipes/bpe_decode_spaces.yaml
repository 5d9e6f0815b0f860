# yaml-language-server: $schema=recipe.schema.json
title: Decoding with a BPE tokenizer drops the space before "!="
source: https://github.com/huggingface/transformers/pull/44915
cause: clean_up_tokenization_spaces strips spaces before punctuation, which only WordPiece tokenizers need.
probe: bpe_decode_spaces.py:round_trip
matrix:
  transformers: [">=5.6.2,<5.8", latest]
inputs:
  - hub: openai-community/gpt2
symptom:
  raises: AssertionError
  message: left!= right
workarounds:
  clean_up_tokenization_spaces=False:
    probe: without_clean_up
