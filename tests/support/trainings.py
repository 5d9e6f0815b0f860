"""Optimizer steps that no run produced. A tensor is a short list of numbers, which is its own summary."""

from dataclasses import replace

from harness.base.model.training import Piece, Step

from .made_up import returned, run

START = (1.0, -2.0, 3.0, 0.5)
GRADIENT = (0.5, 0.25, -1.0, 2.0)


def piece(values, **more):
    usual = {"name": "layer.weight", "shape": (len(values),), "part": "", "size": len(values), "replicas": "all"}
    # The projections of a tensor have the size of its norm.
    projections = tuple(value * len(values) ** 0.5 for value in values)
    return Piece(**usual | more, projections=projections, square_sum=sum(value * value for value in values))


def times(factor, values=GRADIENT):
    return tuple(factor * value for value in values)


def sgd(gradients, *, start=START, rate=0.1, dtype="float32", **more):
    """Return the steps of one process."""
    steps = []
    weights = start
    for number, gradient in enumerate(gradients, 1):
        weights = tuple(weight - rate * value for weight, value in zip(weights, gradient, strict=True))
        step = Step(
            number=number,
            time=number,
            optimizer="SGD",
            is_new_optimizer=number == 1,
            learning_rates=(rate,),
            dtypes=(dtype,),
            weight_dtypes=("float32",),
            sample_form="float32[4]",
            sample_hashes=(number,),
            starts=(piece(start),) if number == 1 else (),
            gradients=(piece(gradient),),
            weights=(piece(weights),),
        )
        steps.append(replace(step, **more))
    return tuple(steps)


def training(*steps_by_rank):
    processes = tuple(tuple(replace(step, rank=rank) for step in steps) for rank, steps in enumerate(steps_by_rank))
    return run(*map(returned, range(len(processes))), training=processes)
