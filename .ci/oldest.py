"""Print pip constraints that pin each dependency to the lowest version in pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (
    project["dependencies"] + extras["plot"] + extras["conformance"] + extras["dask"]
):
    name, lowest = requirement.split(">=")
    print(f"{name.partition('[')[0]}=={lowest}")
