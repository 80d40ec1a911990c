//! Running the program as its users do.

use std::path::Path;
use std::process::Command;

/// A run in `folder`, which is its cache too, on the CPU unless the arguments name a device.
pub fn command(folder: &Path, arguments: &[&str]) -> Command {
    let program = std::env::var_os("WARPLOOM_TEST_PROGRAM");
    let mut command = Command::new(program.unwrap_or(env!("CARGO_BIN_EXE_warploom").into()));
    command
        .args(arguments)
        .current_dir(folder)
        .env("WARPLOOM_CACHE_DIR", folder)
        .env("WARPLOOM_DEVICE", "cpu");
    command
}

/// Its exit status, standard output and standard error.
pub fn run(folder: &Path, arguments: &[&str]) -> (i32, String, String) {
    let output = command(folder, arguments).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

pub fn succeed(folder: &Path, arguments: &[&str]) -> String {
    let (status, out, error) = run(folder, arguments);
    assert_eq!(status, 0, "{arguments:?}: {error}");
    out
}
