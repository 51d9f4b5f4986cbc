"""pyproject.toml declares what is imported, and says who needs the rest."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.conftest import ROOT

TEXT = (ROOT / "pyproject.toml").read_text("utf-8")
PROJECT = tomllib.loads(TEXT)["project"]
GROUPS = {"always": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}
# The `bench` extra is not installed for the tests.
PACKAGES_OF_MODULE = {"faiss": ["faiss-cpu"], **packages_distributions()}


def package(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def packages(module):
    return set(map(package, PACKAGES_OF_MODULE.get(module, [module])))


def imported(*folders):
    names = []
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.append(node.module)
    modules = {name.partition(".")[0] for name in names}
    return modules - sys.stdlib_module_names - {"pragcli", "tests", "docs", "benchmarks"}


@pytest.mark.parametrize(
    ("folders", "groups"),
    [(["pragcli"], ["always", "server", "text"]), (["tests", "docs", "benchmarks"], GROUPS)],
    ids=["package", "tests"],
)
def test_whatever_is_imported_is_declared(folders, groups):
    declared = {package(requirement) for group in groups for requirement in GROUPS[group]}
    assert [module for module in imported(*folders) if not packages(module) & declared] == []


@pytest.mark.parametrize(
    ("folders", "groups"),
    [
        (["pragcli"], ["always", "server", "text"]),
        (["tests", "docs", "benchmarks"], ["dev", "bench"]),
    ],
    ids=["package", "tests"],
)
def test_whatever_is_not_imported_has_a_comment_on_who_needs_it(folders, groups):
    used = {name for module in imported(*folders) for name in packages(module)}
    unused = [each for group in groups for each in GROUPS[group] if package(each) not in used]
    assert [each for each in unused if f'"{each}",  # ' not in TEXT] == []
