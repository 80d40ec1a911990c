//! Tables through the program.

mod program;

use std::fs;

use program::{run, succeed};

#[test]
fn a_spreadsheet_becomes_a_labelled_matrix() {
    let folder = &tempfile::tempdir().unwrap();
    let sheet = "Trial;;\r\nname;=dose;effect\r\nAnn;1;8\r\nBob;2,5;5\r\nCy;3;\r\nDee;4;2\r\n";
    fs::write(folder.path().join("m.csv"), sheet).unwrap();
    let eval = ["eval", "corrcoef(t, rowvar=False, nan_policy='omit')", "t=m.csv"];
    let (_, shown, notices) = run(folder.path(), &eval);
    assert_eq!(
        shown,
        "shape [2, 2], float64\n        =dose  effect\n=dose     1.0    -1.0\neffect   -1.0     1.0\n"
    );
    assert_eq!(
        notices,
        "note: m.csv: row 1 is passed over as a title\n\
         note: m.csv: column 1 (\"name\") is left out, being mostly not numbers\n"
    );
    succeed(folder.path(), &[&eval[..], &["-o", "r.csv"]].concat());
    let written = fs::read_to_string(folder.path().join("r.csv")).unwrap();
    assert_eq!(written, ",'=dose,effect\n'=dose,1.0,-1.0\neffect,-1.0,1.0\n");
}

#[test]
fn an_error_names_the_flag_that_settles_it() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.dat"), "a;b\n1.250;-999\n").unwrap();
    let eval =
        |flags: &[&str]| run(folder.path(), &[&["eval", "t[0] + 0", "t=m.dat"], flags].concat());
    let (status, _, error) = eval(&[]);
    assert!(
        status == 1 && error.ends_with("could be 1.250 or 1250; set --decimal to say which\n"),
        "{error}"
    );
    let (_, shown, _) = eval(&[
        "--decimal=comma",
        "--missing",
        "-999",
        "--skip-rows=1",
        "--header=no",
        "--delimiter=;",
    ]);
    assert_eq!(shown, "shape [2], float64\n[1250.0    nan]\n");
    assert_eq!(eval(&["--delimiter=7"]).0, 2);
    assert_eq!(run(folder.path(), &["eval", "1", "--decimal=comma"]).0, 2);
}

#[test]
fn a_table_in_tiles_keeps_its_names() {
    let folder = &tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.csv"), format!("a,b\n{}", "1,2\n".repeat(100_000))).unwrap();
    let told = succeed(
        folder.path(),
        &["eval", "t * 2", "t=m.csv", "-o", "r.csv", "--memory-limit=2M", "--explain"],
    );
    let written = fs::read_to_string(folder.path().join("r.csv")).unwrap();
    assert!(told.contains("streamed in") && written.starts_with("a,b\n2.0,4.0\n"), "{told}");
}
