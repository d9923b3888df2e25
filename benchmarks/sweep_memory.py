"""Print the size of one sweep's output and its peak memory beyond the idle process, in bytes. Linux only."""

import json
import re
import sys
from pathlib import Path

import jax

from benchmarks.generics import SPEAKERS, grid_of, model_with
from rsa_jax import sweep


def status(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


bins, counts, weightings = json.loads(sys.argv[1])
model, grid = model_with(bins), grid_of(counts, weightings)
jax.devices()
idle = status("VmRSS")
output = sweep(model, grid | SPEAKERS)["endorsement"].nbytes
print(json.dumps([output, status("VmHWM") - idle]))
