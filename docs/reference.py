"""Build the API reference from the docstrings: `python docs/reference.py OUTPUT_DIRECTORY`.

pdoc finds the modules and their members through `__all__`. A public function, class or method
without a docstring fails the build.
"""

import ast
import inspect
import itertools
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import ForwardRef

import pdoc.doc_types
from pdoc import doc, extract, render

import partita

#: Only the package's functions construct these classes, so their constructors are hidden.
RESULT_CLASS_NAMES = {"ClassModel", "MeanShift", "Pyramid"}
DISPLAYED_DECORATORS = ("@classmethod", "@staticmethod")
DOC_COMMENT_PREFIX = "#:"


class AnnotationText(str):
    """An annotation whose `repr` has no quotes."""

    __repr__ = str.__str__


def format_annotation(annotation: object, *_: object) -> object:
    """Return `annotation` as text, with aliases unexpanded and without module paths."""
    if annotation is inspect.Parameter.empty:
        return annotation
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"\b(collections|os|partita|pathlib|scipy|typing)\.(\w+\.)*", "", text)
    return AnnotationText(text.replace("numpy.", "np."))


def find_doc_comments(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the name of each constant and field with its `#:` comment, which pdoc ignores."""
    source = path.read_text("utf-8")
    lines = [line.strip() for line in source.splitlines()]
    module = ast.parse(source)
    classes = {f"{node.name}.": node for node in module.body if isinstance(node, ast.ClassDef)}
    for name_prefix, scope in {"": module, **classes}.items():
        for node in scope.body:
            match node:
                case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                    if comment := get_trailing_doc_comment(lines[: node.lineno - 1]):
                        yield name_prefix + name, comment


def get_trailing_doc_comment(lines: list[str]) -> str:
    """Return the text of the `#:` comment that `lines` ends with, or an empty string."""
    comment_lines = []
    for line in reversed(lines):
        if not line.startswith(DOC_COMMENT_PREFIX):
            break
        comment_lines.append(line.removeprefix(DOC_COMMENT_PREFIX).strip())
    return " ".join(reversed(comment_lines))


def select_public_members(scope: doc.Namespace) -> Iterator[doc.Doc]:
    """Set the members that a module or class displays, and yield the public ones recursively."""
    if isinstance(scope, doc.Class):
        # pdoc would omit the members of a private base class, such as `GrabCut.add_stroke`.
        hidden_name = "__init__" if scope.name in RESULT_CLASS_NAMES else None
        scope.own_members = [
            member
            for member in scope.members.values()
            if member.name != hidden_name and member.taken_from[0].startswith("partita")
        ]
        scope.inherited_members = {}
    else:
        functions_first = sorted(scope.members.items(), key=lambda item: item[1].kind != "function")
        scope.members = dict(functions_first)
    for member in scope.own_members:
        is_public = member.name == "__init__" or not member.name.startswith("_")
        if is_public and member.kind != "module":
            yield member
            if isinstance(member, doc.Class):
                yield from select_public_members(member)


def format_member(member: doc.Doc, doc_comments: dict[str, str]) -> None:
    """Attach a member's `#:` comment, hide its decorators, and escape L*a*b* for Markdown."""
    if member.kind == "variable":
        docstring = "" if member.docstring.startswith("Alias for field") else member.docstring
        member.docstring = doc_comments.get(member.taken_from[1], docstring)
    else:
        member.decorators = [name for name in member.decorators if name in DISPLAYED_DECORATORS]
    member.docstring = re.sub(r"L\*(\w)\*(\w)\*", r"L\\*\1\\*\2\\*", member.docstring)


def main(output_directory: Path) -> None:
    doc.safe_eval_type = format_annotation
    pdoc.doc_types.safe_eval_type = format_annotation
    # A class that sets `__module__` hides its source file, which these pages do not show.
    warnings.filterwarnings("ignore", "Cannot determine where")
    render.configure(
        docformat="numpy", show_source=False, footer_text=f"Partita {partita.__version__}"
    )
    source_paths = sorted(Path(partita.__file__).parent.rglob("*.py"))
    doc_comments = dict(itertools.chain.from_iterable(map(find_doc_comments, source_paths)))
    # pdoc caches these objects, so it renders the modified ones.
    modules = map(doc.Module.from_name, extract.walk_specs(["partita"]))
    members = [member for module in modules for member in select_public_members(module)]
    for member in members:
        format_member(member, doc_comments)
    pdoc.pdoc("partita", output_directory=output_directory)
    undocumented_names = [
        member.fullname
        for member in members
        if member.kind != "variable" and member.name != "__init__" and not member.docstring
    ]
    if undocumented_names:
        sys.exit(f"Missing docstrings: {', '.join(undocumented_names)}")
    print(output_directory / "index.html")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
