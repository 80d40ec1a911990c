//! The kernel for a few rows times quantized weights, on the tensor cores of any card since Turing.

use smallvec::smallvec;

use super::job::Job;
use super::product::{FAMILIES, SPLITS};
use super::quantized::RUN;
use super::strategy::Problem;
use crate::backend::TensorCores;
use crate::codegen::{Launch, Native};
use crate::expr::Program;
use crate::op::{Candidate, Family};
use crate::ops::pipeline::{Element, assembled};

pub(super) const FAMILY: Family = Family {
    kernel: "decode",
    source: assembled!("elements", "mma"; "decode.cu"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[8, 16, 32]),
        ("WIDTH", &[16, 32, 64]),
        ("THREADS", &[32, 64, 128, 256]),
    ],
};

/// With more rows, expanding the weights once costs less than decoding them for each tile.
const MOST_ROWS: usize = 64;

fn units(problem: &Problem) -> Option<(TensorCores, Element)> {
    let (cores, [element, _]) = problem.tensor_cores()?;
    let suits =
        problem.packing.is_some() && problem.a_is_deep && problem.b_is_deep && element.size() == 2;
    suits.then_some((cores, element))
}

pub(super) fn fits(problem: &Problem, [height, width, threads]: [usize; 3]) -> bool {
    units(problem).is_some()
        && problem.m <= 4 * MOST_ROWS
        && height < 2 * problem.m.max(8)
        && threads / 32 * height * (width + 4) * 4 <= problem.limits.shared_bytes
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    units(problem).filter(|_| problem.m <= MOST_ROWS)?;
    let height = problem.m.next_power_of_two().clamp(8, 32);
    let width = 2 * height;
    // Enough warps to keep the memory busy, each with a few turns to take.
    let tiles = problem.m.div_ceil(height) * problem.n.div_ceil(width);
    let sharers = (512 / width * problem.limits.units / tiles).min(problem.k / (8 * RUN)).max(1);
    let warps = (1 << sharers.ilog2()).min(128 / height.max(16));
    let mut splits = SPLITS.1.iter().map(|&it| it as usize).rev();
    let splits =
        splits.find(|&it| it == 1 || (2 * it * warps <= sharers && problem.can_split(it)))?;
    Some(FAMILY.with([splits, height, width, 32 * warps]))
}

pub(super) fn launch(job: &mut Job, store: Program) -> Launch {
    let (cores, element) = units(&job.problem).expect("the candidate fits");
    let ([height, width], a) =
        (job.candidate.sizes(["HEIGHT", "WIDTH"]), job.left_matrices(element));
    let mut launch = job.launch("matmul_decode", job.tiles(height, width));
    launch.constant("CAPABILITY", cores.capability as u32).constant("A_ELEMENT", element as u32);
    launch
        .constant("B_ELEMENT", element as u32)
        .constant("RAGGED", (!job.problem.k.is_multiple_of(4 * RUN)).into());
    launch
        .index("a_offset", a.layout.offset)
        .index("a_pitch", a.layout.strides[2] as usize)
        .reaching(a.extent());
    job.load_b(&mut launch, RUN);
    launch.port("store", store, 1).native(Native {
        body: FAMILIES[5].source,
        calls: smallvec!["load_b", "store"],
        shared_bytes: 0,
        is_for_hopper: false,
        windows: smallvec![a.pointer()],
    });
    launch
}
