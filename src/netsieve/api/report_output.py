"""Writing a study's report and figures to its output directory."""

from pathlib import Path
from threading import Thread

from ..common.output_directory import OutputDirectory, Owner, lock_output_directory
from ..common.run_context import resolve_thread_count
from ..report.page import REPORT_FILES, build_report_files
from ..report.parallel_rendering import FigureRenderer, open_renderer
from ..results import StudyResults


def write_report(results: StudyResults, output: OutputDirectory, owner: Owner, renderer: FigureRenderer) -> None:
    """Render the report of `results` and write its files to `output`, recording `owner` in the manifest."""
    output.write_outputs(build_report_files(results, renderer), owner, REPORT_FILES)


def rebuild_report(results_path: Path, overwrite: bool = False) -> None:
    """Regenerate the report from the results.json at `results_path`, in the same directory."""
    with open_renderer(with_second_process=resolve_thread_count(None) > 1) as renderer:
        results = StudyResults.load(results_path).redact_identifiers()
        with lock_output_directory(results_path.parent, overwrite, ["report.html"]) as output:
            Thread(target=renderer.render_in_worker, args=[results], daemon=True).start()
            owner = Owner(output.get_owner_key(StudyResults.file_name) or "report", "the report of this study")
            write_report(results, output, owner, renderer)
