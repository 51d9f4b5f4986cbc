"""Fingerprints a user's code, so that an edit is never served stale results."""

import ast
import hashlib
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_LENGTH = 16


def source_files(path: Path, root: Path, package: str | None = None) -> dict[str, Path]:
    """Return a file and those under `root` that it imports, however indirectly, by module name.

    With `package`, only that package's files are followed.
    """
    files = {_module_name(path, root): path}
    waiting = [path]
    while waiting:
        for name in _imported_names(waiting.pop(), root):
            top, stem = name.partition(".")[0], root.joinpath(*name.split("."))
            if name in files or top == "pragcli" or package not in (None, top):
                continue
            for file in (stem / "__init__.py", stem.with_suffix(".py")):
                if file.is_file() and name not in files:
                    files[name] = file
                    waiting.append(file)
    return files


def sources_fingerprint(files: Mapping[str, Path]) -> str:
    """Hash the files' content, so that moving them changes nothing."""
    digests = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files.values())
    return hashlib.sha256(digests).hexdigest()[:_LENGTH]


def syntax_fingerprint(files: Mapping[str, Path]) -> str:
    """Hash what the files' code says, apart from its comments, docstrings and layout."""
    trees = (_WithoutDocstrings().visit(ast.parse(file.read_bytes())) for file in files.values())
    return object_fingerprint("\n".join(map(ast.unparse, trees)))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def object_fingerprint(value: Any) -> str:
    """Hash an object's state and code, with the functions and variables that the code uses.

    An object that can't be pickled gets a random fingerprint, so its results are never reused.
    """
    if isinstance(value, str):
        return hashlib.sha256(value.encode()).hexdigest()[:_LENGTH]
    import cloudpickle

    digest = hashlib.sha256()
    with ExitStack() as stack:
        # An importable function is otherwise pickled by its name alone, which hides an edit.
        for module in _users_modules():
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            cloudpickle.dump(value, SimpleNamespace(write=digest.update))
        except Exception:  # objects refuse pickling with many unrelated types
            return uuid.uuid4().hex[:_LENGTH]
    return digest.hexdigest()[:_LENGTH]


def _users_modules() -> Iterator[Any]:
    installed = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_source = isinstance(file, str) and file.endswith(".py") and module.__name__ == name
        if is_source and not str(file).startswith(installed) and "-packages" not in str(file):
            yield module


def _module_name(path: Path, root: Path) -> str:
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _imported_names(path: Path, root: Path) -> Iterator[str]:
    """Yield every module that a file's imports may name, with the packages above each."""
    folder = path.relative_to(root).parts[:-1]
    imports = [folder]
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            imports += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = folder[: len(folder) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            imports += [(*base, alias.name) for alias in node.names]
    for parts in imports:
        yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
