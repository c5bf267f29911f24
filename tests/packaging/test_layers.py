"""Imports are acyclic and follow the layers, which are the table rows of docs/architecture.md."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def read_layers(heading):
    """Return the row index of each module in the table under `heading`."""
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    section = page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)`", cell)}


def get_graph_node(module_path):
    """Return the import graph's node for a path: its top-level module, or `methods.<name>`."""
    depth = 2 if module_path[0] == "methods" else 1
    return ".".join(module_path[:depth])


def expand_use_tree(use_tree):
    """Return the paths of a Rust use tree: `a::{b, c::d}` has `a::b` and `a::c::d`."""

    def distribute_prefix(match):
        prefix, items = match.groups()
        return ",".join(prefix + item.strip() for item in items.split(","))

    while "{" in use_tree:
        use_tree = re.sub(r"([\w:]*)\{([^{}]*)\}", distribute_prefix, use_tree)
    return [path.split()[0].split("::") for path in use_tree.split(",") if path]


def collect_crate_imports(root):
    """Return the modules that each module of a crate refers to, outside its unit tests."""
    lib_source = (root / "lib.rs").read_text("utf-8")
    skipped_modules = {"lib", "tests", *re.findall(r"#\[cfg\(test\)\]\nmod (\w+);", lib_source)}
    reexport_origins = {}
    for module, names in re.findall(r"^pub use (\w+)::(.*);", lib_source, re.M):
        reexport_origins |= dict.fromkeys(re.findall(r"\w+", names), (module,))

    imports = defaultdict(set)
    for file in root.rglob("*.rs"):
        module_path = [
            part for part in file.relative_to(root).with_suffix("").parts if part != "mod"
        ]
        if module_path[-1] in skipped_modules:
            continue
        code = re.sub(r"//.*|(?s:/\*.*?\*/)", "", file.read_text("utf-8"))
        code = re.sub(r"^#\[cfg\(test\)\]\n.*mod \w+ \{(?s:.*?)^\}", "", code, flags=re.M)
        dependencies = imports[get_graph_node(module_path)]
        for prefix, use_tree in re.findall(r"\b(crate::|(?:super::)+)([\w:]*(?:\{[^;]*\})?)", code):
            base_path = [] if prefix == "crate::" else module_path[: -prefix.count("super")]
            for relative_path in expand_use_tree(use_tree):
                path = base_path + relative_path
                dependencies.add(get_graph_node(reexport_origins.get(path[0], path)))
    return imports


def iter_dotted_names(syntax_tree):
    """Yield the names that a Python file imports at any depth, or reads as `partita` attributes."""
    package_aliases = set()
    for node in ast.walk(syntax_tree):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports must be absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name
                if alias.name == "partita":
                    package_aliases.add(alias.asname or alias.name)
    for node in ast.walk(syntax_tree):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in package_aliases:
            yield f"partita.{node.attr}"


def list_imported_paths(file):
    """Return the paths, relative to `partita`, that a Python file refers to."""
    names = iter_dotted_names(ast.parse(file.read_text("utf-8")))
    return [name.split(".")[1:] for name in names if name.startswith("partita.")]


def collect_package_imports(root):
    """Return the modules that each module of a Python package refers to."""
    reexport_origins = {path[-1]: path for path in list_imported_paths(root / "__init__.py")}
    imports = defaultdict(set)
    for file in root.rglob("*.py"):
        module_path = file.relative_to(root).with_suffix("").parts
        if module_path == ("__init__",):
            continue
        dependencies = imports[get_graph_node(module_path)]
        for path in list_imported_paths(file):
            dependencies.add(get_graph_node(reexport_origins.get(path[0], path)))
    return imports


def find_violations(imports, layers):
    """Return messages for modules without a layer, or else upward imports, or else a cycle."""
    layer_by_module = {module: layers.get(module.partition(".")[0]) for module in imports}
    unassigned = sorted(module for module, layer in layer_by_module.items() if layer is None)
    if unassigned:
        return [f"{module} is in no layer" for module in unassigned]

    graph = {module: (imports[module] & imports.keys()) - {module} for module in imports}
    upward_imports = [
        f"{module} imports {dependency} from a higher layer"
        for module in sorted(graph)
        for dependency in sorted(graph[module])
        if layer_by_module[dependency] > layer_by_module[module]
    ]
    if upward_imports:
        return upward_imports

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [f"import cycle among {', '.join(sorted(set(error.args[1])))}"]
    return []


def test_crate_imports_follow_layers():
    imports = collect_crate_imports(ROOT / "src")
    assert {"grid", "graph"} <= imports["regions"]
    assert find_violations(imports, read_layers("The crate")) == []


def test_package_imports_follow_layers():
    imports = collect_package_imports(ROOT / "python" / "partita")
    assert {"viewer", "plot", "_image"} <= imports["cli"]
    assert find_violations(imports, read_layers("The Python package")) == []


UPWARD_IMPORT = ["low imports high from a higher layer"]
IMPORT_CYCLE = ["import cycle among low, sibling"]


@pytest.mark.parametrize(
    ("file_name", "code", "expected"),
    [
        ("low.rs", "/// See [`crate::high`].\nuse crate::low::A; // crate::high", []),
        ("low.rs", "#[cfg(test)]\nmod tests {\n    use crate::high;\n}", []),
        ("low.rs", "fn f() { crate::high::g::<u8>(1, 2) }", UPWARD_IMPORT),
        ("low.rs", "use crate::{\n    low::{A, B},\n    Top,\n};", UPWARD_IMPORT),
        ("low.rs", "use super::high::*;", UPWARD_IMPORT),
        ("low.rs", "use crate::sibling::A;", IMPORT_CYCLE),
        ("new.rs", "", ["new is in no layer"]),
        ("low.py", "'''>>> import partita.high'''", []),
        ("low.py", "def f():\n    from partita import high", UPWARD_IMPORT),
        ("low.py", "import partita as pt\npt.Top()", UPWARD_IMPORT),
        ("low.py", "import partita.sibling", IMPORT_CYCLE),
        ("new.py", "", ["new is in no layer"]),
    ],
)
def test_checker_detects_violations(tmp_path, file_name, code, expected):
    sources = {
        "lib.rs": "pub use high::Top;",
        "__init__.py": "from partita.high import Top",
        "sibling.rs": "use crate::low;",
        "sibling.py": "from partita import low",
        "high.rs": "",
        "high.py": "",
        file_name: code,
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    is_rust = file_name.endswith(".rs")
    imports = collect_crate_imports(tmp_path) if is_rust else collect_package_imports(tmp_path)
    assert find_violations(imports, {"low": 0, "sibling": 0, "high": 1}) == expected
