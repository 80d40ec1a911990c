//! The portable matmul on a GPU.

use super::Matmul;
use crate::backend::Limits;
use crate::codegen::Launch;
use crate::expr::Program;
use crate::layout::Dims;
use crate::op::{Candidate, Task};

/// With fewer workgroups than this, smaller tiles use more of a large GPU.
const ENOUGH_GROUPS: usize = 128;

impl Matmul {
    fn groups(&self, tile: usize) -> usize {
        self.batch * self.m.div_ceil(tile) * self.n.div_ceil(tile)
    }

    pub(super) fn tilings(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let size = task.operands[0].lane().size();
        // 8 x 8 sums of eight bytes each would not fit in a thread's registers.
        let fits = |&(tile, depth): &(usize, usize)| {
            2 * depth * (tile + 4) * size <= limits.shared_bytes && tile * size <= 512
        };
        let mut tilings: Vec<_> =
            [(128, 16), (64, 16), (16, 16)].into_iter().filter(fits).collect();
        let suits = |tile: usize| match tile {
            128 => self.m.min(self.n) > 64 && self.groups(tile) >= ENOUGH_GROUPS,
            64 => self.m.min(self.n) > 16 && self.groups(tile) >= ENOUGH_GROUPS / 8,
            _ => true,
        };
        tilings.sort_by_key(|&(tile, _)| !suits(tile));
        tilings
            .into_iter()
            .map(|(tile, depth)| {
                Candidate::new("tiled", &[("TILE", tile as u32), ("DEPTH", depth as u32)])
            })
            .collect()
    }

    pub(super) fn launch(&self, task: Task, candidate: &Candidate) -> Launch {
        let Task { operands, store } = task;
        let tile = candidate.size("TILE");
        let lanes = |last: usize| if tile >= 64 && last.is_multiple_of(4) { 4 } else { 1 };
        let mut launch =
            Launch::new("tiled", operands[0].lane(), &candidate.parameters, self.groups(tile));
        launch
            .body(include_str!("tiled.wgsl"))
            .index("m", self.m)
            .index("n", self.n)
            .index("k", self.k);
        let names = [("load_a", "A_LANES", "A_DEEP"), ("load_b", "B_LANES", "B_DEEP")];
        for ((operand, k_is_last), (port, lanes_name, deep_name)) in
            operands.into_iter().zip([true, false]).zip(names)
        {
            let (operand, swapped) = in_memory_order(operand);
            let lanes = lanes(operand.shape[operand.shape.len() - 1]);
            launch
                .constant(lanes_name, lanes)
                .constant(deep_name, (k_is_last != swapped).into())
                .port(port, operand, lanes);
        }
        launch.constant("LANES", lanes(self.n)).port("store", store, lanes(self.n));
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
