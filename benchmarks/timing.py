"""Timing rivals side by side."""

import argparse
import platform
import statistics
import sys
import time

import jax
import numpy as np

from rsa_jax.support import machine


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


def agree(what, ours, theirs, tolerance):
    gap = float(np.max(np.abs(np.asarray(ours) - theirs) / np.maximum(1, np.abs(theirs))))
    if not gap <= tolerance:
        sys.exit(f"{what} differs from rsa_jax by {gap:.2g}, more than {tolerance:g}.")
    return gap


def fastest(candidates):
    """The quickest of some ways to do the same work, and the time of its first call."""
    trials = [(once(work)[0], min(once(work)[0] for _ in range(2)), work) for work in candidates]
    first, _, work = min(trials, key=lambda trial: trial[1])
    return work, first


def show(title, rows):
    """Print dicts as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n## {title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def main(description, *parts):
    """Run the parts that the command line names. Each takes the number of rounds."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(named)}; default: all")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each rival takes")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(named):
        parser.error(f"there is no part {min(unknown)}")
    # Otherwise an accelerator would give memo's matrix products fewer digits than the check needs.
    jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_enable_compilation_cache", False)
    print(
        f"{jax.devices()[0].device_kind}, {machine.cores()} cores,",
        f"Python {platform.python_version()}, jax {jax.__version__}",
    )
    for name in arguments.parts or named:
        named[name](arguments.rounds)
