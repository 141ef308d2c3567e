import os
import subprocess
import sys
from pathlib import Path

import pytest

import betahat as bh

FOLDERS = "faults files fit glm inference mixed nist panel prediction selection survey"


@pytest.mark.parametrize("folder", FOLDERS.split())
def test_the_shared_cases_hold(shared, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, shared / "accept.py", shared / "cases" / folder]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": path})
    assert done.returncode == 0, done.stdout


def test_a_printed_fit_imports_no_heavy_library(tmp_path):
    bh.demo_data().write_csv(tmp_path / "bikes.csv")
    heavy = {"scipy.stats", "matplotlib", "pandas", "sklearn", "dask", "fastapi", "docx", "pyarrow"}
    script = (
        "import sys, betahat as bh; str(bh.ols('count ~ C(hour) + wind + district', sys.argv[1]));"
        f"print(sorted({heavy} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, tmp_path / "bikes.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "[]"
