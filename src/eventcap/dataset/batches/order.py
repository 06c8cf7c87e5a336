"""Which videos train together."""

from collections.abc import Sequence

import numpy as np

BATCHES_SORTED_TOGETHER = 4


def shuffled_batches(durations: Sequence[float], batch_size: int, random: np.random.Generator) -> list[list[int]]:
    """One epoch: every index once, in batches of similar length so that processes end a step together."""
    order = random.permutation(len(durations)).tolist()
    pool = batch_size * BATCHES_SORTED_TOGETHER
    for first in range(0, len(order), pool):
        order[first : first + pool] = sorted(order[first : first + pool], key=durations.__getitem__)
    batches = [order[first : first + batch_size] for first in range(0, len(order), batch_size)]
    return [batches[index] for index in random.permutation(len(batches))]
