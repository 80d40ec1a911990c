"""Fails if a public function or field has other types than it had, which cargo-semver-checks does not look at.

Usage: python signatures.py BEFORE.json AFTER.json, both from rustdoc.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def bare(node: Any) -> Any:
    """Without what may differ: the numbers of items, the paths to them, and the names of parameters."""
    if isinstance(node, list):
        return [bare(it) for it in node]
    if not isinstance(node, dict):
        return node
    node = {key: value for key, value in node.items() if key not in ("id", "has_body")}
    if "path" in node:
        node["path"] = node["path"].split("::")[-1]
    if "is_c_variadic" in node:
        node["inputs"] = [kind for _, kind in node["inputs"]]
    if str(node.get("name")).startswith("impl "):
        del node["name"]
    return {key: bare(value) for key, value in node.items()}


def members(index: dict[str, Any], item: Any, owner: str) -> Iterator[tuple[str, Any]]:
    ((kind, inner),) = item["inner"].items()
    name, parts = f"{owner}::{item['name']}", []
    if kind == "use" and str(inner["id"]) in index:
        yield from members(index, index[str(inner["id"])], owner)
    elif kind in ("function", "struct_field"):
        yield name, bare(inner)
    elif kind == "module":
        parts = inner["items"]
    elif kind in ("struct", "enum"):
        blocks = [index[str(it)]["inner"]["impl"] for it in inner["impls"]]
        parts = [it for block in blocks if not block["trait"] for it in block["items"]]
        if kind == "struct" and "plain" in inner["kind"]:
            parts += inner["kind"]["plain"]["fields"]
    for part in (index[str(it)] for it in parts):
        if part["visibility"] == "public":
            yield from members(index, part, name)


def interface(path: str) -> dict[str, Any]:
    crate = json.loads(Path(path).read_text())
    return dict(members(crate["index"], crate["index"][str(crate["root"])], ""))


if __name__ == "__main__":
    before, after = map(interface, sys.argv[1:])
    changed = [name[2:] for name, types in before.items() if after.get(name) != types]
    print(f"{len(before)} signatures, of which {len(changed)} changed", *changed, sep="\n")
    sys.exit(bool(changed) or not before)
