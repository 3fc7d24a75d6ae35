"""A study's output directory: which files it holds, and when a study may use it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..common.atomic_files import has_content, raise_on_input_overwrite, raise_on_open_files
from ..common.errors import StudyError
from ..common.output_directory import OutputDirectory, Owner, lock_output_directory, make_other_owner_error
from ..common.versioned_documents import StoredFileError
from ..experiment.execution.work_item_runner import WorkItemResult
from ..experiment.study import Study
from ..report.page import REPORT_FILES
from ..results import StudyResults
from ..running.journal import Journal, open_journal
from ..saved.model import Model
from ..saved.training_record import TrainingRecord

_GROUPS_FILE = "people.csv"
_DATA_FILES = (StudyResults.file_name, "predictions.csv", "features.csv", _GROUPS_FILE, Model.file_name)
_ALL_FILES = (*_DATA_FILES, TrainingRecord.file_name, *REPORT_FILES)


class StudyDirectory(NamedTuple):
    """A locked output directory, with the journal of the study that writes to it."""

    output: OutputDirectory
    owner: Owner
    journal: Journal[WorkItemResult]

    def write_data(self, results: StudyResults, model: Model | None, training_record: TrainingRecord | None) -> None:
        """Write the data files and delete the old report, which would be stale if the run were interrupted."""
        contents = results.render_csv_files()
        contents[StudyResults.file_name] = results.redact_identifiers().model_dump_json(indent=1)
        for document in filter(None, (model, training_record)):
            contents[document.file_name] = document.model_dump_json()
        self.output.write_outputs(contents, self.owner, _ALL_FILES)


def _load_earlier_results(path: Path) -> StudyResults | None:
    try:
        return StudyResults.load(path)
    except StoredFileError:
        return None


def _validate_permutation_count(path: Path, study: Study) -> None:
    earlier = _load_earlier_results(path)
    if earlier and earlier.test and study.permutation_count < earlier.test.planned:
        raise StudyError(
            f"{path} holds this study with a p-value from --permutations {earlier.test.planned}, which fewer"
            " permutations would replace. Choose another --out, or add --overwrite."
        )


@contextmanager
def open_study_directory(path: Path, study: Study, overwrite: bool) -> Iterator[StudyDirectory]:
    """Lock `path` for `study`, and raise before any work if its files may not be replaced. Nothing is deleted yet."""
    has_groups_file = study.plan.data.target.is_constant_within(study.table.subject_codes)
    output_names = [name for name in _ALL_FILES if name != _GROUPS_FILE or has_groups_file]
    raise_on_input_overwrite([path / name for name in _ALL_FILES], [Path(name) for name in study.files])
    raise_on_open_files(path / name for name in output_names)
    owner = Owner(study.cache_key, "this study with these data, settings and software versions")
    with lock_output_directory(path, overwrite, output_names) as output:
        output.validate_replaceable(output_names, owner)
        if not overwrite:
            _validate_permutation_count(path, study)
        elif has_content(path / StudyResults.file_name) and not output.is_recorded(StudyResults.file_name):
            # A study without a manifest: its model and figures must not outlive its results.
            output.adopt_files(_ALL_FILES if _load_earlier_results(path) else ())
        with closing(open_journal(path, WorkItemResult, overwrite)) as journal:
            if not overwrite and journal.get_study_key() not in (None, study.cache_key):
                raise make_other_owner_error(path, owner)
            yield StudyDirectory(output, owner, journal)
