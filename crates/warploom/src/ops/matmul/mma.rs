//! The kernel for the tensor cores of any card since Turing.

use smallvec::smallvec;

use super::job::{Job, Left};
use super::product::{FAMILIES, SPLITS};
use super::strategy::{Estimate, L2_RATE, Problem};
use crate::codegen::{Launch, Native};
use crate::expr::Program;
use crate::op::{Candidate, Family};
use crate::ops::pipeline::{Element, LINE_BYTES, Output, PANEL, assembled};

pub(super) const FAMILY: Family = Family {
    kernel: "mma",
    source: assembled!("elements", "schedule", "unfold", "epilogue", "mma", "feed"; "mma.cu"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[16, 32, 64, 128, 256]),
        ("WIDTH", &[64, 128, 256]),
        ("ACROSS", &[1, 2, 4]),
        ("STAGES", &[2, 3, 4]),
        ("THREADS", &[128, 256]),
    ],
};

/// Each with the share of the units' rate that it reaches. Of equals, the first that fits is taken.
const SHAPES: [([usize; 5], f64); 11] = [
    ([128, 128, 2, 3, 128], 0.95),
    ([128, 256, 4, 3, 256], 1.0),
    ([128, 128, 4, 3, 256], 0.9),
    ([128, 128, 4, 2, 256], 0.8),
    ([128, 64, 2, 3, 128], 0.8),
    ([64, 128, 2, 3, 128], 0.8),
    ([64, 64, 2, 4, 128], 0.6),
    ([64, 64, 2, 3, 128], 0.6),
    ([32, 64, 2, 4, 128], 0.4),
    ([16, 128, 4, 4, 128], 0.3),
    ([16, 128, 4, 3, 128], 0.3),
];

pub(super) fn fits(
    problem: &Problem,
    [height, width, across, stages, threads]: [usize; 5],
) -> bool {
    let Some((cores, [element, _])) = problem.tensor_cores() else { return false };
    let (rows, columns) = (height / (threads / 32 / across), width / across);
    let words = if element.dtype().is_fp8() { 2 } else { problem.lane().size() / 4 };
    let sums = rows * columns / 32 * words;
    // Without asynchronous copies, a tile passes through registers.
    let held = if cores.capability < 80 { (height + width) * 32 / threads } else { 0 };
    // Each line that a thread unfolds has a corner and a place.
    let corners = if problem.unfolding.is_some() { 3 * height / (threads / 8) } else { 0 };
    rows >= 16
        && columns >= 32
        && height >= threads / 8
        && sums + (rows + columns) / 2 + held + corners <= 192
        && sums <= 128
        && stages * (height + width) * LINE_BYTES <= cores.shared_bytes
        && (stages == 2 || cores.capability >= 80)
        && (problem.a_is_deep || element.size() != 2 || height >= PANEL)
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let (cores, [element, _]) = problem.tensor_cores()?;
    let rate = if element == Element::F64 { 128.0 } else { 2560.0 / element.size() as f64 };
    let estimate = |(shape @ [height, width, _, _, threads], share): ([usize; 5], f64)| {
        let share = if element == Element::F64 { share.sqrt().sqrt() } else { share };
        let multiplying = (height * width) as f64 / (rate * share);
        let loading = ((height.min(problem.m) + width) * element.size()) as f64 / L2_RATE;
        let (rest, fill) = ((height * width) as f64 / 16.0, (256.0 / threads as f64).sqrt());
        (
            shape,
            Estimate {
                tile: [height, width],
                each: multiplying.max(loading),
                rest,
                tail: 0.0,
                fill,
            },
        )
    };
    let adapted = |([height, width, across, stages, threads], share): ([usize; 5], f64)| {
        ([height, width, across, if cores.capability < 80 { 2 } else { stages }, threads], share)
    };
    problem.best(
        &FAMILY,
        SHAPES.into_iter().map(adapted).filter(|it| fits(problem, it.0)).map(estimate),
    )
}

pub(super) fn launch(job: &mut Job, store: Program) -> Launch {
    let (problem, names) = (job.problem, ["HEIGHT", "WIDTH", "STAGES", "THREADS"]);
    let (cores, elements) = problem.tensor_cores().expect("the candidate fits");
    let [height, width, stages, threads] = job.candidate.sizes(names);
    let mut launch = job.launch("matmul_mma", job.tiles(height, width));
    let patches = threads / 32 * Output::bytes(0, problem.lane().size());
    let mut native = Native {
        body: FAMILIES[1].source,
        calls: smallvec![],
        shared_bytes: (stages * (height + width) * LINE_BYTES).max(patches),
        is_for_hopper: false,
        windows: smallvec![],
    };
    launch.constant("CAPABILITY", cores.capability as u32);
    launch.constant("A_ELEMENT", elements[0] as u32).constant("B_ELEMENT", elements[1] as u32);

    let (a, b) = job.operands(elements);
    let (a_is_deep, a_is_ragged, a) = match a {
        Left::Matrices(a) => {
            let names = ["a_offset", "a_outer", "a_inner", "a_pitch"];
            (a.is_deep, a.is_ragged(), a.pointed_to(names, &mut launch))
        }
        Left::Images(a) => (true, a.is_ragged(), a.pointed_to(&mut launch)),
    };
    launch.constant("A_DEEP", a_is_deep.into()).constant("A_RAGGED", a_is_ragged.into());
    launch.constant("B_DEEP", b.is_deep.into()).constant("B_RAGGED", b.is_ragged().into());
    launch.index("inner_batch", b.inner_batch());
    native.windows =
        smallvec![a, b.pointed_to(["b_offset", "b_outer", "b_inner", "b_pitch"], &mut launch)];
    Output::plain(store, job.positions()).attach(&mut launch, &mut native);
    launch.native(native);
    launch
}
