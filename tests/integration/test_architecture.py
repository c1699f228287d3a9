"""Test the import rules of docs/architecture.md."""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.helpers.browser import REPOSITORY_ROOT

LAYERS = [
    *(
        f"ids_core.{name}"
        for name in (
            "exceptions", "utils", "io", "config", "datasets", "metrics", "estimators", "preprocessing",
            "feature_selection", "evaluation", "settings", "recommendation", "detection", "monitoring", "adaptation",
            "diagnostics", "experiments", "persistence", "reproduction", "workflow", "api",
        )
    ),
    *(
        f"ids_ui.{name}"
        for name in (
            "presentation", "plots", "charts", "report", "inputs", "scheduler", "state", "widgets", "shell", "views",
            "lessons", "cli", "__main__",
        )
    ),
]  # fmt: skip
"""A layer may import only the layers before it. The page scripts and app.py come last."""
STAGE_FUNCTIONS = {
    "build_split",
    "rank_features",
    "run_trial",
    "fit_detector",
    "calibrate_detector",
    "merge_local_traffic",
}


def find_imports():
    """Yield (importing module, imported module, imported name) for each import of project code, lazy ones included."""
    paths = [path for name in ("ids_core", "ids_ui", "pages") for path in (REPOSITORY_ROOT / name).rglob("*.py")]
    modules = {".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): path for path in paths}
    for module, path in (modules | {"app": REPOSITORY_ROOT / "app.py"}).items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name, "") for alias in node.names if alias.name.startswith("ids_"))
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import."
                for alias in node.names if node.module.startswith("ids_") else ():
                    submodule = f"{node.module}.{alias.name}"
                    is_submodule = submodule in modules or f"{submodule}.__init__" in modules
                    yield module, submodule if is_submodule else node.module, alias.name


def get_layer(module):
    return ".".join(module.split(".")[:2])


IMPORTS = list(find_imports())
CROSS_LAYER_IMPORTS = [entry for entry in IMPORTS if get_layer(entry[0]) != get_layer(entry[1])]


def test_layers_import_only_lower_layers():
    def get_layer_index(module):
        return LAYERS.index(get_layer(module)) if module.startswith("ids_") else len(LAYERS)

    assert CROSS_LAYER_IMPORTS
    assert [entry for entry in CROSS_LAYER_IMPORTS if get_layer_index(entry[1]) > get_layer_index(entry[0])] == []


def test_packages_are_imported_only_through_their_interface():
    private_imports = {(module, imported) for module, imported, _ in CROSS_LAYER_IMPORTS if imported not in LAYERS}
    assert private_imports == {("ids_ui.__main__", "ids_ui.cli.main")}


def test_modules_have_no_import_cycle():
    dependencies = defaultdict(set)
    for module, imported, _ in IMPORTS:
        dependencies[module.removesuffix(".__init__")] |= {imported} - {module.removesuffix(".__init__")}
    assert len(list(graphlib.TopologicalSorter(dependencies).static_order())) > len(LAYERS)


def test_only_task_graph_connects_stages():
    callers = {module for module, _, name in CROSS_LAYER_IMPORTS if name in STAGE_FUNCTIONS}
    assert callers == {"ids_core.workflow.graph", "ids_core.api", "ids_core.persistence.migration"}


@pytest.mark.parametrize(
    ("module", "excluded_libraries"),
    [
        ("ids_core.api", ["streamlit", "ids_ui", "plotly"]),
        ("ids_ui.charts", ["streamlit"]),
        ("ids_ui.cli.main", ["numpy"]),
        ("ids_ui.cli.commands", ["streamlit", "plotly", "sklearn", "scipy", "lightgbm", "jinja2"]),
        ("ids_ui.views", ["sklearn", "scipy", "lightgbm"]),
    ],
)
def test_import_does_not_load_excluded_libraries(module, excluded_libraries):
    code = f"import sys, {module}; print([name for name in {excluded_libraries} if name in sys.modules])"
    process = subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert process.stdout.strip() == "[]", process.stderr
