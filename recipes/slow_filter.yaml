# yaml-language-server: $schema=recipe.schema.json
title: Dataset.filter takes many times as long as before
source: https://github.com/huggingface/datasets/issues/7404
probe: slow_filter.py:keep_even_rows
matrix:
  datasets: [">=3.2,<3.4", latest]
symptom:
  slower: 3
  than: 3.2.0
workarounds:
  filter in batches:
    probe: in_batches
