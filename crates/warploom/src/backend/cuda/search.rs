//! Where NVRTC may be. The NVIDIA driver does not ship it.

use std::env::{split_paths, var_os};
use std::path::{Path, PathBuf};

use crate::backend::rtc::children;

/// Names the library, or its folder, and ends the search.
pub(super) const OVERRIDE: &str = "WARPLOOM_NVRTC";

/// The library's file name for a major version of CUDA.
fn file_name(major: i32) -> String {
    if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

/// The libraries to try, best first. None is of a major version above `newest`.
pub(super) fn candidates(newest: i32) -> Vec<PathBuf> {
    let names: Vec<String> = (12..=newest).rev().map(file_name).collect();
    let within = |folders: Vec<PathBuf>| {
        let paths =
            names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
        paths.filter(|path| path.is_file()).collect::<Vec<_>>()
    };
    match var_os(OVERRIDE).filter(|it| !it.is_empty()).map(PathBuf::from) {
        Some(folder) if folder.is_dir() => within(vec![folder]),
        Some(file) => vec![file],
        // A bare name leaves the search to the system's loader.
        None => names.iter().map(PathBuf::from).chain(within(folders())).collect(),
    }
}

/// The library folders of toolkits, conda environments and pip's NVIDIA packages.
fn folders() -> Vec<PathBuf> {
    let named =
        ["CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX", "VIRTUAL_ENV"].into_iter().filter_map(var_os);
    let mut prefixes: Vec<PathBuf> = named.map(PathBuf::from).collect();
    // Any Python on the path keeps its packages under the folder above its own.
    for bin in split_paths(&var_os("PATH").unwrap_or_default()).filter(|bin| bin.is_absolute()) {
        prefixes.extend(bin.parent().map(Path::to_owned));
    }
    prefixes.extend(std::env::home_dir().map(|home| home.join(".local")));
    prefixes.extend(
        ["/usr/local/cuda", "/opt/cuda"].into_iter().filter(|_| cfg!(unix)).map(PathBuf::from),
    );

    let mut folders = Vec::new();
    for prefix in prefixes {
        let sites =
            children(&prefix.join("lib"), "python3").into_iter().chain([prefix.join("Lib")]);
        let packages = sites.flat_map(|python| {
            ["site-packages", "dist-packages"]
                .map(|site| children(&python.join(site).join("nvidia"), "cu"))
        });
        for root in std::iter::once(prefix.clone()).chain(packages.flatten()) {
            let libraries = ["lib64", "lib", "bin", "bin/x64", "bin/x86_64", "Library/bin"];
            folders.extend(
                libraries.map(|folder| root.join(folder)).into_iter().filter(|f| f.is_dir()),
            );
        }
    }
    folders
}
