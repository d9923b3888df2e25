"""Check agreement and time everything, on whatever device JAX has: python -m benchmarks

A benchmark whose peer is not installed, or whose data are not named by RSA_JAX_DATA, is reported and left out.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

HAS = {name: bool(importlib.util.find_spec(name)) for name in ("memo", "distributed", "transformers")}
DATA = os.environ.get("RSA_JAX_DATA")
# What each needs, and whether that is here.
BENCHMARKS = {
    ("generics", "sweeps", "gradients", "fits", "memory"): ("the bench extra", HAS["memo"]),
    ("generics", "webppl"): ("npm install --prefix benchmarks", Path(__file__).with_name("node_modules").exists()),
    ("games",): ("the bench extra", HAS["memo"]),
    ("scale",): ("the scale extra", HAS["distributed"]),
    ("inference", f"{DATA}/tessler-goodman-2019"): ("the bench extra and RSA_JAX_DATA", HAS["memo"] and DATA),
    ("bert",): ("the bench-bert extra", HAS["transformers"]),
    ("features",): ("the bench and scale extras", HAS["memo"] and HAS["distributed"]),
    ("bench_bert",): ("", True),
}

failed = []
for (name, *arguments), (needs, is_here) in BENCHMARKS.items():
    print(f"\n# {name}" + f" is left out: it needs {needs}." * (not is_here), flush=True)
    if is_here and subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=False).returncode:
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)
