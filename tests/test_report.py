"""The HTML report. Browser tests run in Chromium if it is installed."""

import os
import re
import shutil
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

from netsieve import Results, evaluate, study
from netsieve.api.report_output import rebuild_report
from netsieve.presentation.table_registry import build_tables
from netsieve.report.captions import format_caption_note
from netsieve.report.figure_registry import FIGURES
from netsieve.report.label_layout import format_labels
from netsieve.report.page import build_report_files
from tests.helpers import FIXTURES, make_classification_table, make_patient_table, make_regression_table

NAMES = [
    "<script>alert(1)</script>",
    "$x_1$",
    "瞳孔径",
    "Do you find that you are distracted by these technologies " * 3 + "?",
]
DEPRESSION = {"ill": "Patients with depression", "well": "Patients without depression"}
INAPPLICABLE_FIGURES = {"predicted", "trends", "roc", "calibration", "subgroups", "sites"}

# Returns the text elements that overflow their figure or overlap other text.
FIND_COLLISIONS = """() => [...document.querySelectorAll("figure")].flatMap(figure => {
    const frame = figure.querySelector("svg").getBoundingClientRect();
    const texts = [...figure.querySelectorAll("text")].map(text => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.45 * Math.min(a.height, b.height, 16);
    return texts.filter(([, box], i) => box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 3 || box.bottom > frame.bottom + 3
        || texts.slice(0, i).some(([, other]) => overlap(box, other))).map(([text]) => figure.id + ": " + text);
})"""

GET_MIN_FONT_SIZE = """() => Math.min(...[...document.querySelectorAll("body *")]
    .filter(element => !element.closest("style"))
    .filter(element => [...element.childNodes].some(node => node.nodeType == 3 && node.data.trim()))
    .map(element => parseFloat(getComputedStyle(element).fontSize)
        * (element.ownerSVGElement?.getScreenCTM().a ?? 1)))"""


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    frame = make_classification_table(classes=3, rows=6, planted=5, features=7).rename(
        columns={f"x{i}": name for i, name in enumerate(NAMES)}
    )
    frame["label"] = frame["label"].map({0: "<b>none</b>", 1: "$mild$", 2: "a class with a rather long name"})
    options = {
        "select": "auto,ga,brute",
        "model": "casper",
        "hidden": "1-2",
        "generations": 3,
        "brute_runs": 1,
        "keep": NAMES[:3],
        "ablate": [NAMES[:1], NAMES[3:]],
    }
    settings, out = dict(matplotlib.rcParams), tmp_path_factory.mktemp("report")
    study(frame, target="label", group="person", folds=3, permutations=5, out=out, **options)
    assert dict(matplotlib.rcParams) == settings
    return out


@pytest.fixture(scope="module")
def pages(output_directory, tmp_path_factory):
    """Map each kind of report to the path of its page."""
    out = tmp_path_factory.mktemp("pages")
    fast_options = {
        "target": "label",
        "group": "person",
        "select": "none",
        "permutations": 19,
        "repeats": 1,
        "folds": 3,
    }
    first, second = (make_patient_table(40, seed=seed, sites=NAMES[:2]).replace(DEPRESSION) for seed in (0, 1))
    patient_options = {"drop": "score", "covariates": "age,site", "positive": DEPRESSION["ill"]}
    study(first, **fast_options, **patient_options, out=out / "covariates")
    evaluate(out / "covariates", second, group="person", out=out / "evaluation")
    study(
        make_regression_table().rename(columns={"x0": NAMES[3]}),
        **fast_options | {"select": "auto,none"},
        out=out / "scores",
    )
    study(make_classification_table(40, effect=0), **fast_options, out=out / "no effect")
    study(
        make_classification_table(),
        **fast_options | {"select": "none,ga"},
        preset="luo2020",
        generations=2,
        out=out / "preset",
    )
    (out / "format 1").mkdir()
    rebuild_report(Path(shutil.copy(FIXTURES / "li2020" / "results.json", out / "format 1")))
    return {
        "classes": output_directory / "report.html",
        **{path.parent.name: path for path in out.glob("*/report.html")},
    }


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("no Chromium on PATH, so the report was not checked in a browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


def test_report_renders_saves_and_captions_every_figure(output_directory):
    page = (output_directory / "report.html").read_text("utf-8")
    assert sorted(re.findall(r'<figure id="(\w+)"', page)) == sorted(FIGURES.keys() - INAPPLICABLE_FIGURES)
    assert (
        len(list((output_directory / "figures").iterdir()))
        == 2 * len(FIGURES.keys() - INAPPLICABLE_FIGURES)
        == 2 * page.count("<figcaption>")
    )
    assert len(page.encode()) < 3e6


def test_report_command_rebuilds_page_from_results_json(output_directory, netsieve, tmp_path):
    shutil.copy(output_directory / "results.json", tmp_path)
    assert netsieve("report", ".").code == 0
    assert (tmp_path / "report.html").read_bytes() == (output_directory / "report.html").read_bytes()
    (tmp_path / "results.json").write_text("{")
    assert (netsieve("report", ".").code, netsieve("report", "nowhere").code) == (2, 2)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["classes", "scores", "covariates", "no effect", "preset", "evaluation", "format 1"])
def test_page_is_error_free_offline_and_legible(pages, browser, kind, width):
    page, errors, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda payload: errors.append(payload))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := pages[kind].as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    assert (errors, requests) == ([], [url])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(FIND_COLLISIONS) == []
    assert page.evaluate(GET_MIN_FONT_SIZE) >= 11
    assert page.locator("script, b").count() == 0
    assert page.locator("th:not(:visible), td:not(:visible)").count() == 0
    assert page.get_by_role("img", name=re.compile(".")).count() == page.locator("figure").count() > 2
    for word in "Figure", "Table":
        numbers = re.findall(rf"{word} (\d+)\.", page.locator("body").text_content())
        assert numbers == [str(number + 1) for number in range(len(numbers))]
    assert all(page.locator(link.get_attribute("href")).count() == 1 for link in page.locator("nav a").all())


def test_page_escapes_user_supplied_names(pages, browser):
    page = browser.new_page()
    page.goto(pages["classes"].as_uri())
    for name in NAMES[:3]:
        assert name in page.locator("p code").all_text_contents()
        assert name in "".join(page.locator("#importance text").all_text_contents())
    assert 3 <= page.pdf().count(b"/Type /Page\n") <= 18


def test_standalone_page_offers_figure_and_table_downloads(pages, browser, tmp_path):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(Path(shutil.copy(pages["scores"], tmp_path)).as_uri())

    def download_file(name):
        with page.expect_download() as download:
            page.locator(f"a[download='{name}']").click()
        return download.value.path()

    for name in "effects.svg", "effects.pdf":
        assert download_file(name).read_bytes() == (pages["scores"].parent / "figures" / name).read_bytes()
    findings = Results.load(pages["scores"].parent).findings_table()
    pd.testing.assert_frame_equal(pd.read_csv(download_file("table-findings.csv")), findings)


def test_page_shows_verdict_and_collapses_training_section_without_preset(pages):
    texts = {kind: path.read_text("utf-8") for kind, path in pages.items()}
    words = {kind: re.search('<p class="word">(.*?)</p>', text)[1] for kind, text in texts.items()}
    assert [words[kind] for kind in ("scores", "no effect", "classes")] == ["Yes", "No", "Cannot tell"]
    assert "<details open><summary>Training" in texts["preset"]
    assert "<details><summary>Training" in texts["scores"]
    assert "(none)" not in texts["no effect"]


def test_caption_note_reports_omitted_features():
    results = study(
        make_classification_table(features=30), target="label", group="person", select="none", permutations=0, repeats=1
    )
    assert "8 of the 30 features: those with the strongest evidence" in format_caption_note("effects", results)
    assert "20 of the 30 features" in format_caption_note("importance", results)


@pytest.mark.parametrize("label_size", [(18, 3), (18, 1), (10, 2)])
def test_format_labels_keeps_names_distinct_when_they_differ_in_middle(label_size):
    before, after = "In the last two weeks, how often have you felt ", " when you were at home with your family?"
    names = [
        *DEPRESSION.values(),
        *(before + word + after for word in ("sad", "glad")),
        "a" * 99 + "b" * 99,
        "a" * 98 + "b" * 100,
    ]
    shown = format_labels(names, *label_size)
    assert len(set(shown)) == len(names)
    assert max(text.count("\n") for text in shown) < label_size[1]
    if label_size == (18, 3):
        assert [text.replace("\n", " ") for text in shown[:2]] == names[:2]
        assert "glad" in shown[3].replace("\n", "")


def test_format_labels_drops_whole_words_and_keeps_distinguishing_ones():
    parts = [(field, side) for field in ("CA1", "CA3") for side in ("left", "right")]
    names = [f"Hippocampal subfield volume corrected for ICV, {field} body, {side}" for field, side in parts]
    for name, shown, differing in zip(names, format_labels(names, 18, 2), parts, strict=True):
        words = set(re.findall(r"\w+", shown))
        assert set(differing) <= words <= set(re.findall(r"\w+", name))
    assert format_labels(["Maladie d'Alzheimer précoce"])[0].split() == ["Maladie", "d'Alzheimer", "précoce"]


def test_results_provide_notebook_summary_tables_and_figures():
    results = study(make_classification_table(), target="label", group="person", select="lda", permutations=0, folds=2)
    assert results.verdict in results._repr_html_()
    assert list(results.scores_table().index) == ["lda", "chance", "logistic regression", "random forest"]
    assert "<svg" in results.figures()["scores"]._repr_svg_()


def test_permuted_label_stability_is_shown_only_with_observed_stability():
    results = Results.load(FIXTURES / "auto")
    assert b"Stability on permuted labels" in build_report_files(results)["report.html"]
    kept_everything = results.model_copy(update={"arms": [results.headline.model_copy(update={"stability": None})]})
    assert b"Stability on permuted labels" not in build_report_files(kept_everything)["report.html"]


def test_first_column_stays_visible_when_table_scrolls(pages, browser):
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto(pages["covariates"].as_uri())
    region = page.get_by_role("region", name="Subgroups", exact=True)
    assert region.evaluate("region => { region.scrollLeft = 999; return region.scrollLeft }") > 100
    assert region.locator("td").first.bounding_box()["x"] == pytest.approx(region.bounding_box()["x"], abs=1)


def test_files_mentioned_in_page_are_downloadable(pages):
    mention_count = 0
    for path in pages.values():
        page = path.read_text("utf-8")
        prose = re.sub(r"<code>.*?</code>|<[^>]+>", " ", page)
        mentioned = set(re.findall(r"[\w-]+\.(?:csv|json)", prose)) - {"table.csv"}  # an input
        assert mentioned <= set(re.findall(r'download="([^"]+)"', page)), path
        mention_count += len(mentioned)
    assert mention_count


FAST_OPTIONS = {"target": "label", "group": "person", "select": "none", "permutations": 0, "repeats": 1, "folds": 3}


def test_subgroup_table_lists_metrics_with_intervals():
    results = study(make_patient_table(), **FAST_OPTIONS, drop="score", by="sex", positive="ill")
    table, metrics = build_tables(results)["subgroups"], results.subgroups[0].people
    assert table.headers[3:7] == ["Sensitivity (ill)", "Specificity", "AUC", "Brier score"]
    assert table.rows[0][5] == "{:.2f}\n({:.2f} to {:.2f})".format(metrics.auc.value, *metrics.auc.interval)
    for name in "sensitivity", "specificity", "auc", "brier":
        estimate = getattr(metrics, name)
        assert table.frame.loc[0, [name, f"{name}_low", f"{name}_high"]].tolist() == [
            estimate.value,
            *estimate.interval,
        ]


def test_tiny_subgroup_does_not_stretch_axis():
    table = make_regression_table(40, 1).assign(site=["tiny"] * 2 + ["large"] * 38)
    table.loc[1, "label"] = table["label"][0] + 0.01
    results = study(table, **FAST_OPTIONS, by="site", drop="site")
    assert results.subgroups[1].score.value < -1000
    left, right = results.figures()["subgroups"].axes[0].get_xlim()
    assert -1 <= left < right <= 1.2


@pytest.mark.filterwarnings("ignore::netsieve.NetsieveWarning")
def test_confusion_matrix_has_counts_names_and_scale_for_many_classes(browser, tmp_path):
    table = make_classification_table(120, 1, classes=20, one_label=True, effect=0.5)
    results = study(table.assign(label="type " + table["label"].astype(str)), **FAST_OPTIONS, out=tmp_path)
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    texts = page.locator("#confusion text").all_text_contents()
    assert all(texts.count(name) == 2 for name in results.data.classes)
    assert sum(int(text) for text in texts if text.isdecimal()) == 120
    assert "Proportion of the true class" in texts
    assert (page.evaluate(FIND_COLLISIONS), page.evaluate("document.documentElement.scrollWidth")) == (
        [],
        360,
    )
    assert build_tables(results)["confusion"].frame.iloc[:, 1:].to_numpy().tolist() == results.headline.confusion
    assert page.locator("body").text_content().count("is left out: there are 20 classes") == 4


@pytest.mark.parametrize("one_label", [False, True])
def test_participant_table_has_label_prediction_and_row_count(one_label):
    frame = make_classification_table(one_label=one_label, effect=4)[3:]
    table = build_tables(study(frame, **FAST_OPTIONS, allow="x*"))["participants"]
    rows = {row[0]: dict(zip(table.headers, row, strict=True)) for row in table.rows}
    assert (rows["p0"]["Rows"], rows["p1"]["Rows"], rows["p1"]["First row in the file"]) == ("5", "8", "6")
    assert set(rows["p1"]["Label"].split(", ")) == ({"1"} if one_label else {"0 50%", "1 50%"})
    assert set(rows["p1"]["Prediction"].split(", ")) == set(rows["p1"]["Label"].split(", "))
