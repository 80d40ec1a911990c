//! The op that stores its operand. Elementwise work with no other op to fuse into runs as this.

use smallvec::SmallVec;

use super::{Candidate, Family, Op, Plan, Task, Tunable, WORKGROUPS};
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

pub(crate) const STRAIGHT: Family = Family {
    kernel: "map",
    source: include_str!("map.wgsl"),
    axes: &[("LANES", &[1, 2, 4, 8, 16]), ("UNROLL", &[1, 2, 4, 8]), WORKGROUPS],
};

const TURNED: Family = Family {
    kernel: "transpose",
    source: include_str!("transpose.wgsl"),
    axes: &[("TILE", &[16, 32, 64, 128]), ("LANES", &[1, 2, 4, 8]), WORKGROUPS],
};

static FAMILIES: [Family; 2] = [STRAIGHT, TURNED];

pub(crate) struct Map;

/// Whether a thread's packs fit in its registers.
pub(crate) fn fits_straight(task: &Task, candidate: &Candidate) -> bool {
    let [lanes, unroll] = candidate.sizes(["LANES", "UNROLL"]);
    lanes as u32 <= 2 * Port::best_lanes(task.programs()) && lanes * unroll <= 32
}

fn tile_bytes(load: &Program, tile: usize) -> usize {
    tile * (tile + 1) * load.steps.iter().map(|step| step.lane.size()).max().unwrap_or(8)
}

/// The collapsed operand and the two sides of its turn, if it has a leaf that is worth turning.
fn turn(task: &Task) -> Option<(Program, [usize; 2])> {
    task.operands[0].buffers().find(|leaf| leaf.step().abs() > 1)?;
    let (load, _) = collapsed(task);
    let sides = [crossing(&load)?.1, load.shape.len() - 1].map(|axis| load.shape[axis]);
    Some((load, sides))
}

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
    let alone = Program::loading(&load.shape, load.leaves.remove(leaf));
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
    /// The plan for a copy that is a part of another op's.
    pub(crate) fn copy(load: Program, store: Program, limits: &Limits) -> Plan {
        let (length, task) =
            (load.shape[load.shape.len() - 1], Task { operands: vec![load], store });
        let mut candidate = Self.candidates(&task, limits).swap_remove(0);
        // Lanes that span rows would each go their own way, and leave gaps between neighbouring threads.
        if candidate.kernel == STRAIGHT.kernel && !length.is_multiple_of(candidate.size("LANES")) {
            candidate = STRAIGHT.with([1, 8, 256]);
        }
        Self.plan(task, &candidate, limits)
    }

    fn straight(task: Task, candidate: &Candidate) -> Launch {
        let Task { mut operands, store } = task;
        let (load, lanes) = (operands.remove(0), candidate.get("LANES"));
        let (count, each) = (load.count(), candidate.sizes(["THREADS", "UNROLL", "LANES"]));
        let mut launch = Launch::new(
            "map",
            load.lane(),
            &candidate.parameters,
            count.div_ceil(each.iter().product()),
        );
        launch.body(STRAIGHT.source).index("count", count);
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
        launch.body(TURNED.source).index("rows", rows).index("columns", columns);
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
        if let Some((load, sides)) = turn(task) {
            let lanes = if sides.iter().all(|side| side % 4 == 0) { 4 } else { 1 };
            // A line of a tile is best 128 bytes long.
            let narrow = load.buffers().all(|leaf| leaf.dtype.size() < 4);
            let tiles = if narrow { [(64, 256), (32, 128)] } else { [(32, 128), (64, 256)] };
            let fitting = tiles
                .into_iter()
                .filter(|it| tile_bytes(&load, it.0 as usize) <= limits.shared_bytes);
            candidates.extend(fitting.map(|(tile, threads)| {
                Candidate::new(
                    "transpose",
                    &[("TILE", tile), ("LANES", lanes), ("THREADS", threads)],
                )
            }));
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

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        let count = task.store.count();
        Some(match turn(task) {
            Some((_, [a, b])) => Tunable::new(&FAMILIES, &[count / (a * b), a, b]),
            None => Tunable::new(&FAMILIES[..1], &[count]),
        })
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        if candidate.kernel == STRAIGHT.kernel {
            return fits_straight(task, candidate);
        }
        let [tile, lanes, threads] = candidate.sizes(["TILE", "LANES", "THREADS"]);
        turn(task).is_some_and(|(load, sides)| {
            sides.iter().all(|side| side % lanes == 0)
                && threads >= tile / lanes
                && (lanes..=32).contains(&(tile * tile / threads))
                && tile_bytes(&load, tile) <= limits.shared_bytes
        })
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
