"""The learning rate schedule."""

import math


def compute_schedule_factor(step: int, step_count: int, warmup_fraction: float) -> float:
    """Return the learning rate multiplier at 0-based `step`: linear warmup, then cosine decay."""
    warmup_steps = math.ceil(warmup_fraction * step_count)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return (1 + math.cos(math.pi * (step - warmup_steps) / (step_count - warmup_steps))) / 2
