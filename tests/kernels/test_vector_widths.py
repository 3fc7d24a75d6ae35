import os
import subprocess
import sys
from pathlib import Path

from netsieve.kernels.vector import LANES


def test_training_tests_pass_at_other_vector_widths():
    """LLVM lowers any width for this processor, so this checks the logic of all three, but not their instructions."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("test_training.py"),
    ]
    processes = [
        subprocess.Popen(command, env=os.environ | {"NETSIEVE_LANES": str(lanes)}, stdout=subprocess.PIPE, text=True)
        for lanes in {4, 8, 16} - {LANES}
    ]
    for process, output in [(process, process.communicate()[0]) for process in processes]:
        assert process.returncode == 0, output
