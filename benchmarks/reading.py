"""Reading and checking a table, against a bare read of the same file.

python -m benchmarks.reading
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from netsieve.tables.core.read_options import ReadOptions
from netsieve.tables.readers.dispatch import read_table
from netsieve.tables.roles.assignment import assign_roles
from netsieve.tables.roles.schema import Roles

from .timing import describe_host, measure_best_time

CASES = [("csv", 25_000, 50), ("csv", 250_000, 50), ("csv", 200, 6000), ("csv", 200, 60_000), ("xlsx", 25_000, 50)]
CASES += [("long", 100, 1000), ("long", 1000, 1000), ("transposed", 100, 2000), ("transposed", 100, 20_000)]
CASES += [("censored", 100, 2000), ("censored", 100, 20_000)]
LAYOUTS = {"long": {"pivot": "variable,value"}, "transposed": {"transpose": True}}


def _write_table(path: Path, kind: str, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    limit = -1.3 if kind == "censored" else -np.inf  # a tenth of the cells
    values = rng.normal(size=(rows, columns)).tolist()
    lines = [",".join("<LOD" if value < limit else f"{value:.6f}" for value in row) for row in values]
    header = "person,label," + ",".join(f"x{i}" for i in range(columns))
    labelled = (f"p{i // 10},{'ab'[rng.integers(2)]},{line}" for i, line in enumerate(lines))
    path.with_suffix(".csv").write_text("\n".join([header, *labelled]))
    if kind == "xlsx":
        pd.read_csv(path.with_suffix(".csv")).to_excel(path, index=False)
    elif kind == "long":
        table = pd.read_csv(path).copy().rename_axis("trial").reset_index()
        table.melt(["person", "trial", "label"]).to_csv(path, index=False)
    elif kind == "transposed":
        pd.read_csv(path).T.to_csv(path, header=False)


def _read_with_netsieve(path: Path, kind: str) -> None:
    options = ReadOptions.from_options(LAYOUTS.get(kind, {}), "label", "person")
    assignment = assign_roles(read_table(path, options), Roles("label", "person"))
    if assignment.diagnostics:
        raise ValueError(f"The checks ended early: {assignment.diagnostics}")


def _read_without_checks(path: Path, kind: str) -> None:
    if kind == "long":
        pd.read_csv(path).pivot(index=["person", "trial", "label"], columns="variable", values="value")
    elif kind == "transposed":
        pd.read_csv(path, index_col=0, low_memory=False).T.set_index("label").astype(float)
    elif kind == "censored":
        pd.read_csv(path, low_memory=False)
    elif kind == "csv":
        pd.read_csv(path)
    else:
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def main() -> None:
    print(f"{describe_host()}\n\n| file | MB | bare read, s | netsieve, s | ratio | peak MB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as directory:
        for kind, rows, columns in CASES:
            _write_table(path := Path(directory, "table.xlsx" if kind == "xlsx" else "table.csv"), kind, rows, columns)
            bare_seconds, netsieve_seconds = (
                measure_best_time(partial(reader, path, kind), 3)
                for reader in (_read_without_checks, _read_with_netsieve)
            )
            tracemalloc.start()
            _read_with_netsieve(path, kind)
            peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            file_megabytes = path.stat().st_size / 1e6
            print(
                f"| {kind}, {rows:,} x {columns:,} | {file_megabytes:.0f} |"
                f" {bare_seconds:.2f} | {netsieve_seconds:.2f} |"
                f" {netsieve_seconds / bare_seconds:.1f} | {peak_megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
