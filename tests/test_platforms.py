"""Windows quoting and file locks, corrupt caches, user Matplotlib settings and removed fonts."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib import font_manager

from netsieve import Results, study
from netsieve.common import shell_quoting
from netsieve.report import fonts
from netsieve.report.figure_registry import render_figure
from tests.helpers import FIXTURES, make_classification_table

FAST_OPTIONS = ("--target", "label", "--group", "person", "--select", "none", "--permutations", 0, "--repeats", 1)
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks open files")


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("a.csv", "a.csv"),
        ("C:\\data\\a.csv", "C:\\data\\a.csv"),
        ("(.+)_", '"(.+)_"'),
        ("a b", '"a b"'),
        ('5" \\', '"5"" \\\\"'),
    ],
)
def test_quote_argument_uses_double_quotes_on_windows(argument, expected, monkeypatch):
    monkeypatch.setattr(shell_quoting.sys, "platform", "win32")
    assert shell_quoting.quote_argument(argument) == expected
    assert shell_quoting.strip_single_quotes("'gsr_*'") == "gsr_*"


@pytest.mark.usefixtures("skip_slow_steps")
def test_cli_expands_globs_only_in_file_arguments(netsieve):
    frame = make_classification_table()
    frame[:32].to_csv("x1.csv", index=False)
    frame[32:].to_csv("x2.csv", index=False)
    assert netsieve("study", "x?.csv", *FAST_OPTIONS, "--drop", "x[12]*", "--out", "out").code == 0
    data = Results.load("out").data
    assert (data.files, data.rows, list(data.left_out)) == (["x1.csv", "x2.csv"], 64, ["x1", "x2"])


@pytest.mark.usefixtures("skip_slow_steps")
def test_non_ascii_labels_are_preserved_in_csv_and_redirected_stdout(tmp_path):
    frame = make_classification_table().assign(label=lambda table: table["label"].map({0: "健康", 1: "больной"}))
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "desktop.ini").touch()
    for _ in range(2):
        study(frame, target="label", group="person", select="none", permutations=0, repeats=1, out=tmp_path / "out")
    assert (tmp_path / "out" / "predictions.csv").read_bytes().startswith(b"\xef\xbb\xbfperson")
    frame.to_csv(tmp_path / "a.csv", index=False)
    with (tmp_path / "p.csv").open("wb") as file:
        command = [sys.executable, "-m", "netsieve", "predict", "out", "a.csv"]
        subprocess.run(command, cwd=tmp_path, stdout=file, stdin=subprocess.PIPE, stderr=subprocess.PIPE, check=True)
    assert set(pd.read_csv(tmp_path / "p.csv")["prediction"]) == {"健康", "больной"}


def test_inspect_suggests_closing_excel_on_permission_error(netsieve, monkeypatch):
    make_classification_table().to_csv("a.csv")

    def raise_permission_error(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "open", raise_permission_error)
    assert "open in Excel" in netsieve("inspect", "a.csv").err


@windows_only
@pytest.mark.usefixtures("skip_slow_steps")
def test_study_exits_2_on_locked_output_before_replacing_files(netsieve):
    import _winapi

    make_classification_table().to_csv("a.csv", index=False)
    netsieve("study", "a.csv", *FAST_OPTIONS, "--out", "out")
    before = Path("out/results.json").read_bytes()
    handle = _winapi.CreateFile("out/predictions.csv", _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    result = netsieve("study", "a.csv", *FAST_OPTIONS, "--out", "out", "--seed", 1, "--overwrite")
    _winapi.CloseHandle(handle)
    assert (result.code, "open in Excel" in result.err) == (2, True)
    assert Path("out/results.json").read_bytes() == before


def test_entry_point_recompiles_after_argument_type_is_renamed(tmp_path):
    (tmp_path / "kernel.py").write_text(
        "from netsieve.kernels.compilation import entry_point\nimport options\n"
        "assert entry_point(lambda pair: pair.x)(options.PAIR) == 2"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for name in "Old", "Renamed":
        source = f"import typing\nclass {name}(typing.NamedTuple):\n    x: int\nPAIR = {name}(2)"
        (tmp_path / "options.py").write_text(source)
        subprocess.run([sys.executable, "kernel.py"], cwd=tmp_path, env=environment, check=True)
        assert list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_entry_point_rebuilds_truncated_cache(pattern, tmp_path):
    code = (
        "from netsieve.kernels.compilation import entry_point\n@entry_point\ndef f(x):\n   "
        " return -x\nassert f(2) == -2"
    )
    (tmp_path / "kernel.py").write_text(code)

    def run_kernel():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, "kernel.py"], cwd=tmp_path, env=environment, check=True, capture_output=True)
        return next(tmp_path.rglob(pattern))

    path = run_kernel()
    size = path.stat().st_size
    os.truncate(path, size // 2)
    assert run_kernel().stat().st_size > 0.9 * size


def test_render_figure_ignores_user_matplotlib_settings():
    results = Results.load(next(FIXTURES.rglob("results.json")))
    expected = render_figure(results, "scores")
    with matplotlib.rc_context({"axes.facecolor": "black", "savefig.bbox": "tight", "lines.markersize": 30}):
        assert render_figure(results, "scores") == expected


def test_find_font_families_skips_removed_font(monkeypatch):
    installed_fonts = font_manager.fontManager.ttflist
    removed_font = replace(installed_fonts[0], fname="/nowhere/gone.ttf", name="A font", style="normal", weight=400)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [removed_font, *installed_fonts])
    assert "A font" not in fonts.find_font_families("瞳孔径")
