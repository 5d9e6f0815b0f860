"""Build TrainingArguments, and nothing else."""

import os

from transformers import TrainingArguments


def build(**more):
    use_cpu = {"use_cpu": True} if os.environ.get("PASS_USE_CPU") == "yes" else {}
    return str(TrainingArguments(output_dir="out", **use_cpu | more).device)


def with_use_cpu():
    return build(use_cpu=True)


def with_no_cuda():
    return build(no_cuda=True)
