//! The program as its users run it.

mod program;

use std::fs;
use std::path::Path;

use program::{run, succeed};

#[test]
fn eval_writes_reads_and_prints() {
    let folder = &tempfile::tempdir().unwrap();
    assert_eq!(succeed(folder.path(), &["eval", "reshape(arange(6), (2, 3))", "-o", "x.npz"]), "");
    let printed =
        succeed(folder.path(), &["eval", "-sum(x, axis=1) / 2", "x=x.npz", "--device", "auto"]);
    assert_eq!(printed, "shape [2], float32\n[-1.5 -6.0]\n");
    let explained = succeed(
        folder.path(),
        &["eval", "pearsonr(gelu(x + 1), x, axis=1)", "x=x.npz", "--explain"],
    );
    assert!(
        explained.starts_with("1 pass on cpu\n\npass 1: add, gelu, pearsonr\n")
            && explained.contains("kernels compiled: 0,"),
        "{explained}"
    );
}

#[test]
fn widening_bf16_is_announced() {
    let folder = &tempfile::tempdir().unwrap();
    let notice = |file| run(folder.path(), &["eval", "ones(2, dtype='bfloat16')", "-o", file]).2;
    assert_eq!(notice("x.npy"), "note: x.npy holds float32, since its format has no bfloat16\n");
    assert_eq!(notice("x.safetensors"), "");
}

#[test]
fn an_image_beyond_the_limit_streams_to_the_same_file() {
    let folder = &tempfile::tempdir().unwrap();
    let eval = |arguments: &[&str]| run(folder.path(), &[&["eval"], arguments].concat());
    let (_, _, notices) = eval(&["rand((600, 500, 3), seed=1) * 300", "-o", "x.png"]);
    assert!(notices.contains("clamped"), "{notices}");
    let smooth = "median_filter(gaussian_filter(x, 1, mode='wrap', axes=(0, 1)), (3, 3, 1))";
    assert_eq!(eval(&[smooth, "x=x.png", "-o", "whole.tif"]).0, 0);
    let (_, told, _) =
        eval(&[smooth, "x=x.png", "-o", "tiled.tif", "--memory-limit=2M", "--explain"]);
    assert!(told.contains("cpu: streamed in"), "{told}");
    let [whole, tiled] =
        ["whole.tif", "tiled.tif"].map(|it| fs::read(folder.path().join(it)).unwrap());
    assert!(whole == tiled);
    let (status, _, error) = eval(&["rotate(x, 10)", "x=x.png", "--memory-limit=2M"]);
    assert!(status == 1 && error.contains("limit"), "{error}");
    assert!(error.contains("cannot go in tiles: rotate"), "{error}");

    // Three weights broadcast to the channels, and are still not cut with them.
    assert_eq!(eval(&["[1.0, 2.0, 1.0]", "-o", "w.npy"]).0, 0);
    for local in ["correlate1d(x, w, axis=1)", "sobel(x[..., 0] * 0.3 + x[..., 1]) * w[0]"] {
        let (_, told, error) =
            eval(&[local, "x=x.png", "w=w.npy", "--memory-limit=1M", "--explain"]);
        assert!(told.contains("cpu: streamed in"), "{error}");
    }
}

#[test]
fn a_failure_has_a_status_a_cause_and_no_output() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kept.npy"), "precious").unwrap();
    for (arguments, want, cause) in [
        (
            &["eval", "take(ones(3), [7])", "-o", "kept.npy"][..],
            1,
            "error: take: an index is out of range for axis 0 of size 3\n",
        ),
        (&["eval", "take(ones(3), [7])"], 1, "out of range"),
        (&["eval", "x", "x=kept.npy"], 1, "kept.npy: the content is not"),
        (&["eval", "x", "x=absent.npy"], 1, "absent.npy"),
        (&["eval", "1", "--device", "cuda:99"], 1, "cuda"),
        (&["eval", "1", "--device", "abacus"], 2, "unknown device \"abacus\""),
        (&["eval", "1 +"], 2, "the expression ends"),
        (&["eval", "x", "x.npy"], 2, "as in x=x.npy"),
        (&["eval", "1", "-o", "r.doc"], 2, "must end in .npy"),
        (&["eval", "x", "x=kept.npy", "--trace", "kept.npy"], 2, "named for two files"),
        (&["tune", "cpu/sum", "--delimiter", ";"], 2, "table"),
        (&["cache", "show", "--device", "cpu"], 2, "leave out --device"),
        (&["devices", "--device", "abacus"], 2, "unknown device"),
        (&["bench", "nothing/"], 2, "core/add"),
    ] {
        let (status, out, error) = run(folder.path(), arguments);
        assert!(
            status == want && out.is_empty() && error.contains(cause),
            "{arguments:?}: {status} {out} {error}"
        );
    }
    assert_eq!(fs::read(folder.path().join("kept.npy")).unwrap(), b"precious");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn devices_accounts_for_every_driver() {
    let all: serde_json::Value =
        serde_json::from_str(&succeed(Path::new("."), &["devices", "--json"])).unwrap();
    let (cards, reasons) =
        (all["cards"].as_array().unwrap(), all["unavailable"].as_array().unwrap());
    let devices: Vec<_> =
        cards.iter().flat_map(|card| card["devices"].as_array().unwrap()).collect();
    for driver in warploom::Driver::ALL.iter().map(|driver| driver.name()) {
        let missing = reasons.iter().any(|reason| reason.as_str().unwrap().starts_with(driver));
        assert!(missing || devices.iter().any(|device| device["driver"] == driver), "{driver}");
    }
    assert!(succeed(Path::new("."), &["devices"]).contains("\n  cpu\n"));
}

#[test]
fn selftest_and_bench_report() {
    let report = succeed(Path::new("."), &["selftest", "image/", "rotary/"]);
    assert!(report.ends_with(" passed, 0 failed\n") && !report.starts_with("0 "), "{report}");
    // So short a run is still warming up, and its verdict on memory tells nothing.
    let (_, report, _) = run(Path::new("."), &["selftest", "--soak", "1"]);
    assert!(report.contains(" results from 8 threads are right\nMiB reserved"), "{report}");
    let line: serde_json::Value =
        serde_json::from_str(&succeed(Path::new("."), &["bench", "core/tiny-op", "--json"]))
            .unwrap();
    assert!(
        line["case"] == "core/tiny-op"
            && line["device"] == "cpu"
            && line["ms"].as_f64().unwrap() > 0.0
    );
}

#[test]
fn the_cache_is_shown_and_cleared() {
    let folder = &tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("kernels")).unwrap();
    fs::write(folder.path().join("kernels/0.kernel"), [0; 2048]).unwrap();
    assert!(succeed(folder.path(), &["cache", "show"]).starts_with("1 kernel, 2 KiB, in "));
    assert!(succeed(folder.path(), &["cache", "clear"]).starts_with("deleted 1 kernel"));
    assert!(succeed(folder.path(), &["cache", "show"]).starts_with("0 kernels"));
}
