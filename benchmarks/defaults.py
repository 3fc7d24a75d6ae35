"""Time, busy cores, memory and first runtime estimate of a default study through the command. Needs idle cores.

python -m benchmarks.defaults [ROWSxFEATURES ...] [--jobs N ...] [--also "OPTIONS"]
"""

import shlex
import tempfile
from pathlib import Path

from . import tables
from .command import run_netsieve
from .timing import describe_host


def main() -> None:
    parser = tables.make_size_parser(__doc__, tables.SIZES[:2])
    parser.add_argument("--jobs", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--also", type=shlex.split, default=[], help="further options for the study")
    options = parser.parse_args()
    print(describe_host())
    print("\n| table | jobs | seconds | first runtime estimate / time left | speed-up | busy cores | peak MB |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for rows, features in options.sizes:
            tables.simulate_table(rows, features).to_csv(directory / "table.csv", index=False)
            runs = []
            for jobs in options.jobs:
                arguments = "table.csv", *tables.DESIGN_FLAGS, "--jobs", jobs, "--out", f"{rows}x{features}-{jobs}"
                runs.append(run := run_netsieve("study", *arguments, *options.also, directory=directory))
                print(
                    f"| {rows:,} x {features:,} | {jobs} | {run.seconds:.0f} | {run.estimate_ratio:.2f}x |"
                    f" {runs[0].seconds / run.seconds:.2f}x | {run.busy_cores:.2f} | {run.peak_megabytes:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
