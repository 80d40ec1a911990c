"""The package has all of the Rust library's ops, and its generated files, stubs and manual are current."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import warploom as wl

CRATE = Path(__file__).parents[1]
ROOT = CRATE.parents[1]

# Rust's names that Python spells otherwise.
SPELLINGS = {
    "t": "T",
    "slice": "__getitem__",
    "assign": "__setitem__",
    "where_": "where",
    "pow": "__pow__",
}
SPELLINGS |= {"try_not": "__invert__", "matmul_with": "matmul", "quantiles": "quantile"}


def test_every_op_of_the_rust_api_is_bound():
    sources = "".join(path.read_text() for path in (ROOT / "crates/warploom/src/ops").rglob("*.rs"))
    blocks = re.findall(r"^impl (?:Tensor|Device) \{.*?^\}", sources, re.M | re.S)
    names = {SPELLINGS.get(name, name) for name in re.findall(r"pub fn (\w+)", "".join(blocks))}
    assert len(names) > 80
    assert {
        name for name in names if not any(hasattr(it, name) for it in (wl, wl.Tensor, wl.ndimage))
    } == set()


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(CRATE / "generate.py"))["sources"]().items():
        assert path.read_text() == text, f"run generate.py to rewrite {path.name}"


def test_everything_public_has_a_docstring_and_a_signature():
    import warploom.dask

    for owner in (
        wl,
        wl.ndimage,
        warploom.dask,
        wl.Tensor,
        wl.Device,
        wl.Kernel,
        wl.Profile,
        wl.Quantized,
    ):
        for name, member in vars(owner).items():
            if not name.startswith("_") and (callable(member) or inspect.isdatadescriptor(member)):
                assert member.__doc__, name
                assert not inspect.isroutine(member) or inspect.signature(member)


def interface():
    import warploom.dask

    classes = [wl.Tensor, wl.Device, wl.Kernel, wl.Profile, wl.Quantized]
    for owner in [wl, wl.ndimage, warploom.dask, *classes]:
        for name in getattr(owner, "__all__", vars(owner)):
            if name.startswith("_"):
                continue
            member, parameters = getattr(owner, name), ""
            if inspect.isroutine(member) or name in ("Device", "Kernel", "Profile"):
                own = inspect.signature(member).parameters.values()
                parameters = inspect.Signature([it.replace(annotation=it.empty) for it in own])
            yield f"{owner.__name__}.{name}{parameters}"


def test_the_interface_is_as_released():
    """A line may be added, and a function may gain parameters after its last. Nothing else may change."""
    assert set(interface()) == set((CRATE / "tests/interface.txt").read_text().splitlines())


def test_the_stubs_match_the_native_module(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = true\n")
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "warploom._native",
        "--mypy-config-file",
        "mypy.ini",
    ]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout


def test_the_packages_own_example():
    assert doctest.testmod(wl) == (0, 3)


@pytest.mark.parametrize("page", ["python.md"])
def test_the_manuals_examples(page):
    outcome = doctest.testfile(
        str(ROOT / "docs" / page), module_relative=False, optionflags=doctest.ELLIPSIS
    )
    assert outcome.failed == 0 < outcome.attempted
