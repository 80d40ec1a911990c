//! The op that stores its operand. Elementwise work with no other op to fuse into runs as this.

use smallvec::SmallVec;

use super::{Candidate, Op, Plan, Task};
use crate::backend::Limits;
use crate::codegen::{Launch, Port};
use crate::cpu::{BLOCK, GRAIN, Host, pieces, with_lane};
use crate::error::Result;
use crate::expr::{Action, Leaf, Program};
use crate::layout::{Dims, collapse};

/// The shortest side for which turning tiles beats reading across the lines.
const SHORTEST_SIDE: usize = 16;

/// The side of the squares in which the CPU walks a transposed operand.
const CPU_TILE: usize = 64;

pub(crate) struct Map;

/// The task over as few axes as its operand and its store both allow.
fn collapsed(task: &Task) -> (Program, Program) {
    let (mut load, mut store) = (task.operands[0].clone(), task.store.clone());
    let leaves = load.leaves.iter_mut().chain(&mut store.leaves);
    collapse(
        &mut load.shape,
        &mut leaves.map(|leaf| &mut leaf.strides).collect::<SmallVec<[_; 8]>>(),
    );
    store.shape = load.shape.clone();
    (load, store)
}

/// A leaf whose memory runs along another axis than the last, and that axis.
fn crossing(load: &Program) -> Option<(usize, usize)> {
    let long = |axis: usize| load.shape[axis] >= SHORTEST_SIDE;
    let crosses = |(index, leaf): (usize, &Leaf)| {
        let axis =
            (0..leaf.strides.len()).find(|&axis| leaf.strides[axis].abs() == 1 && long(axis))?;
        (leaf.buffer.is_some() && leaf.step().abs() > 1 && long(load.shape.len() - 1))
            .then_some((index, axis))
    };
    load.leaves.iter().enumerate().find_map(crosses)
}

/// Leaves only `leaf` in the operand, and moves the rest of its work into the bare `store`.
fn isolate(mut load: Program, store: Program, leaf: usize) -> (Program, Program) {
    let mut alone = Program::new(&load.shape);
    alone.push_leaf(load.leaves.remove(leaf), Action::Load);
    for step in &mut load.steps {
        match &mut step.action {
            Action::Load(index) if usize::from(*index) == leaf => step.action = Action::Result,
            Action::Load(index) | Action::Position(index) if usize::from(*index) > leaf => {
                *index -= 1
            }
            _ => {}
        }
    }
    let value = load.steps.len() as u16 - 1;
    load.push_leaf(store.leaves[0].clone(), |to| Action::Store(to, value));
    (alone, load)
}

impl Map {
    fn straight(task: Task, candidate: &Candidate) -> Launch {
        let Task { mut operands, store } = task;
        let (load, lanes) = (operands.remove(0), candidate.get("LANES"));
        let (count, each) =
            (load.count(), ["THREADS", "UNROLL", "LANES"].map(|name| candidate.size(name)));
        let mut launch = Launch::new(
            "map",
            load.lane(),
            &candidate.parameters,
            count.div_ceil(each.iter().product()),
        );
        launch.body(include_str!("map.wgsl")).index("count", count);
        launch.port("load", load, lanes).port("store", store, lanes);
        launch
    }

    fn turned(task: &Task, candidate: &Candidate) -> Launch {
        let (mut load, mut store) = collapsed(task);
        let (leaf, axis) = crossing(&load).expect("the candidate was offered for a crossing leaf");
        // Leaves that run with the store are best read on its side of the turn.
        if load.buffers().any(|leaf| leaf.step().abs() == 1) {
            (load, store) = isolate(load, store, leaf);
        }
        let last = load.shape.len() - 1;
        let (rows, columns, tile) = (load.shape[last], load.shape[axis], candidate.size("TILE"));
        let ending = |tail: [usize; 2]| {
            (0..last).filter(|&other| other != axis).chain(tail).collect::<Dims>()
        };
        let groups = load.count() / (rows * columns) * rows.div_ceil(tile) * columns.div_ceil(tile);
        let mut launch = Launch::new("transpose", load.lane(), &candidate.parameters, groups);
        launch.body(include_str!("transpose.wgsl")).index("rows", rows).index("columns", columns);
        launch.port("load", load.permuted(&ending([last, axis])), candidate.get("LANES"));
        launch.port("store", store.permuted(&ending([axis, last])), candidate.get("LANES"));
        launch
    }
}

impl Op for Map {
    fn name(&self) -> &'static str {
        "map"
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let (load, lanes) = (&task.operands[0], Port::best_lanes([&task.operands[0], &task.store]));
        let mut candidates = Vec::new();
        if load.buffers().any(|leaf| leaf.step().abs() > 1) {
            let (load, _) = collapsed(task);
            if let Some((_, axis)) = crossing(&load) {
                let whole =
                    [axis, load.shape.len() - 1].iter().all(|&axis| load.shape[axis] % 4 == 0);
                let widest = load.steps.iter().map(|step| step.lane.size()).max().unwrap_or(8);
                // A line of a tile is best 128 bytes long.
                let narrow = load.buffers().all(|leaf| leaf.dtype.size() < 4);
                let tiles = if narrow { [(64, 256), (32, 128)] } else { [(32, 128), (64, 256)] };
                for (tile, threads) in tiles {
                    if (tile * (tile + 1)) as usize * widest <= limits.shared_bytes {
                        let lanes = if whole { 4 } else { 1 };
                        candidates.push(Candidate::new(
                            "transpose",
                            &[("TILE", tile), ("LANES", lanes), ("THREADS", threads)],
                        ));
                    }
                }
            }
        }
        // A second load in flight pays only where there is enough work to fill the device.
        let large = load.count() >= 1 << 22
            && load.leaves.len() <= 4
            && (lanes <= 4 || limits.unrolls_freely);
        let shapes = if large { [(2, 128), (1, 256)] } else { [(1, 256), (2, 128)] };
        candidates.extend(shapes.map(|(unroll, threads)| {
            Candidate::new("map", &[("LANES", lanes), ("UNROLL", unroll), ("THREADS", threads)])
        }));
        candidates
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        if candidate.kernel == "map" {
            Self::straight(task, candidate)
        } else {
            Self::turned(&task, candidate)
        }
        .into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let (load, store) = collapsed(task);
        let width = load.shape[load.shape.len() - 1];
        let tiled = crossing(&load).is_some_and(|(_, axis)| axis + 2 == load.shape.len())
            && width > CPU_TILE;
        let chunk = if tiled { CPU_TILE * width } else { GRAIN };
        with_lane!(load.lane(), T => host.write(&store, chunk, || host.reader(&load), |reader, range, writer| {
            let mut copy = |piece: std::ops::Range<usize>| writer.write::<T>(piece.start, reader.read(piece));
            if !tiled {
                return pieces(range, BLOCK).for_each(copy);
            }
            for columns in pieces(0..width, CPU_TILE) {
                range.clone().step_by(width).for_each(|row| copy(row + columns.start..row + columns.end));
            }
        }));
        Ok(())
    }
}
