//! What the two portable kernels that work on tiles have in common.

use super::job::Job;
use crate::codegen::{Launch, Port};
use crate::ops::sweep::Unfolding;

/// The most lanes, up to `most`, that divide both sizes.
pub(super) fn lanes(most: usize, sizes: [usize; 2]) -> usize {
    let divides =
        |lanes: &usize| *lanes <= most && sizes.iter().all(|size| size.is_multiple_of(*lanes));
    [8, 4].into_iter().find(divides).unwrap_or(1)
}

/// A launch with the prelude of `staging.wgsl`, whose loads have at most `most_lanes`.
pub(super) fn launch(job: &Job, name: &'static str, most_lanes: usize) -> Launch {
    let (problem, names) = (&job.problem, ["HEIGHT", "WIDTH", "DEPTH", "THREADS"]);
    let [height, width, depth, threads] = job.candidate.sizes(names);
    let lanes = |side: usize, is_deep: bool, size: usize| {
        lanes(most_lanes, [side * depth / threads, if is_deep { problem.k } else { size }])
    };
    let mut launch = job.launch(name, job.tiles(height, width));
    let a = &problem.task.operands[0];
    let a_lanes = match problem.unfolding {
        Some(Unfolding { channels, pitch, .. }) => {
            let lanes = self::lanes(
                self::lanes(most_lanes, [channels, pitch]),
                [height * depth / threads; 2],
            );
            launch.body(include_str!("images.wgsl")).with(Port::at("load_a", a.clone(), lanes));
            lanes
        }
        None => {
            let lanes = lanes(height, problem.a_is_deep, problem.m);
            let a = if problem.a_is_deep { a.clone() } else { a.transposed() };
            launch.body(include_str!("matrices.wgsl")).port("load_a", a, lanes as u32);
            lanes
        }
    };
    launch.constant("A_DEEP", problem.a_is_deep.into()).constant("A_LANES", a_lanes as u32);
    launch.constant("TRIANGLE", problem.is_symmetric().into());
    let strides = job.positions().strides;
    launch.index("layer_step", strides[1] as usize).index("row_step", strides[2] as usize);
    job.load_b(&mut launch, lanes(width, problem.b_is_deep, problem.n));
    launch
        .constant("RAGGED", (!problem.k.is_multiple_of(depth)).into())
        .body(include_str!("staging.wgsl"));
    launch
}
