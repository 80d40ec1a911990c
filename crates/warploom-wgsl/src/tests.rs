//! What a program is refused for, and where. The library's tests run what is accepted.

use crate::{Dialect, Error, ErrorKind, Mapping, Program};

/// A kernel whose body starts on line 2, and sees the varying `thread` and the uniform `group`.
fn program(items: &str, body: &str) -> Result<Program, Error> {
    let source = format!(
        "@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3<u32>) {{\n\
         {body}\n}}\n\
         var<uniform> size: u32; var<storage> table: array<u32>; var<storage, read_write> out: array<u32>;\n\
         var<workgroup> slot: u32; var<private> own: u32;\n{items}"
    );
    Program::parse(&source, None)
}

#[test]
fn a_mistake_is_shown_at_its_own_line_and_column() {
    let message = |source| Program::parse(source, None).unwrap_err().to_string();
    assert_eq!(
        message(
            "enable subgroups;\r\n@compute @workgroup_size(1) fn main() {\r\n\tlet é = 1; let b = missing + 1;\r\n}"
        ),
        "3:21: no definition in scope for identifier: `missing`; unknown identifier\n    \
         let é = 1; let b = missing + 1;\n                       ^^^^^^^"
    );
    assert!(message("const a = ;").starts_with("1:11: expected expression"));
    assert!(message("fn main() {\n").starts_with("1:12: expected"));
    // This one is the validator's, and not the parser's.
    let error = program("", "let a = 1;\n  table[0] = 1;").unwrap_err();
    assert!(error.kind == ErrorKind::Invalid && error.to_string().starts_with("3:3: "), "{error}");
}

#[test]
fn an_entry_point_is_chosen_by_name() {
    let two = "@compute @workgroup_size(1) fn a() {} @compute @workgroup_size(2) fn b() {} @fragment fn c() {}";
    assert_eq!(
        Program::parse(two, Some("b")).unwrap().specialize(&[]).unwrap().workgroup_size(),
        [2, 1, 1]
    );
    for (source, entry, message) in [
        (two, None, "choose one of a, b"),
        (two, Some("c"), "it has a, b"),
        ("", None, "no @compute"),
    ] {
        assert!(Program::parse(source, entry).unwrap_err().to_string().contains(message));
    }
}

#[test]
fn what_is_outside_the_subset_is_unsupported() {
    for (items, body) in [
        ("var image: texture_2d<f32>;", "_ = textureDimensions(image);"),
        ("var<storage, read_write> sum: atomic<f32>;", "atomicAdd(&sum, 1.0);"),
        ("var<storage, read_write> sum: atomic<u64>;", "atomicAdd(&sum, 1lu);"),
        ("var<immediate> pushed: u32;", "out[0] = pushed;"),
    ] {
        let error = program(items, body).unwrap_err();
        assert!(
            error.kind == ErrorKind::Unsupported && error.to_string().starts_with("6:"),
            "{error}"
        );
    }
}

#[test]
fn a_constant_without_a_default_must_be_given() {
    let program = program("@id(4) override N: u32;", "out[0] = N;").unwrap();
    assert!(
        program.specialize(&[]).unwrap_err().to_string().contains("the constant N has no default")
    );
    assert!(program.specialize(&[(0, 3.0)]).is_ok());
}

const HELPERS: &str = "
    var<workgroup> slots: array<u32, 64>;
    fn wait() { workgroupBarrier(); }
    fn wait_if(flag: bool) { if flag { workgroupBarrier(); } }
    fn twice(x: u32) -> u32 { return 2 * x; }
    fn sort_of(x: u32) -> u32 { if x > 3 { return 1; } return 0; }
    fn put(place: ptr<function, u32>, x: u32) { *place = x; }
    fn wait_for(place: ptr<function, u32>) { wait_if(*place > 0); }";

#[test]
fn a_barrier_that_some_threads_could_miss_is_refused() {
    for body in [
        "if thread < 3 { workgroupBarrier(); }",
        "if thread < 3 { } else { storageBarrier(); }",
        "if thread < 3 { subgroupBarrier(); }",
        "if thread < 3 { _ = workgroupUniformLoad(&slot); }",
        "if thread >= size { return; } workgroupBarrier();",
        "switch thread { case 1: { wait(); } default: {} }",
        "for (var i = thread; i < size; i += 64) { wait(); }",
        "loop { wait(); if out[0] > 0 { break; } }",
        "loop { wait(); continuing { break if thread > 0; } }",
        "for (var i = 0u; i < size; i++) { wait(); if thread == i { continue; } }",
        "for (var i = 0u; i < size; i++) { if thread == i { return; } } wait();",
        "var a = 0u; var b = 0u; loop { wait_if(a > 0); a = b; b = thread; if size > 0 { break; } }",
        "var a = 0u; if thread > 0 { a = 1; } wait_if(a > 0);",
        "var a = 0u; loop { a++; if a > thread { break; } } wait_if(a > 2);",
        "var a = vec2(0u); a.x = thread; a.y = 1; wait_if(a.x > 0);",
        "var a = array(0u, 0); a[thread] = 1; wait_if(a[0] > 0);",
        "var a = 0u; put(&a, thread); wait_for(&a);",
        "var a = 0u; if thread > 0 { put(&a, 1); } wait_for(&a);",
        "wait_if(size > 0); wait_if(twice(thread) > 0);",
        "wait_if(sort_of(thread) > 0);",
        "wait_if(slot > 0);",
        "_ = workgroupUniformLoad(&slots[thread]);",
        "wait_if(own > 0);",
        "wait_if(table[thread] > 0);",
        "wait_if(subgroupAdd(size) > 0);",
        "if thread > 0 && workgroupUniformLoad(&slot) > 0 { }",
    ] {
        let error = program(HELPERS, body).err().unwrap_or_else(|| panic!("{body} is accepted"));
        assert!(error.to_string().contains("must reach this barrier"), "{body}: {error}");
    }
    let error = program("", "if thread > 0 {\n  out[0] = 1;\n  workgroupBarrier();\n}")
        .unwrap_err()
        .to_string();
    assert!(error.starts_with("4:3: ") && error.contains("a value on line 2"), "{error}");
}

#[test]
fn a_barrier_that_all_threads_reach_is_accepted() {
    for body in [
        "if thread < 3 { out[0] = 1; } workgroupBarrier();",
        "if group.x >= size { return; } wait();",
        "for (var i = thread; i < size; i += 64) { if i == 7 { break; } } wait();",
        "for (var i = 0u; i < arrayLength(&out); i += table[group.y]) { wait(); if thread == i { out[i] = 1; } }",
        "switch thread { case 1: { break; } default: {} } wait();",
        "var a = thread; a = 1; wait_if(a > 0);",
        "var a = thread; put(&a, size); wait_for(&a);",
        "wait_if(workgroupUniformLoad(&slots[group.x]) > 0);",
        "out[0] = twice(thread) + sort_of(thread); wait_if(twice(size) + sort_of(size) > 0);",
        "wait_if(workgroupUniformLoad(&slot) > 0);",
    ] {
        program(HELPERS, body).unwrap_or_else(|error| panic!("{body}: {error}"));
    }
}

#[test]
fn only_a_loop_that_might_not_end_is_counted() {
    let is_counted = |head: &str, body: &str| {
        let program = program(HELPERS, &format!("for ({head}) {{ out[0] += 1; {body} }}")).unwrap();
        let shader = program.specialize(&[]).unwrap().shader(Mapping::DIRECT).unwrap();
        shader.to_c(Dialect::Cuda).unwrap().contains("count_overflows")
    };
    for head in [
        "var i = 0u; i < size; i++",
        "var i = 0; i <= 64; i += 8",
        "var i = 9; i >= 0; i--",
        "var i = size; i > 0; i >>= 1",
    ] {
        assert!(!is_counted(head, ""), "{head}");
    }
    for (head, body) in [
        ("var i = 0u; i < size; i += 2", ""),
        ("var i = 0u; i <= size; i++", ""),
        ("var i = 9u; i >= 0; i--", ""),
        ("var i = 0u; i < 0xffffffff; i += 2", ""),
        ("var i = 0u; i < 9; i++", "if size > 0 { i = 0; }"),
        ("var i = 0u; i < 9; i++", "put(&i, 0);"),
        (";;", "if size > 0 { break; }"),
    ] {
        assert!(is_counted(head, body), "{head} {body}");
    }
}

#[test]
fn only_short_kernels_without_state_share_workgroups() {
    let share = |items, body| program(items, body).unwrap().specialize(&[]).unwrap().best_share();
    assert_eq!(share("", "if thread < size { out[thread] = table[thread]; }"), 4);
    assert_eq!(share("", "out[thread] += 1;"), 4);
    assert_eq!(share("var<storage> wide: array<vec4<u32>>;", "out[thread] = wide[thread].x;"), 1);
    for body in [
        "own++; out[0] = own;",
        "out[0] = slot;",
        "out[0] = 1; out[1] = out[0];",
        "put(); put();",
        "out[0] = subgroupAdd(1u);",
        "if size > 0 { while out[0] > 0 { } }",
    ] {
        assert_eq!(share("fn put() { out[size] = 1; }", body), 1, "{body}");
    }
}

#[test]
fn common_mistakes_are_told_in_plain_words() {
    for (items, body, message) in [
        ("", "out[0] = size + f32(size);", "2:10: this operator does not take u32 and f32"),
        ("", "table[0] = 1;", "2:1: this cannot be written"),
        ("fn pair() -> vec2<f32> { }", "", "every path of this function must return vec2<f32>"),
        ("var<uniform> flag: bool;", "", "use a u32"),
        ("", "_ = dpdx(f32(size));", "1:33: "),
    ] {
        let error = program(items, body).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let long = program("", &format!("{0}out[0] = missing;{0}", "out[0] = 1; ".repeat(99)))
        .unwrap_err()
        .to_string();
    assert!(long.starts_with("2:1198: ") && long.len() < 400, "{long}");
}

#[test]
fn standard_directives_are_taken_in_any_layout() {
    for directives in [
        "enable subgroups;",
        "/* é /* ; */ */ enable f16, // a;\n subgroups;",
        "enable\n\tsubgroups, f16;",
    ] {
        Program::parse(&format!("{directives} @compute @workgroup_size(1) fn main() {{}}"), None)
            .unwrap();
    }
}

#[test]
fn a_thread_may_hold_only_so_much() {
    let bytes = |items: &str, body| {
        program(items, body).unwrap().specialize(&[]).map(|it| it.thread_bytes())
    };
    assert_eq!(bytes("", "var a: array<u32, 100>; out[0] = a[thread];").unwrap(), 400);
    let table = format!("const TABLE = array<vec4<u32>, 2000>({});", "vec4(7),".repeat(2000));
    assert!(bytes(&table, "out[0] = TABLE[thread].x;").unwrap() < 100);
    for (items, body) in [
        ("var<private> a: array<u32, 5000>;", "out[0] = a[thread];"),
        ("", "let a = array<u32, 5000>(); out[0] = a[thread];"),
        ("var<storage> big: array<u32, 5000>;", "let a = big; out[0] = a[thread];"),
        ("const A = array(array<u32, 9000>(), array<u32, 9000>());", "out[0] = A[size][thread];"),
    ] {
        assert_eq!(bytes(items, body).unwrap_err().kind, ErrorKind::Unsupported, "{body}");
    }
}
