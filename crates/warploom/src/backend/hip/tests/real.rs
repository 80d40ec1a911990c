//! The table's kernels through ROCm's real compiler. It runs in a process of its own, since its
//! LLVM and lavapipe's cannot share one.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use warploom_wgsl::Dialect;

use crate::backend::hip::search;
use crate::backend::{Code, Signature, Source, Unit};
use crate::testing::{Recorded, cooperative, is_full, is_sampled, recorded, skip};

/// The folder of sources for the child, named after the target.
const FOLDER: &str = "WARPLOOM_TEST_HIP_SOURCES";

fn wavefront(target: &str) -> u8 {
    if target.starts_with("gfx9") { 64 } else { 32 }
}

/// hiprtc is slow, so a short run takes one kernel of each family, half of the corpus, and a sample, and gives those to
/// two targets in turn.
fn share(turn: usize) -> impl Iterator<Item = &'static Recorded> {
    let mut families = HashSet::new();
    let is_due = move |&kernel: &&'static Recorded| {
        let is_first = families.insert((kernel.case.split('/').next(), &kernel.source.name));
        is_first
            || is_sampled(&kernel.case, if kernel.case.starts_with("kernel/") { 2 } else { 64 })
    };
    let due = recorded(false).iter().filter(is_due).enumerate();
    due.filter(move |(at, _)| is_full() || at % 2 == turn).map(|(_, kernel)| kernel)
}

fn compile_for<'a>(target: &str, kernels: impl IntoIterator<Item = &'a Recorded>) {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join(target);
    fs::create_dir(&folder).unwrap();
    for (number, kernel) in kernels.into_iter().enumerate() {
        let name = format!("{} {} {number}", kernel.case.replace('/', " "), kernel.source.name);
        fs::write(folder.join(name), kernel.source.unit(Dialect::Hip).unwrap().text).unwrap();
    }
    assert!(folder.read_dir().unwrap().next().is_some() || recorded(false).is_empty());
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child
        .args(["--ignored", "real::child"])
        .env_remove("RUST_TEST_NOCAPTURE")
        .env(FOLDER, &folder)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    if report.contains("is not installed") {
        return skip("ROCm was not found; scripts/test installs it");
    }
    assert!(report.contains("ok. 1 passed"), "{report}");
}

#[test]
fn kernels_compile_for_gfx90a_without_spills() {
    compile_for("gfx90a", share(0));
}

#[test]
fn kernels_compile_for_gfx1100_without_spills() {
    compile_for("gfx1100", share(1));
}

/// The compiler may reorder a sum of integers, and so has more ways to spend registers on it.
#[test]
fn sums_of_integer_products_compile_without_spills() {
    compile_for("gfx90a", recorded(false).iter().filter(|it| it.case == "matmul/few rows int32"));
}

#[test]
fn the_cooperative_kernels_compile_for_all_matrix_cores_without_spills() {
    for target in ["gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        compile_for(target, &cooperative(16, wavefront(target).into()));
    }
}

#[test]
#[ignore = "the tests beside it run it"]
fn child() {
    // Loading them shows that the libraries have every function that we declare.
    let rtc = search::runtime().and(search::rtc()).unwrap();
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else { return };
    let target = folder.file_name().unwrap().to_str().unwrap();
    let (hiprtc, wavefront) = (rtc.compiler(target), wavefront(target));
    let fault = |path: PathBuf| {
        let code =
            Code::Native(Unit { text: fs::read_to_string(&path).unwrap(), options: Vec::new() });
        let signature = Signature { workgroup: [1; 3], parameters: Vec::new(), shared_bytes: 0 };
        let object = match hiprtc.compile(&Source {
            name: "kernel".into(),
            code,
            signature,
            starts_early: false,
        }) {
            Ok((object, _)) => object,
            Err(error) => return Some(format!("{}: {error}", path.display())),
        };
        // The notes are MessagePack, in which a small number is one byte.
        let note = |key: &str| {
            Some(
                object.windows(key.len() + 1).find(|it| it.starts_with(key.as_bytes()))?[key.len()],
            )
        };
        let notes =
            [".wavefront_size", ".vgpr_spill_count", ".private_segment_fixed_size"].map(note);
        (notes[..2] != [Some(wavefront), Some(0)] || notes[2] != Some(0))
            .then(|| format!("{}: wavefront, spills and scratch are {notes:?}", path.display()))
    };
    let faults: Vec<_> =
        folder.read_dir().unwrap().filter_map(|entry| fault(entry.unwrap().path())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
