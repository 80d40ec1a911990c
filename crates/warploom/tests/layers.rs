//! The order of imports. `lib.rs` lists the modules in groups, and each may name only its own and those above.

use std::fs;
use std::path::{Path, PathBuf};

/// Without the tests, which may use all of the crate.
fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        _ if path.file_stem().unwrap().to_string_lossy().ends_with("tests") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.is_file() && path.extension().unwrap() == "rs" => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// What follows each `crate::` in code, and each `super::` that reaches the root from a file this deep.
fn named(source: &str, depth: usize) -> Vec<String> {
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String =
        source.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let word = |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    code.split("crate::").skip(1).map(word).collect()
}

#[test]
fn each_module_imports_only_from_its_group_and_those_above() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let listing = fs::read_to_string(root.join("lib.rs")).unwrap();
    let module = |line: &str| {
        Some(line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')?.to_owned())
    };
    let (mut allowed, mut faults, mut checked) = (Vec::new(), Vec::new(), 0);
    // What comes from there on uses the public API, as a program does.
    for group in listing.split("pub mod selftest").next().unwrap().split("\n\n") {
        let modules: Vec<_> = group.lines().filter_map(module).collect();
        allowed.extend(modules.clone());
        let places = modules.iter().flat_map(|it| [root.join(it), root.join(format!("{it}.rs"))]);
        for file in places.flat_map(|place| sources(&place)) {
            let within = file.strip_prefix(&root).unwrap();
            let depth = within.components().count() - usize::from(file.ends_with("mod.rs"));
            let names = named(&fs::read_to_string(&file).unwrap(), depth);
            let wrong = names.iter().filter(|name| !allowed.contains(name));
            faults.extend(wrong.map(|name| format!("{}: crate::{name}", within.display())));
            checked += 1;
        }
    }
    assert!(checked > 200 && faults.is_empty(), "{checked} files:\n{}", faults.join("\n"));
}

#[test]
fn an_import_is_seen_in_any_form() {
    let source = "use crate::ops::Axes; // crate::io\nsuper::super::graph::run(super::near, crate::{Tensor})";
    assert_eq!(named(source, 2), ["ops", "graph", ""]);
}
