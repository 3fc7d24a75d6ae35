import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from netsieve import Evaluation, Results
from netsieve.demo import CLINIC_PLANTED_EFFECTS, build_tutorial_tables
from netsieve.experiment.planning.settings import Settings, format_flag

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.usefixtures("skip_slow_steps")
def test_tutorial_code_blocks_run(netsieve, tmp_path):
    for name, table in build_tutorial_tables("classes").items():
        table.to_csv(tmp_path / name, index=False)
    namespace = {}
    for language, code in re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text("utf-8"), re.DOTALL
    ):
        if language == "python":
            exec(code, namespace)
        else:
            assert netsieve(*shlex.split(code)[1:]).code == 0, code
    assert (tmp_path / "predicted.csv").exists()
    clinic = Results.load("clinic")
    assert clinic.features_are_findings
    assert {finding.feature for finding in clinic.findings} == set(CLINIC_PLANTED_EFFECTS)
    assert Evaluation.load("external").people.auc.interval[0] > 0.7
    assert namespace["results"].features_are_findings


def test_reference_lists_every_option():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert {format_flag(field.name) for field in fields(Settings)} - set(re.findall(r"--[a-z-]+", reference)) == set()


def test_markdown_table_rows_have_equal_cell_counts():
    for page in PAGES:
        for table in re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE):
            cell_counts = {row.replace("\\|", "").count("|") for row in table.splitlines()}
            assert len(cell_counts) == 1, (page.name, table)


def test_markdown_links_and_anchors_resolve():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor
