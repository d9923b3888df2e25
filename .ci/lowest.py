"""Print each dependency of the library and its tests at the lowest version that is declared."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["scale"], *extras["test"]):
    if ">=" in requirement:
        print(requirement.replace(">=", "=="))
