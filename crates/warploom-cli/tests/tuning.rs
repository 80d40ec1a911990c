//! `warploom tune`, and the profiler's flags.

mod program;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use program::{command, run, succeed};

/// The name of some GPU driver's device. Under CI there must be one.
fn gpu() -> Option<&'static str> {
    let opens = |name: &&str| warploom::Device::open(name).is_ok();
    let named = std::env::var("WARPLOOM_TEST_DEVICES").map(|names| &*names.leak());
    let found = named.unwrap_or("cuda,metal,vulkan,dx12").split(',').find(opens);
    assert!(found.is_some() || std::env::var_os("CI").is_none(), "CI may skip nothing");
    found.or_else(|| {
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            b"SKIPPED: no GPU driver was found\n",
        );
        None
    })
}

#[test]
fn eval_profiles_in_three_forms() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--profile", "--trace", "t.json", "--report", "r.html"];
    let out = succeed(
        folder.path(),
        &[&["eval", "sum(softmax(ones((64, 64)) @ ones((64, 64))))"], &flags[..]].concat(),
    );
    assert!(
        out.starts_with("shape [], float32\n64.0\n\ncpu (") && out.contains("\nceilings "),
        "{out}"
    );
    assert!(
        ["\nones + ones + matmul", "\nsoftmax ", "\nsum "].iter().all(|it| out.contains(it))
            && !out.contains(".rs"),
        "{out}"
    );
    let trace: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("t.json")).unwrap()).unwrap();
    assert_eq!(
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X").count(),
        3
    );
    assert!(
        fs::read_to_string(folder.path().join("r.html")).unwrap().contains("aria-label='Roofline'")
    );

    let page = fs::read(folder.path().join("r.html")).unwrap();
    for (expression, file, cause) in [
        ("take(ones(3), [7])", "r.html", "out of range"),
        ("1", "absent/r.html", "absent/r.html"),
        ("1", ".", "not a regular file"),
    ] {
        let (status, out, error) = run(folder.path(), &["eval", expression, "--report", file]);
        assert!(status == 1 && out.is_empty() && error.contains(cause), "{error}");
    }
    assert!(
        fs::read(folder.path().join("r.html")).unwrap() == page
            && folder.path().read_dir().unwrap().count() == 2
    );
}

#[test]
fn tune_refuses_what_makes_no_sense() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, want, cause) in [
        (&["tune", "--strategy", "luck"][..], 2, "bayesian"),
        (&["tune", "--budget", "0"], 2, "above zero"),
        (&["tune", "nothing/"], 2, "core/add"),
        (&["tune", "--eval", "x", "x.npy"], 2, "as in x=x.npy"),
        (&["tune", "--eval", "y"], 1, "y"),
        (&["eval", "1", "-o", "r.npy", "--trace", "./r.npy"], 2, "two files"),
        (&["tune"], 0, "the CPU compiles no kernels"),
        (&["cache", "export", "t.json"], 1, "no tuning results"),
        (&["cache", "import", "absent.json"], 1, "absent.json"),
    ] {
        let (status, out, error) = run(folder.path(), arguments);
        assert!(
            status == want && out.is_empty() && error.contains(cause),
            "{arguments:?}: {status} {error}"
        );
    }
}

#[test]
fn two_processes_tune_at_once_and_their_results_travel() {
    let (Some(device), here, there) =
        (gpu(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap())
    else {
        return;
    };
    fs::write(here.path().join("tuning-1.json"), "{").unwrap();
    let tune = |expression| {
        let mut command = command(
            here.path(),
            &[
                "tune",
                "-d",
                device,
                "--budget",
                "600",
                "--strategy",
                "exhaustive",
                "--eval",
                expression,
            ],
        );
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let outputs =
        ["ones(5000) + 1", "ones(5000) * 2"].map(tune).map(|it| it.wait_with_output().unwrap());
    let [out, notices] = [0, 1].map(|at| {
        outputs
            .iter()
            .map(|it| String::from_utf8_lossy([&it.stdout, &it.stderr][at]))
            .collect::<String>()
    });
    assert!(
        out.starts_with("kernel ")
            && out.contains("before, ms")
            && out.contains("\nones + multiply [5000] "),
        "{out}"
    );
    assert_eq!(notices.matches("it is set aside as").count(), 1, "{notices}");

    let file = there.path().join("shipped.json");
    assert!(
        succeed(here.path(), &["cache", "export", file.to_str().unwrap()])
            .starts_with("2 tuning results in ")
    );
    let is_tuned = || {
        succeed(there.path(), &["eval", "-d", device, "--explain", "ones(6000) + 1"])
            .contains(", as tuned")
    };
    assert!(!is_tuned());
    succeed(there.path(), &["cache", "import", "shipped.json"]);
    succeed(there.path(), &["cache", "clear"]);
    assert!(is_tuned());
}

#[cfg(unix)]
#[test]
fn an_interrupted_search_keeps_what_it_found() {
    let (Some(device), folder) = (gpu(), tempfile::tempdir().unwrap()) else { return };
    let mut tune = command(
        folder.path(),
        &["tune", "-d", device, "--budget", "1000", "--eval", "ones((64, 64)) @ ones((64, 64))"],
    );
    let mut child = tune.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notices = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    notices.find(|line| line.ends_with(" candidates")).unwrap();
    let signal = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    assert!(notices.last().unwrap().starts_with("note: interrupted"));
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success()
            && String::from_utf8(output.stdout).unwrap().contains("matmul [1, 64, 64, 64]")
    );
    assert!(succeed(folder.path(), &["cache", "show"]).contains("\n1 tuning result in "));
}
