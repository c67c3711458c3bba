"""The public names can be found, and each teaches its own use with an example that runs."""

import doctest
import inspect
import pydoc
import re
from importlib import import_module

import pytest

from tests.reference import ROOT
from tyndall.workflows.workflow import WORKFLOWS

METHODS = sorted({place.partition(".job")[0] for place in WORKFLOWS.values()})
PACKAGES = [
    *METHODS,
    "tyndall.kernels.mie",
    "tyndall.kernels.tmatrix",
    "tyndall.kernels.transport",
    "tyndall.workflows.pipeline",
    "tyndall.workflows.status",
    "tyndall.workflows.submission",
]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "tyndall").rglob("*.py"))
    if ">>> " in path.read_text()
]


def exported_functions(package):
    module = import_module(package)
    members = (getattr(module, name) for name in module.__all__)
    return [member for member in members if inspect.isfunction(member)]


@pytest.mark.parametrize("package", METHODS)
def test_dir_and_help_show_every_public_name(package):
    module = import_module(package)
    assert module.__all__
    assert set(module.__all__) <= set(dir(module))
    page = pydoc.plain(pydoc.render_doc(module))
    assert [name for name in module.__all__ if f"{name}(" not in page] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_each_exported_function_explains_every_argument(package):
    lacking = []
    for function in exported_functions(package):
        text = inspect.getdoc(function)
        signature = inspect.signature(function)
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD or not re.search(rf"^ +{name}:", text, re.MULTILINE):
                lacking.append(f"{function.__name__}: {name}")
        if signature.return_annotation not in (None, "None") and not re.search("Returns:|Yields:", text):
            lacking.append(f"{function.__name__}: what it returns")
        if not re.search("Examples?:", text):
            lacking.append(f"{function.__name__}: an example")
    assert lacking == []


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name, tmp_path, monkeypatch):
    examples = [test for test in doctest.DocTestFinder().find(import_module(name)) if test.examples]
    assert examples
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in examples:
        folder = tmp_path / example.name
        folder.mkdir()
        monkeypatch.chdir(folder)
        assert runner.run(example).failed == 0, example.name
