//! Turns fused groups into programs, and so into the passes that an executor runs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::fusion::{Fusion, Member, Seen, Unit};
use super::node::{Input, Node, Pending, Recipe, View, Work, walk};
use super::settings::Settings;
use crate::dtype::DType;
use crate::error::Result;
use crate::expr::{Action, Leaf, Program, Register};
use crate::layout::Layout;
use crate::op::{Map, Op, Task};
use crate::runtime::Site;

/// One op, with all that fused into it.
pub(super) struct Pass {
    /// The op's recipe, or else the root's.
    pub(super) recipe: Arc<Recipe>,
    /// The task's buffers: first those that it writes, then those that it reads.
    pub(super) buffers: Vec<Arc<Node>>,
    pub(super) outputs: usize,
    /// The nodes that it computes, in order, with the calls that made them.
    pub(super) computes: SmallVec<[(Arc<Node>, Site<'static>); 2]>,
}

impl Pass {
    pub(super) fn op(&self) -> &dyn Op {
        match &self.recipe.work {
            Work::Op(op) => op.as_ref(),
            _ => &Map,
        }
    }
}

/// The passes that compute `node`, last first. With a `destination` of the node's shape, the last
/// pass writes there instead.
pub(super) fn schedule(
    node: &Arc<Node>,
    destination: Option<&View>,
    settings: &Settings,
) -> Result<Vec<(Pass, Task)>> {
    // Most small work is one function of ready operands, and deciding its fusion would be a tenth of its time.
    let is_ready = |view: &View| matches!(view.node.recipe(), Ok(None));
    if let Some(recipe) = node.recipe()?
        && !matches!(recipe.work, Work::Op(_))
        && recipe.views().all(is_ready)
    {
        let (member, unit) = (Member::heading(0, &recipe), Unit::headed(0, 0));
        let pending = [Pending { node: node.clone(), recipe, edges: 1 }];
        return Ok(vec![lower(&pending, &|_| std::slice::from_ref(&member), &unit, destination)]);
    }
    let pending = walk([node].into_iter())?;
    let fusion = Fusion::new(&pending, &settings.limits, settings.config.ops_per_kernel());
    let members = |group: usize| &fusion.groups[group].members[..];
    let lower =
        |unit: &Unit| lower(&pending, &members, unit, destination.filter(|_| unit.root == 0));
    Ok(fusion.units.iter().map(lower).collect())
}

fn lower<'a>(
    pending: &[Pending],
    members: &dyn Fn(usize) -> &'a [Member],
    unit: &Unit,
    destination: Option<&View>,
) -> (Pass, Task) {
    let (root, op) = (&pending[unit.root], unit.op.map(|op| &pending[op]));
    let packed = Layout::packed(&root.recipe.shape);
    let mut buffers = vec![destination.map_or(&root.node, |view| &view.node).clone()];
    buffers.extend(op.filter(|_| unit.keeps_result).map(|op| op.node.clone()));
    let recipe = op.unwrap_or(root).recipe.clone();
    let mut pass = Pass { recipe, outputs: buffers.len(), buffers, computes: SmallVec::new() };

    let mut operands = Vec::with_capacity(unit.operands.len().max(1));
    let mut operand = |pass: &mut Pass, group: usize, node: &Arc<Node>, layout: &Layout| {
        let mut builder = Builder::new(pending, pass, &layout.shape);
        builder.group(members(group));
        builder.value(node, layout);
        operands.push(builder.program);
    };
    match (op, unit.head) {
        (Some(op), _) => {
            for (group, view) in unit.operands.clone().zip(op.recipe.views()) {
                operand(&mut pass, group, &view.node, &view.layout);
            }
            pass.computes.push((op.node.clone(), op.recipe.site()));
        }
        (None, head) => {
            operand(&mut pass, head.expect("a unit has an op or a head"), &root.node, &packed)
        }
    }

    let mut store = Builder::new(pending, &mut pass, &root.recipe.shape);
    let mut value = store.program.push(Action::Result, op.unwrap_or(root).node.dtype.lane());
    if let (Some(op), Some(head)) = (op, unit.head) {
        value = store.settle(value, op.node.dtype);
        if unit.keeps_result {
            store.store(1, &packed, value);
        }
        store.result = Some((op.node.id, value));
        store.group(members(head));
        value = store.value(&root.node, &packed);
    }
    store.store(0, destination.map_or(&packed, |view| &view.layout), value);
    let store = store.program;
    (pass, Task { operands, store })
}

struct Builder<'a> {
    pending: &'a [Pending],
    pass: &'a mut Pass,
    program: Program,
    known: SmallVec<[(Seen, Register); 3]>,
    /// The op's node, which a store sees under just one layout.
    result: Option<(u64, Register)>,
}

impl<'a> Builder<'a> {
    fn new(pending: &'a [Pending], pass: &'a mut Pass, shape: &[usize]) -> Self {
        Self { pending, pass, program: Program::new(shape), known: SmallVec::new(), result: None }
    }

    fn group(&mut self, members: &[Member]) {
        for member in members.iter().rev() {
            let Pending { node, recipe, .. } = &self.pending[member.pending];
            let register = self.member(member, node, recipe);
            self.known.push(((node.id, member.layout.clone()), register));
            self.pass.computes.push((node.clone(), recipe.site()));
        }
    }

    fn member(&mut self, member: &Member, node: &Node, recipe: &Recipe) -> Register {
        let dtype = if let Work::Call(_, dtype) = recipe.work { dtype } else { node.dtype };
        let (mut layouts, mut registers) = (member.inputs.iter(), SmallVec::<[Register; 3]>::new());
        for input in &recipe.inputs {
            let (register, from) = match input {
                Input::View(view) => {
                    let layout = layouts.next().expect("a member has a layout for each view");
                    let (value, from) = (self.value(&view.node, layout), view.node.dtype);
                    let exacting = match recipe.work {
                        Work::Call(func, _) => func.has_steps(),
                        _ => from != dtype,
                    };
                    (if exacting { self.rounded(value, from) } else { value }, from)
                }
                Input::Scalar(scalar) => {
                    let slot = self.program.scalars.len() as u16;
                    self.program.scalars.push(scalar.bits(dtype.lane()));
                    (self.program.push(Action::Scalar(slot), dtype.lane()), dtype)
                }
                Input::Position => {
                    let from =
                        if u32::try_from(node.extent).is_ok() { DType::U32 } else { DType::I64 };
                    let leaf = Leaf::new(None, from, node.extent, &member.layout);
                    (self.program.push_leaf(leaf, Action::Position), from)
                }
            };
            let widens = from.lane() == dtype.lane() && from.promote(dtype) == dtype;
            registers.push(if widens { register } else { self.cast(register, dtype) });
        }
        let Work::Call(func, _) = recipe.work else { return registers[0] };
        registers.resize(3, registers[0]);
        let value = self
            .program
            .push(Action::Call(func, [registers[0], registers[1], registers[2]]), dtype.lane());
        self.settle(value, node.dtype)
    }

    fn cast(&mut self, value: Register, dtype: DType) -> Register {
        self.program.push(Action::Cast(value, dtype), dtype.lane())
    }

    /// What storing `value` as `dtype` would keep. Fusion must not change what a cast or a
    /// comparison says of a half.
    fn rounded(&mut self, value: Register, dtype: DType) -> Register {
        let exact = match self.program.steps[value as usize].action {
            Action::Call(..) | Action::Result => !dtype.is_narrow_float(),
            _ => true,
        };
        if exact { value } else { self.cast(value, dtype) }
    }

    /// A computed value as one of `dtype`. Narrow integers wrap at once; halves stay unrounded.
    fn settle(&mut self, value: Register, dtype: DType) -> Register {
        let same_lane = self.program.steps[value as usize].lane == dtype.lane();
        if same_lane && (dtype.is_float() || dtype.size() >= 4) {
            value
        } else {
            self.cast(value, dtype)
        }
    }

    /// The register that holds `node` under `layout`, loading it unless a member computed it.
    fn value(&mut self, node: &Arc<Node>, layout: &Layout) -> Register {
        let known = self.known.iter().find(|((id, known), _)| *id == node.id && known == layout);
        let result = self.result.filter(|(id, _)| *id == node.id);
        if let Some(register) = known.map(|known| known.1).or(result.map(|result| result.1)) {
            return register;
        }
        let buffers = &mut self.pass.buffers;
        let buffer = buffers.iter().position(|known| known.id == node.id).unwrap_or_else(|| {
            buffers.push(node.clone());
            buffers.len() - 1
        });
        let register = self
            .program
            .push_leaf(Leaf::new(Some(buffer), node.dtype, node.extent, layout), Action::Load);
        self.known.push(((node.id, layout.clone()), register));
        register
    }

    fn store(&mut self, buffer: usize, layout: &Layout, value: Register) {
        let node = &self.pass.buffers[buffer];
        let leaf = Leaf::new(Some(buffer), node.dtype, node.extent, layout);
        self.program.push_leaf(leaf, |leaf| Action::Store(leaf, value));
    }
}
