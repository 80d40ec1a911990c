//! The program's flags, functions and JSON, which every later release must keep.
//!
//! A line of `interface.txt` may be added, and a function may gain parameters after its last. Nothing else may change.

#[path = "../program/mod.rs"]
mod program;

use std::collections::BTreeSet;
use std::path::Path;

use program::succeed;
use serde_json::Value;

/// Each flag of a command and of those under it, with its letter and its choices, and each function.
fn flags(command: &[&str], lines: &mut BTreeSet<String>) {
    let help = succeed(Path::new("."), &[command, &["--help"]].concat());
    let (name, mut section, mut flag) = ([&["warploom"], command].concat().join(" "), "", "");
    lines.insert(name.clone());
    for line in help.lines() {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        let start = text.split("  ").next().unwrap_or_default();
        match section {
            _ if indent == 0 && text.ends_with(':') => section = text,
            "Commands:" if indent == 2 && start != "help" => {
                flags(&[command, &[start]].concat(), lines)
            }
            "Functions:" if indent == 2 => drop(lines.insert(format!("function {text}"))),
            _ if indent <= 6 && text.starts_with('-') => {
                flag = start.split(" <").next().unwrap();
                lines.insert(format!("{name} {flag}"));
            }
            _ => {}
        }
        if let Some((_, choices)) = text.split_once("[possible values: ") {
            let choices = choices.trim_end_matches(']').split(", ");
            lines.extend(choices.map(|choice| format!("{name} {flag} {choice}")));
        }
    }
}

/// The path of each value.
fn fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    match value {
        Value::Object(all) => {
            all.iter().for_each(|(key, it)| fields(&format!("{path}.{key}"), it, lines))
        }
        Value::Array(all) if !all.is_empty() => {
            all.iter().for_each(|it| fields(&format!("{path}[]"), it, lines))
        }
        _ => drop(lines.insert(path.into())),
    }
}

#[test]
fn the_interface_is_as_released() {
    let (folder, mut lines) = (tempfile::tempdir().unwrap(), BTreeSet::new());
    flags(&[], &mut lines);
    for command in [
        "devices --device cpu --json",
        "bench core/tiny-op --json --profile",
        "bench runtime/large --json",
    ] {
        let output = succeed(folder.path(), &command.split(' ').collect::<Vec<_>>());
        fields(&format!("{command}: "), &serde_json::from_str(&output).unwrap(), &mut lines);
    }
    succeed(folder.path(), &["eval", "sum(ones(9))", "--trace", "trace.json"]);
    let trace = std::fs::read(folder.path().join("trace.json")).unwrap();
    fields("eval --trace: ", &serde_json::from_slice(&trace).unwrap(), &mut lines);

    let pinned: BTreeSet<_> = include_str!("interface.txt").lines().map(String::from).collect();
    let [gone, new] = [pinned.difference(&lines), lines.difference(&pinned)]
        .map(|lines| lines.map(|line| format!("{line}\n")).collect::<String>());
    assert!(pinned == lines, "\nthese are gone:\n{gone}\nthese are not in interface.txt:\n{new}");
}
