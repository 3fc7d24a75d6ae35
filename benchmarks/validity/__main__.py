"""Error rates, power and coverage. Each part prints one table of docs/simulations.md."""

import argparse
from pathlib import Path

from . import (
    answers,
    covariates,
    design_check,
    findings,
    gains,
    intervals,
    nesting,
    new_sites,
    offsets,
    people,
    prediction_intervals,
    seed_agreement,
    seeds,
    verdicts,
)
from .running import SELECTORS

_PARTS = {
    "findings": findings,
    "verdicts": verdicts,
    "intervals": intervals,
    "answers": answers,
    "prediction-intervals": prediction_intervals,
    "covariates": covariates,
    "nesting": nesting,
    "design-check": design_check,
    "new-sites": new_sites,
    "offsets": offsets,
    "seed-agreement": seed_agreement,
    "people": people,
    "gains": gains,
    "seeds": seeds,
}
# Design names seed the generators and cannot change, so these terms are replaced for printing.
_DISPLAY_TERMS = {"people": "participants", "gaps": "missing values"}


def _to_display_name(design_name: str) -> str:
    for seed_term, display_term in _DISPLAY_TERMS.items():
        design_name = design_name.replace(seed_term, display_term)
    return design_name


def _to_design_name(display_name: str) -> str:
    for seed_term, display_term in _DISPLAY_TERMS.items():
        display_name = display_name.replace(display_term, seed_term)
    return display_name


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.validity", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(_PARTS)} (default: all except seeds)")
    parser.add_argument("--designs", nargs="+", type=_to_design_name, help="names in the first column of the output")
    parser.add_argument("--tables", type=int, default=400, help="number of simulated tables per design")
    parser.add_argument("--select", choices=SELECTORS, default="none")
    parser.add_argument("--methods", nargs="+", choices=findings.METHODS, default=["netsieve", "t-test"])
    parser.add_argument(
        "--data", type=Path, help="for seeds: a directory of CSV files with columns group, label, x0..."
    )
    options = parser.parse_args()
    for name in options.parts or [name for name in _PARTS if name != "seeds"]:
        for row_index, row in enumerate(_PARTS[name].generate_report_rows(options)):
            label = row[0] if name == "seeds" else _to_display_name(row[0])
            print(f"| {' | '.join([label, *row[1:]])} |", flush=True)
            if not row_index:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
