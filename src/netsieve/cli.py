"""The command-line interface. Heavy imports are lazy, so that --help starts quickly."""

import copy
import gc
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from .common.diagnostics import DiagnosedError
from .common.errors import StudyError
from .common.shell_quoting import strip_single_quotes
from .common.version import __version__
from .learners.model_registry import MODELS
lazy from .api import evaluation_workflow, inspection_workflow
lazy from .api.prediction_workflow import load_model, predict_from_files, validate_prediction_path, write_predictions
lazy from .api.report_output import rebuild_report
lazy from .api.study_workflow import execute_study, get_default_directory, prepare_demo, prepare_study
lazy from .common.atomic_files import has_content, write_files
lazy from .common.csv_export import format_csv, write_to_stdout
lazy from .common.text_formatting import escape_control_codes, format_conjunction
lazy from .common.versioned_documents import StoredFileError
lazy from .demo import FILE_NAME, PLANTED_EFFECTS, build_tutorial_tables
lazy from .experiment.study import Study
lazy from .results import StudyResults
lazy from .tables.core.read_options import ReadOptions
lazy from .tables.core.table_errors import TableError
lazy from .tables.readers.dispatch import resolve_paths
lazy from .terminal.console_output import make_console, print_text
lazy from .terminal.console_reporter import ConsoleReporter
lazy from .terminal.inspection_summary import show_inspection
lazy from .terminal.summary import show_evaluation, show_results


class _HideTypesMixin:
    def get_params(self, ctx: Any) -> list[Any]:
        """Hide Python's type names, such as <bool>, which Typer shows for flags and arguments."""
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if parameter.param_type_name == "argument" or parameter.is_flag:
                parameter.display_type_rich = lambda ctx: None
        return parameters


class _CommandGroup(_HideTypesMixin, TyperGroup):
    pass


class _StrictCommand(_HideTypesMixin, TyperCommand):
    """A command that rejects conflicting values for a single-value option. Typer would silently keep the last."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (parameter for parameter in self.params if parameter.param_type_name == "argument")
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        command = copy.copy(self)
        options = [copy.copy(option) for option in self.params if option.param_type_name == "option"]
        command.params = [*options, *(param for param in self.params if param.param_type_name != "option")]
        single_options = [option for option in options if not option.multiple]
        for option in single_options:
            option.multiple = True
        given_values, _, _ = command.make_parser(ctx).parse_args(list(args))
        for option in single_options:
            values = list(dict.fromkeys(given_values.get(option.name or "", ())))
            if len(values) > 1:
                quoted = format_conjunction(list(map(repr, values)))
                raise StudyError(f"{option.opts[0]} takes one value, but was given {quoted}.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_CommandGroup,
    help="Feature selection for small research tables, with nested cross-validation and permutation tests.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(panel: str | None, metavar: str | None, help_text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


_PAPERS_PANEL = "The papers' networks and searches"
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="CSV, Excel, ODS, ARFF, SPSS, Stata, SAS or Parquet.")
]
Sheet = Annotated[list[str] | None, _option("Reading", "NAME", "Read this sheet. May be repeated.")]
Encoding = Annotated[str | None, _option("Reading", "NAME", "The text encoding, such as cp1251.")]
Decimal = Annotated[str | None, _option("Reading", ".|,", "The decimal mark, where 1,234 is ambiguous.")]
Separator = Annotated[str | None, _option("Reading", "CHAR", "The delimiter, if misdetected. Also tab or space.")]
Pivot = Annotated[
    str | None, _option("Reading", "NAMES,VALUES", "Long format: the columns of measure names and values.")
]
Transpose = Annotated[bool, _option("Reading", None, "The samples are in columns.", "--transpose")]
Drop = Annotated[
    list[str] | None, _option("Reading", "COLS", "Exclude: a name, a glob or first..last. May be repeated.")
]
Categorical = Annotated[list[str] | None, _option("Reading", "COLS", "Treat numeric codes as categories.")]
Allow = Annotated[list[str] | None, _option("Reading", "COLS", "Exempt these columns from the data checks.")]
Missing = Annotated[
    list[str] | None, _option("Reading", "CODE", "A missing value code: 999, or age=999. May be repeated.")
]
SkipUnmatched = Annotated[
    bool, _option("Reading", None, "Leave out rows that only one joined file has.", "--skip-unmatched")
]
Where = Annotated[
    list[str] | None, _option("Reading", "COL=A,B", "Keep matching rows; also != < <= > >=. May be repeated.")
]
BelowLimit = Annotated[list[str] | None, _option("Reading", "CODE", "A word for values too low to measure: ND.")]
AboveLimit = Annotated[list[str] | None, _option("Reading", "CODE", "A word for values too high to measure.")]
Task = Annotated[str | None, _option(None, "KIND", "classes or continuous. Default: from the target.")]
NestedIn = Annotated[
    str | None, _option("Design", "COL", "Participants belong to these sites, families, litters or matched sets.")
]
Stimulus = Annotated[str | None, _option("Design", "COL", "Hold out stimuli (videos, texts) as well as participants.")]
StimulusPattern = Annotated[
    str | None, _option("Design", "REGEX", "The first capture group is the stimulus ID. It may be in --group.")
]
Covariates = Annotated[
    list[str] | None, _option("Design", "COLS", "Test what the features add to these, such as age,sex,site.")
]
FoldColumn = Annotated[str | None, _option("Design", "COL", "A column of predefined outer folds.")]
Group = Annotated[str | None, _option(None, "COL", "The column of participant IDs.")]
GroupPattern = Annotated[str | None, _option("Design", "REGEX", "The first capture group is the participant ID.")]
NoGroups = Annotated[bool, _option(None, None, "Declare that rows are independent.", "--no-groups")]
By = Annotated[list[str] | None, _option("Inference", "COLS", "Score each subgroup, such as by sex or site.")]
Positive = Annotated[
    str | None, _option("Inference", "CLASS", "The positive class, for sensitivity, specificity and effect signs.")
]
Prevalence = Annotated[
    list[str] | None, _option(None, "PROPORTION", "Such as 0.04 or ill=4%. Default: as in the study. May be repeated.")
]
SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A study's model.json, or its directory.")]
Permutations = Annotated[
    int | None, _option("Inference", "N", "Permutations; 0 skips the permutation test. Default: 99.")
]
Jobs = Annotated[int | None, _option("Running", "N", "Cores to use. Default: all.")]
Overwrite = Annotated[bool, _option("Running", None, "Replace output files in DIR, even edited ones.", "--overwrite")]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"netsieve {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _run_study(
    study: Study, directory: Path, overwrite: bool, jobs: int | None, cluster: str | None = None
) -> StudyResults:
    reporter, console = ConsoleReporter(), make_console()

    def print_results(results: StudyResults) -> None:
        print_text(reporter.console)
        show_results(console, results)

    try:
        results = execute_study(study, directory, overwrite, jobs, cluster, reporter, before_report=print_results)
    except KeyboardInterrupt:
        print_text(reporter.console, f"Stopped. Finished work is kept in {directory}; run the same command to resume.")
        os._exit(130)  # a baseline's thread cannot be interrupted, and nothing is left to save
    print_text(console, f"Report: {directory / 'report.html'}", wrap=False)
    return results


def _collect_options(params: dict[str, Any]) -> dict[str, Any]:
    """Return a command's options as keywords. `group` is "" if neither --group nor --no-groups was given."""
    if params["group"] is not None and params["no_groups"]:
        raise StudyError("Give --group or --no-groups, not both.")
    options = {name: value for name, value in params.items() if name not in ("files", "no_groups", "as_json")}
    return options | {"group": None if params["no_groups"] else params["group"] or ""}


@app.command(cls=_StrictCommand)
def demo(
    out: Annotated[Path, _option("Running", "DIR", "Default: netsieve-demo.")] = Path("netsieve-demo"),
    task: Annotated[str | None, _option(None, "KIND", "classes, the default, or continuous.")] = None,
    permutations: Permutations = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a complete study on a simulated table with planted features."""
    results = _run_study(prepare_demo(out, task, permutations=permutations), out, overwrite, jobs)
    tables = {out / name: table for name, table in build_tutorial_tables(results.task).items()}
    write_files({path: format_csv(table) for path, table in tables.items() if overwrite or not has_content(path)})
    findings, console = {finding.feature for finding in results.findings}, make_console()
    print_text(console, f"\nThe data are simulated ({out / FILE_NAME}). Planted: {', '.join(PLANTED_EFFECTS)}.")
    n_found = len(findings & PLANTED_EFFECTS.keys())
    print_text(console, f"Found: {n_found} of {len(PLANTED_EFFECTS)}, among {len(findings)} findings.")


@app.command(cls=_StrictCommand)
def inspect(
    context: typer.Context,
    files: Files,
    target: Annotated[str | None, _option(None, "COL", "The column to predict, unless its name shows it.")] = None,
    group: Group = None,
    task: Task = None,
    no_groups: NoGroups = False,
    as_json: Annotated[bool, _option(None, None, "Print the result as JSON.", "--json")] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    pivot: Pivot = None,
    transpose: Transpose = False,
    skip_unmatched: SkipUnmatched = False,
    where: Where = None,
    drop: Drop = None,
    categorical: Categorical = None,
    allow: Allow = None,
    missing: Missing = None,
    below_limit: BelowLimit = None,
    above_limit: AboveLimit = None,
    group_pattern: GroupPattern = None,
    nested_in: NestedIn = None,
    stimulus: Stimulus = None,
    stimulus_pattern: StimulusPattern = None,
    covariates: Covariates = None,
    fold_column: FoldColumn = None,
    by: By = None,
    positive: Positive = None,
) -> None:
    """Show how a table is read, list every problem, and give the study command that solves them."""
    options = _collect_options(context.params)
    inspection = inspection_workflow.inspect(files, **{name: value for name, value in options.items() if value != ()})
    mistakes = [diagnostic for diagnostic in inspection.diagnostics if diagnostic.code == TableError.code]
    if as_json:
        write_to_stdout(json.dumps(inspection.to_dict(), indent=1) + "\n")
    elif not mistakes or any(column.role == "feature" for column in inspection.columns):
        show_inspection(make_console(), inspection)
    if mistakes:
        raise TableError.from_diagnostics(*mistakes)


@app.command(cls=_StrictCommand)
def study(
    context: typer.Context,
    files: Files,
    target: Annotated[str, _option(None, "COL", "The column to predict.")],
    group: Group = None,
    task: Task = None,
    no_groups: NoGroups = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    pivot: Pivot = None,
    transpose: Transpose = False,
    skip_unmatched: SkipUnmatched = False,
    where: Where = None,
    drop: Drop = None,
    categorical: Categorical = None,
    allow: Allow = None,
    missing: Missing = None,
    below_limit: BelowLimit = None,
    above_limit: AboveLimit = None,
    group_pattern: GroupPattern = None,
    nested_in: NestedIn = None,
    stimulus: Stimulus = None,
    stimulus_pattern: StimulusPattern = None,
    covariates: Covariates = None,
    folds: Annotated[
        str | None, _option("Design", "loo|K", "Outer cross-validation folds. Default: from the table.")
    ] = None,
    fold_column: FoldColumn = None,
    repeats: Annotated[
        int | None, _option("Design", "N", "Cross-validation repeats. Default: 5 for few participants.")
    ] = None,
    scale_within_group: Annotated[
        bool, _option("Design", None, "Scale features within each participant.", "--scale-within-group")
    ] = False,
    select: Annotated[
        list[str] | None, _option("Models", "LIST", "Selectors: auto,none,lda,ga,brute. The first is the headline.")
    ] = None,
    model: Annotated[
        list[str] | None,
        _option("Models", "LIST", f"Any of {','.join(MODELS)}. Default: an ensemble of briefly trained networks."),
    ] = None,
    keep: Annotated[list[str] | None, _option("Models", "COLS", "Force these into every subset.")] = None,
    together: Annotated[
        list[str] | None, _option("Models", "COLS", "Select these as a unit. Repeat for each set.")
    ] = None,
    max_features: Annotated[int | None, _option("Models", "K", "The maximum subset size.")] = None,
    ablate: Annotated[
        list[str] | None,
        _option("Inference", "COLS", "Measure the loss without these. Repeat for each set, or give: files."),
    ] = None,
    by: By = None,
    positive: Positive = None,
    permutations: Permutations = None,
    shuffle: Annotated[
        str | None, _option("Inference", "HOW", "Permute rows, blocks or groups. Default: from the design.")
    ] = None,
    test: Annotated[
        str | None, _option("Inference", "WHICH", "Arms to test: headline, or all with adjusted p-values.")
    ] = None,
    seed: Annotated[int | None, _option("Running", "N", "The random seed. Default: 0.")] = None,
    jobs: Jobs = None,
    cluster: Annotated[str | None, _option("Running", "ADDRESS", "Run on this Dask scheduler.")] = None,
    out: Annotated[Path | None, _option("Running", "DIR", "Default: named after the file and the settings.")] = None,
    overwrite: Overwrite = False,
    hidden: Annotated[
        list[str] | None, _option(_PAPERS_PANEL, "SIZES", "Hidden units: 5, 1-19 or 2,4,8. With --model: 5.")
    ] = None,
    preset: Annotated[str | None, _option(_PAPERS_PANEL, "NAME", "A paper's settings: luo2020 or li2020.")] = None,
    activation: Annotated[str | None, _option(_PAPERS_PANEL, "NAME", "sigmoid, tanh or relu.")] = None,
    ga: Annotated[str | None, _option(_PAPERS_PANEL, "luo|li", "The genetic algorithm variant. Default: luo.")] = None,
    population: Annotated[int | None, _option(_PAPERS_PANEL, "N", "Subsets in each generation.")] = None,
    generations: Annotated[int | None, _option(_PAPERS_PANEL, "N", "The maximum number of generations.")] = None,
    selection_pressure: Annotated[float | None, _option(_PAPERS_PANEL, "SP", "From 1 to 2. Default: 1.5.")] = None,
    brute_drop: Annotated[int | None, _option(_PAPERS_PANEL, "K", "Brute force drops every K. Default: 2.")] = None,
    brute_size: Annotated[int | None, _option(_PAPERS_PANEL, "K", "Brute force tries every subset of K.")] = None,
    brute_runs: Annotated[int | None, _option(_PAPERS_PANEL, "N", "Runs averaged for each subset. Default: 3.")] = None,
) -> None:
    """Select features within nested cross-validation, and run a permutation test."""
    prepared = prepare_study(files, **_collect_options(context.params))
    _run_study(prepared, out or get_default_directory(prepared), overwrite, jobs, cluster)


@app.command(cls=_StrictCommand)
def predict(
    context: typer.Context,
    model: SavedModel,
    files: Files,
    out: Annotated[Path | None, _option(None, "FILE.csv", "Default: standard output.")] = None,
    group: Annotated[str | None, _option(None, "COL", "Average each participant's rows into one prediction.")] = None,
    group_pattern: GroupPattern = None,
    prevalence: Prevalence = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    pivot: Pivot = None,
    transpose: Transpose = False,
    skip_unmatched: SkipUnmatched = False,
    where: Where = None,
    drop: Drop = None,
    categorical: Annotated[list[str] | None, typer.Option(hidden=True)] = None,  # the model stores its categories
    allow: Allow = None,
    missing: Missing = None,
    below_limit: BelowLimit = None,
    above_limit: AboveLimit = None,
    overwrite: Annotated[bool, _option(None, None, "Replace FILE.csv, whatever it contains.", "--overwrite")] = False,
) -> None:
    """Predict new rows with a saved model."""
    if out:
        validate_prediction_path(out, [*resolve_paths(files), model, model / "model.json"])
    reporter, saved_model = ConsoleReporter(), load_model(model)
    read_options = ReadOptions.from_options(context.params, group)
    options = {"group": group, "group_pattern": group_pattern, "prevalence": prevalence or None}
    options |= {"allow": allow, "missing": missing}
    csv_text = format_csv(predict_from_files(saved_model, files, read_options, drop or [], reporter, **options))
    if out:
        write_predictions(out, csv_text, overwrite)
        reporter.print_lines("Wrote", [str(out)])
    else:
        write_to_stdout(csv_text)


@app.command(cls=_StrictCommand)
def evaluate(
    context: typer.Context,
    model: SavedModel,
    files: Files,
    group: Group = None,
    no_groups: NoGroups = False,
    target: Annotated[str | None, _option(None, "COL", "The column with the labels. Default: the study's.")] = None,
    prevalence: Prevalence = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    separator: Separator = None,
    pivot: Pivot = None,
    transpose: Transpose = False,
    skip_unmatched: SkipUnmatched = False,
    where: Where = None,
    allow: Allow = None,
    missing: Missing = None,
    below_limit: BelowLimit = None,
    above_limit: AboveLimit = None,
    group_pattern: GroupPattern = None,
    nested_in: NestedIn = None,
    by: By = None,
    positive: Positive = None,
    out: Annotated[Path | None, _option("Running", "DIR", "Default: named after the file and the model.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Validate a saved model on an external labelled cohort."""
    given = _collect_options(context.params)
    options = {name: value for name, value in given.items() if name not in ("model", "out", "overwrite")}
    evaluation = evaluation_workflow.score_cohort(model, files, **options)
    reporter, console = ConsoleReporter(), make_console()
    directory = out or evaluation_workflow.get_default_directory(evaluation)
    reporter.print_lines("Read", evaluation.notes)
    reporter.print_lines("Warning", evaluation.warnings)
    evaluation_workflow.write_evaluation(evaluation, directory, overwrite)
    show_evaluation(console, evaluation)
    print_text(console, f"Report: {directory / 'report.html'}", wrap=False)


@app.command(cls=_StrictCommand)
def report(
    path: Annotated[Path, typer.Argument(metavar="DIR", help="A study's directory.")], overwrite: Overwrite = False
) -> None:
    """Redraw report.html and the figures from results.json."""
    directory = path.parent if path.is_file() else path
    results_path = path if path.suffix == ".json" else directory / "results.json"
    if not results_path.exists() and (directory / "evaluation.json").exists():
        raise StudyError(f"{directory} holds an evaluation, and report redraws only studies. Run evaluate again.")
    rebuild_report(results_path, overwrite)
    print_text(make_console(), f"Report: {results_path.parent / 'report.html'}", wrap=False)


def main() -> None:
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # Apple's BLAS can be limited only before it loads
    gc.set_threshold(100_000)  # imports and plotting allocate many objects but little garbage
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        # Typer would expand --drop gsr_* on Windows. File patterns are expanded when the files are read.
        app([strip_single_quotes(argument) for argument in sys.argv[1:]], windows_expand_args=False)
    except (ValueError, MemoryError) as error:
        if not isinstance(error, DiagnosedError | StoredFileError | MemoryError):
            raise
        message = "There is not enough memory. Try fewer --jobs." if isinstance(error, MemoryError) else str(error)
        print(f"Error: {escape_control_codes(message)}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # otherwise garbage collection at exit takes most of a second
