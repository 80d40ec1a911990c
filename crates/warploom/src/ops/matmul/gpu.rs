//! The portable matmul on a GPU.

use super::Matmul;
use crate::backend::Limits;
use crate::codegen::Launch;
use crate::expr::Program;
use crate::layout::Dims;
use crate::op::{Candidate, Family, Task};

/// With fewer workgroups than this, smaller tiles use more of a large GPU.
const ENOUGH_GROUPS: usize = 128;

const SIDES: &[u32] = &[16, 32, 64, 128, 256];

pub(super) static TILED: [Family; 1] = [Family {
    kernel: "tiled",
    source: include_str!("tiled.wgsl"),
    axes: &[
        ("HEIGHT", SIDES),
        ("WIDTH", SIDES),
        ("DEPTH", &[8, 16, 32]),
        ("ACROSS", &[8, 16, 32]),
        ("THREADS", &[64, 128, 256, 512]),
    ],
}];

/// Whether a tiling's threads divide its tiles, and it fits in their registers and their shared memory.
pub(super) fn fits(task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
    let [height, width, depth, across, threads] =
        candidate.sizes(["HEIGHT", "WIDTH", "DEPTH", "ACROSS", "THREADS"]);
    let (size, staged) = (task.operands[0].lane().size(), (height + width) * depth);
    width >= across
        && height >= threads / across
        && height.min(width) * depth >= threads
        && height * width / threads * size <= 512
        && staged / threads * size <= 128
        && (staged + 8 * depth) * size <= limits.shared_bytes
}

impl Matmul {
    fn groups(&self, height: usize, width: usize) -> usize {
        self.batch * self.m.div_ceil(height) * self.n.div_ceil(width)
    }

    pub(super) fn tilings(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let size = task.operands[0].lane().size();
        let suits = |side: usize| match side {
            128 => self.m.min(self.n) > 64 && self.groups(side, side) >= ENOUGH_GROUPS,
            64 => self.m.min(self.n) > 16 && self.groups(side, side) >= ENOUGH_GROUPS / 8,
            _ => true,
        };
        let square = |side| {
            Candidate::new(
                "tiled",
                &[("HEIGHT", side), ("WIDTH", side), ("DEPTH", 16), ("ACROSS", 16)],
            )
        };
        // 8 x 8 sums of eight bytes each would leave a thread no other registers.
        let sides = [128, 64, 16].into_iter().filter(|&side| side as usize * size <= 512);
        let mut tilings: Vec<_> = sides.map(square).filter(|it| fits(task, it, limits)).collect();
        tilings.sort_by_key(|it| !suits(it.size("WIDTH")));
        tilings
    }

    pub(super) fn launch(&self, task: Task, candidate: &Candidate) -> Launch {
        let Task { operands, store } = task;
        let [height, width, depth, across, threads] =
            candidate.sizes(["HEIGHT", "WIDTH", "DEPTH", "ACROSS", "THREADS"]);
        // For a thread that has this many elements of a port.
        let lanes =
            |each: usize, last: usize| if each >= 4 && last.is_multiple_of(4) { 4 } else { 1 };
        let mut launch = Launch::new(
            "tiled",
            operands[0].lane(),
            &candidate.parameters,
            self.groups(height, width),
        );
        launch.body(TILED[0].source).index("m", self.m).index("n", self.n).index("k", self.k);
        let names = [("load_a", "A_LANES", "A_DEEP"), ("load_b", "B_LANES", "B_DEEP")];
        for ((operand, (side, k_is_last)), (port, lanes_name, deep_name)) in
            operands.into_iter().zip([(height, true), (width, false)]).zip(names)
        {
            let (operand, swapped) = in_memory_order(operand);
            let lanes = lanes(side * depth / threads, operand.shape[operand.shape.len() - 1]);
            launch
                .constant(lanes_name, lanes)
                .constant(deep_name, (k_is_last != swapped).into())
                .port(port, operand, lanes);
        }
        let lanes = lanes(width / across, self.n);
        launch.constant("LANES", lanes).port("store", store, lanes);
        launch
    }
}

/// The operand with its last two axes in the order of its memory, and whether they were swapped.
fn in_memory_order(operand: Program) -> (Program, bool) {
    let last = operand.shape.len() - 1;
    let finer = |strides: &[isize]| (1..strides[last].abs()).contains(&strides[last - 1].abs());
    if operand.shape[last - 1] == 1 || !operand.heaviest().is_some_and(|leaf| finer(&leaf.strides))
    {
        return (operand, false);
    }
    (operand.permuted(&(0..last - 1).chain([last, last - 1]).collect::<Dims>()), true)
}
