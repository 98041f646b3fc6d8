import ast
from importlib.resources import files

from support import run_python

from simdrope import _native


def test_package_includes_generated_stubs():
    tree = ast.parse((files("simdrope") / "_native.pyi").read_text())
    stubbed = {getattr(node, "name", "") for node in tree.body}
    assert stubbed >= {name for name in vars(_native) if not name.startswith("_")}


def test_numpy_call_does_not_import_torch():
    program = """import sys, numpy, simdrope
simdrope.Rope(2, pairing="half").apply_all(numpy.ones((1, 1, 2), "f"))
sys.exit("torch" in sys.modules)"""
    run_python(program)
