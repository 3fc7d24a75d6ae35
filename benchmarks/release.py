"""Default studies through the command, optionally beside those of another release. Needs idle cores.

python -m benchmarks.release [ROWSxFEATURES ...] [--against PYTHON] [--seed N] [--runs N]
"""

import sys
import tempfile
from pathlib import Path

from . import tables
from .command import CommandUsage, run_netsieve
from .timing import describe_host

_ALL_OPTIONS = "--covariates", "age,sex", "--by", "age", "--positive", 1, "--ablate", "x0..x1"
_WORKLOADS = {"default": ("table.csv",), "with everything": ("with-covariates.csv", *_ALL_OPTIONS)}


def run_study(python: str, directory: Path, *arguments: object, **environment: str) -> CommandUsage:
    output_directory = tempfile.mkdtemp(dir=directory)
    command = "study", *arguments, *tables.DESIGN_FLAGS, "--out", output_directory
    return run_netsieve(*command, directory=directory, python=python, **environment)


def measure_compile_seconds(python: str, directory: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (
            run_study(python, directory, "table.csv", "--permutations", 0, NUMBA_CACHE_DIR=cache) for _ in range(2)
        )
    return cold.seconds - warm.seconds


def compare_releases(interpreters: dict[str, str], directory: Path, run_count: int) -> dict[str, str]:
    """Alternate between the releases, and keep each one's fastest run."""
    cells = {}
    for workload, arguments in _WORKLOADS.items():
        runs = [
            [run_study(python, directory, *arguments) for python in interpreters.values()] for _ in range(run_count)
        ]
        fastest = dict(zip(interpreters, map(min, zip(*runs, strict=True)), strict=True))
        for release, run in fastest.items():
            cells[f"{workload}, {release}: seconds"] = f"{run.seconds:.3g}"
            cells[f"{workload}, {release}: peak MB"] = f"{run.peak_megabytes:.0f}"
        if "other" in fastest:
            cells[f"{workload}: speed-up"] = f"{fastest['other'].seconds / fastest['this'].seconds:.2f}"
        cells[f"{workload}: first runtime estimate / time left"] = f"{fastest['this'].estimate_ratio:.2f}"
    return cells


def write_tables(directory: Path, row_count: int, feature_count: int, seed: int) -> None:
    table = tables.simulate_table(row_count, feature_count, seed)
    table.to_csv(directory / "table.csv", index=False)
    tables.add_covariates(table).to_csv(directory / "with-covariates.csv", index=False)


def main() -> None:
    parser = tables.make_size_parser(__doc__)
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter in which another release is installed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    interpreters = {"this": sys.executable} | ({"other": options.against} if options.against else {})
    print(describe_host())
    columns = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_tables(directory, 40, 10, options.seed)
        for release, python in interpreters.items():
            print(f"Compilation, {release}: {measure_compile_seconds(python, directory):.1f} s", flush=True)
            run_study(python, directory, "table.csv", "--permutations", 0)  # fills the default cache
        for row_count, feature_count in options.sizes:
            write_tables(directory, row_count, feature_count, options.seed)
            columns[f"{row_count:,} x {feature_count:,}"] = compare_releases(interpreters, directory, options.runs)
    tables.print_table("", columns)


if __name__ == "__main__":
    main()
