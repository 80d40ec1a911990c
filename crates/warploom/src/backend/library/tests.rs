//! Types as the calling convention sees them, by which the tests hold a declaration to its header.

use std::ffi::c_void;
use std::fmt::Write;
use std::process::Command;

use crate::testing::skip;

/// The same for C's types.
pub(in crate::backend) const HEADER: &str = include_str!("shapes.h");

/// Holds declarations to a header of NVIDIA's, and so `facts`: expressions in C++, each with what it prints.
pub(in crate::backend) fn check(
    header: &str,
    declarations: Vec<(&str, String)>,
    mut facts: Vec<(String, String)>,
) {
    let Some(headers) = std::env::var_os("WARPLOOM_TEST_CUDA_HEADERS") else {
        return skip(format_args!("{header} was not found; scripts/test installs it"));
    };
    let shapes = |function| format!("shapes((decltype(&{function}))nullptr)");
    facts.extend(declarations.into_iter().map(|it| (shapes(it.0), it.1)));

    let mut source = format!("#include <{header}>\n#include <iostream>\n{HEADER}\nint main() {{\n");
    facts.iter().for_each(|it| writeln!(source, "std::cout << {} << '\\n';", it.0).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let [file, program] = ["facts.cpp", "facts"].map(|name| folder.path().join(name));
    std::fs::write(&file, source + "}").unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++20", "-I"]).arg(headers);
    let Ok(built) = compiler.arg(file).arg("-o").arg(&program).output() else {
        return skip("there is no C++ compiler");
    };
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let printed = String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap();
    assert_eq!(printed.lines().count(), facts.len());
    for ((fact, ours), theirs) in facts.iter().zip(printed.lines()) {
        assert_eq!(ours, theirs, "{fact}");
    }
}

pub(in crate::backend) trait Shape: Sized {
    fn shape() -> String {
        size_of::<Self>().to_string()
    }
}

impl Shape for i8 {}
impl Shape for u8 {}
impl Shape for i32 {}
impl Shape for u32 {}
impl Shape for u64 {}
impl Shape for usize {}
impl<T, const N: usize> Shape for [T; N] {}

impl Shape for f32 {
    fn shape() -> String {
        "float4".into()
    }
}

impl Shape for c_void {
    fn shape() -> String {
        "void".into()
    }
}

impl Shape for extern "C" fn(*mut c_void) {
    fn shape() -> String {
        <*const c_void>::shape()
    }
}

impl<T: Shape> Shape for *const T {
    fn shape() -> String {
        format!("*{}", T::shape())
    }
}

impl<T: Shape> Shape for *mut T {
    fn shape() -> String {
        <*const T>::shape()
    }
}
