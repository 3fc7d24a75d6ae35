"""The import rules of docs/architecture.md."""

import ast
import re
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import netsieve

ROOT = Path(netsieve.__file__).parent
# A layer imports only those after it. The longest matching prefix is a module's layer.
LAYERS = [
    "__main__",
    "cli",
    "api",
    "demo",
    "terminal",
    "report",
    "presentation",
    "experiment",
    "experiment.external_validation",
    "experiment.analysis",
    "experiment.execution",
    "experiment.planning",
    "experiment.messages",
    "experiment.metrics",
    "running",
    "saved",
    "results",
    "inference",
    "selection",
    "validation",
    "learners",
    "tables.roles",
    "targets",
    "kernels",
    "tables.leakage",
    "tables.readers",
    "tables.reshaping",
    "tables.heuristics",
    "tables.core",
    "tables",
    "common",
]
ALLOWED_IMPORTS = {
    "terminal": {"presentation", "results", "targets", "common"},
    "report": {"presentation", "results", "targets", "common"},
    "presentation": {"results", "targets", "common"},
    "running": {"common"},
    "kernels": set(),
    "demo": set(),
}
TASK_KNOWLEDGE = re.compile(
    r"'(?:classes|continuous)'|\.task (?:[=!]=|in )|n_columns (?:[=!]=|[<>])|target\.numbers"
    r"|\b(?:ClassHead|ContinuousHead|ClassificationSpec|RegressionSpec)\b|\b(?:class|continuous)_target import"
    r"|\b(?:data|model)\.(?:outcome|classes)\b|\.recall\b"
)
TASK_SPECIFIC_PACKAGES = {"targets", "learners", "selection", "results", "saved"}  # with the estimators and schemas
MAX_TASK_AWARE_MODULES = 10
CONVENTIONAL_NAMES = {"__init__", "base", "migrations"}


def get_layer(dotted_name):
    """Return the layer of a name below `netsieve`. A top-level name, such as `study`, is its own, unknown layer."""
    return max((layer for layer in LAYERS if f"{dotted_name}.".startswith(f"{layer}.")), key=len, default=dotted_name)


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def iter_imported_layers(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (get_layer(name.partition(".")[2]) for name in names if name.split(".")[0] == "netsieve")


def read_code_without_docstrings(path):
    tree = ast.parse(path.read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


def test_iter_imported_layers_handles_every_import_form():
    source = (
        "import os, netsieve, netsieve.cli\nfrom ... import __version__, api\ndef f():\n  from ..roles.schema import x"
    )
    layers = set(iter_imported_layers(source, "netsieve.tables.core"))
    assert layers == {"", "cli", "__version__", "api", "tables.roles"}


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_lower_layers(layer):
    paths = [path for path in ROOT.rglob("*.py") if get_layer(get_module_name(path)) == layer]
    allowed = {layer, *ALLOWED_IMPORTS.get(layer, LAYERS[LAYERS.index(layer) :])}
    assert paths
    for path in paths:
        package = ".".join(path.parent.relative_to(ROOT.parent).parts)
        assert set(iter_imported_layers(path.read_text("utf-8"), package)) <= allowed, path


def test_every_package_is_a_layer():
    packages = {get_module_name(path.parent) for path in ROOT.glob("*/**/*.py")}
    assert packages | {path.stem for path in ROOT.glob("*.py")} == {*LAYERS, "__init__"}


def test_module_names_are_unique():
    counts = Counter(path.stem for path in ROOT.rglob("*.py"))
    assert {name for name, count in counts.items() if count > 1} == CONVENTIONAL_NAMES


def test_task_aware_module_count_is_within_limit():
    """Other modules may read only what every `TaskSpec` declares, such as `has_probabilities`."""
    paths = [path for path in ROOT.rglob("*.py") if TASK_KNOWLEDGE.search(read_code_without_docstrings(path))]
    modules = [path.relative_to(ROOT) for path in paths]
    assert Path("targets/classification_spec.py") in modules
    outside = [module for module in modules if module.parts[0] not in TASK_SPECIFIC_PACKAGES]
    assert len(outside) <= MAX_TASK_AWARE_MODULES, outside
