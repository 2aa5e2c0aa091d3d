import ast
import sys

import pytest

from tests.support import ROOT

OURS = {"cracktone", "cracktone_host", "cracktone_edge", "cracktone_bridge", "cracktone_models"}
MAY_IMPORT = {
    "edge/cracktone_edge": OURS - {"cracktone", "cracktone_host"},
    "host/cracktone_host": OURS - {"cracktone"},
    "firmware_bridge/cracktone_bridge": {"cracktone_bridge"},
    "models/cracktone_models": set(),
}
MICROPYTHON_MODULES = {"machine", "micropython", "rp2", "uctypes"}


def imported_packages(folder):
    found = {}
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0]: path for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found[node.module.partition(".")[0]] = path
    assert found, f"{folder} holds no source"
    return found


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_from_host_to_edge_to_bridge(folder):
    forbidden = OURS - MAY_IMPORT[folder]
    assert {name: path for name, path in imported_packages(folder).items() if name in forbidden} == {}


def test_the_firmware_imports_nothing_outside_its_folder():
    allowed = sys.stdlib_module_names | MICROPYTHON_MODULES
    imported = imported_packages("firmware_bridge/cracktone_bridge/firmware")
    assert {name: path for name, path in imported.items() if name not in allowed} == {}
