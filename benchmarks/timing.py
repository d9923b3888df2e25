"""Timing rivals side by side."""

import statistics
import time

import jax


def once(work):
    """The seconds that `work` takes to finish, and its result."""
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - began, result


def race(rivals, rounds):
    """Each rival's median seconds a call. They take turns, so that a machine whose speed drifts treats them alike."""
    seconds = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            turn_ends = time.perf_counter() + 0.25
            seconds[name].append(once(work)[0])
            while time.perf_counter() < turn_ends:
                seconds[name].append(once(work)[0])
    return {name: statistics.median(times) for name, times in seconds.items()}


def show(title, rows):
    """Print dicts as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n## {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
