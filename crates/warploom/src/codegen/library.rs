//! The math library: the `wl_` items of `math/`, of which a kernel gets those that it names.
//!
//! Vulkan's own functions are too loose about NaN, infinity and accuracy, and WGSL has none for
//! `f64`, so every function beyond arithmetic is ours.
//!
//! WGSL has no generics. A generic source is valid WGSL for a type called `T`, and its instance
//! for `f32` has `f32` for each `T` and `_f32` for each name's suffix `_T`.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::dtype::Lane;

/// Each item by name. In a file, an empty line ends an item.
static ITEMS: LazyLock<FxHashMap<String, String>> = LazyLock::new(|| {
    let reals = [
        include_str!("math/real.wgsl"),
        include_str!("math/exponential.wgsl"),
        include_str!("math/circular.wgsl"),
    ];
    let mut files = Vec::new();
    files.extend(
        [Lane::F32, Lane::F64]
            .iter()
            .flat_map(|&lane| reals.map(|file| instantiate(file, lane, &[]))),
    );
    files.extend(
        [Lane::U32, Lane::I32, Lane::I64]
            .map(|lane| instantiate(include_str!("math/integer.wgsl"), lane, &[])),
    );
    files.extend(
        [
            include_str!("math/f32.wgsl"),
            include_str!("math/f64.wgsl"),
            include_str!("math/bits.wgsl"),
        ]
        .map(String::from),
    );
    let named =
        |item: &str| Some((names(item).find(|name| name.starts_with("wl_"))?.into(), item.into()));
    let files: Vec<String> = files.iter().map(|file| file.replace('\r', "")).collect();
    files.iter().flat_map(|file| file.split("\n\n")).filter_map(named).collect()
});

fn is_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The words of `wgsl` outside comments.
fn names(wgsl: &str) -> impl Iterator<Item = &str> {
    let code = wgsl.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    code.flat_map(|line| line.split(|character| !is_name(character)))
}

/// The aliases are written out too, since naga tells an array of one from an array of what it stands for.
pub(super) fn instantiate(generic: &str, lane: Lane, aliases: &[(&str, Lane)]) -> String {
    let instance = |piece: &str| {
        let (word, separator) = piece.split_at(piece.trim_end_matches(|c| !is_name(c)).len());
        match word.strip_suffix('T') {
            Some(stem) if stem.is_empty() || stem.ends_with('_') => {
                format!("{stem}{lane}{separator}")
            }
            _ => match aliases.iter().find(|alias| alias.0 == word) {
                Some((_, lane)) => format!("{lane}{separator}"),
                None => piece.to_owned(),
            },
        }
    };
    generic.split_inclusive(|character| !is_name(character)).map(instance).collect()
}

/// `wgsl`, followed by the items that it needs.
pub(super) fn link(mut wgsl: String) -> String {
    let (mut linked, mut scanned) = (FxHashSet::default(), 0);
    while scanned < wgsl.len() {
        let wanted = names(&wgsl[scanned..]).filter_map(|name| ITEMS.get_key_value(name));
        let new: Vec<_> = wanted.filter(|(name, _)| linked.insert(*name)).collect();
        scanned = wgsl.len();
        wgsl.extend(new.into_iter().flat_map(|(_, item)| [item.trim_end(), "\n\n"]));
    }
    wgsl
}
