//! What the launches of all families have in common.

use super::attend::Mask;
use super::strategy::{Problem, SPLITS};
use crate::codegen::{Launch, Port};
use crate::expr::Program;
use crate::op::{Candidate, Plan};
use crate::ops::pipeline::{Element, LINE_BYTES, Matrices, PANEL};

/// The columns that one instruction of tensor cores takes.
const SLICE: usize = 16;

/// A candidate on its way to a launch.
pub(super) struct Job<'a> {
    pub(super) problem: Problem<'a>,
    pub(super) candidate: &'a Candidate,
    /// What must run before it, and after it.
    plan: Plan,
    merge: Option<Launch>,
}

impl<'a> Job<'a> {
    pub(super) fn new(problem: Problem<'a>, candidate: &'a Candidate) -> Self {
        Self { problem, candidate, plan: Plan::default(), merge: None }
    }

    pub(super) fn finish(mut self, launch: Launch) -> Plan {
        [launch].into_iter().chain(self.merge).for_each(|launch| self.plan.push(launch));
        self.plan
    }

    /// With the candidate's constants, the sizes and sight.wgsl.
    pub(super) fn launch(&self, name: &'static str, groups: usize) -> Launch {
        let (op, operands) = (&*self.problem, &self.problem.task.operands);
        let mut launch = Launch::new(name, op.lane, &self.candidate.parameters[1..], groups);
        launch.word("batches", op.batches).word("key_heads", op.key_heads).word("group", op.group);
        launch.word("queries", op.queries).word("keys", op.keys);
        launch.word("depth", op.depth).word("value_depth", op.value_depth);
        launch.word("behind", op.behind).word("ahead", op.ahead).real("scale", op.scale);

        let mask = match op.mask {
            Mask::None => Program::constant(&[1; 4], 0),
            _ => operands[3].clone(),
        };
        let lengths = match op.has_lengths {
            true => operands[operands.len() - 1].clone(),
            false => Program::constant(&[1], op.keys as u32),
        };
        // Tensor cores leave a lane pairs of scores. Steps must then start at multiples of four, wherever a batch ends.
        let wide = Port::at("load_mask", mask.clone(), 4);
        let has_pairs = ["wgmma", "mma"].contains(&self.candidate.kernel);
        let is_wide =
            has_pairs && !op.has_lengths && op.keys.is_multiple_of(4) && wide.moves_vectors();
        launch.with(if is_wide { wide } else { Port::at("load_mask", mask, 1) });
        launch.constant("MASK", op.mask as u32).constant("MASK_LANES", if is_wide { 4 } else { 1 });
        launch.with(Port::at("load_length", lengths, 1)).body(include_str!("sight.wgsl"));
        launch
    }

    /// [`Self::launch`] with tile.wgsl, for tiles of so many columns and ports of at most so many lanes.
    pub(super) fn tiled(&mut self, name: &'static str, values: usize, most_lanes: usize) -> Launch {
        let (problem, [splits, height]) =
            (self.problem, self.candidate.sizes([SPLITS.0, "HEIGHT"]));
        let mut launch = self.launch(name, splits * problem.tiles(height, values));
        let (lanes, mut pitch) = (problem.lanes(most_lanes), problem.value_depth);
        let mut store = problem.task.store.clone();
        if splits > 1 {
            pitch += 2 * lanes;
            let shape = [splits, store.count() / problem.value_depth, pitch];
            let parts = self.plan.reserve(problem.lane.dtype(), &shape);
            self.merge = Some(merge(Program::loading(&shape, parts.clone()), store, lanes));
            store = Program::storing(&shape, parts);
        }
        let steps = ["layer_step", "head_step", "query_step"].into_iter();
        for (name, step) in steps.zip(problem.positions(pitch).strides) {
            launch.index(name, step as usize);
        }
        launch.word("splits", splits).constant("SPLIT", (splits > 1).into());
        launch.constant("VALUES", values as u32).constant("LANES", lanes as u32);
        launch.with(Port::at("load_q", problem.task.operands[0].clone(), lanes));
        launch.port("store", store, lanes as u32).body(include_str!("tile.wgsl"));
        launch
    }

    /// [`Self::tiled`] with softmax.wgsl.
    pub(super) fn portable(&mut self, name: &'static str, values: usize) -> Launch {
        let (mut launch, lanes) = (self.tiled(name, values, 4), self.problem.lanes(4));
        for (name, operand) in
            ["load_k", "load_v"].into_iter().zip(&self.problem.task.operands[1..])
        {
            launch.with(Port::at(name, operand.clone(), lanes));
        }
        launch.body(include_str!("softmax.wgsl")).unrolled();
        launch
    }

    /// Defines what both kernels for tensor cores need.
    pub(super) fn for_tensor_cores(&self, launch: &mut Launch, element: Element) {
        launch.constant("A_ELEMENT", element as u32).constant("B_ELEMENT", element as u32);
        launch.constant("KEY_SLICES", self.problem.depth.div_ceil(SLICE) as u32);
        launch.constant("BIASED", self.problem.is_biased().into());
    }

    /// An operand for tensor cores.
    pub(super) fn matrices(&mut self, operand: usize, element: Element) -> Matrices {
        let Problem { task, limits, .. } = self.problem;
        Matrices::lined(&task.operands[operand], element, &mut self.plan, limits)
    }
}

/// What so many rows of halves take of shared memory, as tensor cores read them.
pub(super) fn panel_bytes(rows: usize, depth: usize) -> usize {
    rows * depth.div_ceil(PANEL) * LINE_BYTES
}

fn merge(parts: Program, store: Program, lanes: usize) -> Launch {
    const THREADS: usize = 64;
    let (splits, rows, count) = (parts.shape[0], parts.shape[1], store.count());
    let constants = [("LANES", lanes as u32), ("THREADS", THREADS as u32)];
    let mut launch =
        Launch::new("attention_merge", parts.lane(), &constants, count.div_ceil(lanes * THREADS));
    launch.index("splits", splits).index("rows", rows).index("depth", count / rows);
    launch.port("load", parts, lanes as u32).port("store", store, lanes as u32);
    launch.body(include_str!("merge.wgsl")).unrolled();
    launch
}
