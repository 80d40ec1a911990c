//! Decides which pending nodes share a pass.
//!
//! Nodes are visited after all that read them. An elementwise node joins the group that reads it,
//! if only one does and under only one view; otherwise it is stored, and heads a group of its own.
//! An op whose result only such a head group reads, element for element, takes that group as its
//! store. Each operand of an op is a group too.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::node::{Input, Node, Pending, Recipe, View, Work};
use crate::backend::Limits;
use crate::layout::Layout;
use crate::op::{Loads, Op};

/// The most nodes in a group, which bounds compile time and the size of the arguments.
const MOST_MEMBERS: usize = 64;

/// The most buffers that a group reads.
const MOST_BINDINGS: usize = 16;

/// Up to this many elements, repeating work for a broadcast costs less than another launch.
const SMALL: usize = 1 << 16;

/// How far behind a node an op is sought that could store it.
const SHORT_CHAIN: usize = 8;

/// A node as a group sees it: its id, and a layout over the group's shape.
pub(super) type Seen = (u64, Layout);

/// Elementwise nodes that become one program.
pub(super) struct Group {
    /// Each after all that read it.
    pub(super) members: Vec<Member>,
    /// What it reads and does not compute, each with the bindings that it takes.
    frontier: SmallVec<[(Seen, usize); 2]>,
    budget: usize,
    /// What may join.
    takes: Loads,
    /// The unit that it is a part of.
    unit: usize,
}

pub(super) struct Member {
    /// The index among the pending nodes.
    pub(super) pending: usize,
    pub(super) layout: Layout,
    /// The layouts of its views, over the group's shape.
    pub(super) inputs: SmallVec<[Layout; 2]>,
}

/// The nodes of one pass. Indices are of pending nodes and of groups.
pub(super) struct Unit {
    /// The node that is stored.
    pub(super) root: usize,
    /// The group that computes the root, unless the root is the op.
    pub(super) head: Option<usize>,
    pub(super) op: Option<usize>,
    pub(super) operands: std::ops::Range<usize>,
    /// Whether the op's own result is stored as well as the root.
    pub(super) keeps_result: bool,
    /// How many nodes it computes.
    size: usize,
}

impl Member {
    /// The node that its group stores.
    pub(super) fn heading(pending: usize, recipe: &Recipe) -> Self {
        let inputs = recipe.views().map(|view| view.layout.clone()).collect();
        Self { pending, layout: Layout::packed(&recipe.shape), inputs }
    }
}

impl Unit {
    /// One that has no op yet.
    pub(super) fn headed(root: usize, group: usize) -> Self {
        Self { root, head: Some(group), op: None, operands: 0..0, keeps_result: false, size: 0 }
    }
}

/// A group's reading of a node.
#[derive(Clone)]
struct Use {
    group: usize,
    layout: Layout,
    /// Whether a reader that is not stored could be asked for later.
    held: bool,
    /// Whether a reader is being computed for the first time.
    fresh: bool,
}

pub(super) struct Fusion<'a> {
    pub(super) pending: &'a [Pending],
    pub(super) groups: Vec<Group>,
    /// Each after all that read it.
    pub(super) units: Vec<Unit>,
    uses: Vec<SmallVec<[Use; 1]>>,
    limits: &'a Limits,
    /// The most nodes in a unit.
    most: usize,
}

impl<'a> Fusion<'a> {
    /// `pending` is a walk from one node, which is stored.
    pub(super) fn new(pending: &'a [Pending], limits: &'a Limits, most: usize) -> Self {
        let uses = vec![SmallVec::new(); pending.len()];
        let (groups, units) = (Vec::with_capacity(1), Vec::with_capacity(1));
        let mut fusion = Self { pending, groups, units, uses, limits, most };
        for (index, Pending { recipe, .. }) in pending.iter().enumerate() {
            let uses = std::mem::take(&mut fusion.uses[index]);
            match recipe.work {
                Work::Op(_) => fusion.place_op(index, &uses),
                _ => fusion.place_elementwise(index, &uses),
            }
        }
        fusion
    }

    /// The buffers that each of a pass's groups may read, leaving room for outputs and scratch.
    fn budget(&self, groups: usize) -> usize {
        (self.limits.bindings.saturating_sub(3) / groups).min(MOST_BINDINGS)
    }

    fn add_group(&mut self, budget: usize, takes: Loads, unit: usize) -> usize {
        self.groups.push(Group {
            members: Vec::with_capacity(2),
            frontier: SmallVec::new(),
            budget,
            takes,
            unit,
        });
        self.groups.len() - 1
    }

    fn place_elementwise(&mut self, index: usize, uses: &[Use]) {
        let Pending { node, recipe, .. } = &self.pending[index];
        let repeatable = matches!(recipe.work, Work::Convert);
        // New work that needs a fused node again suggests more to come, so this time it is stored.
        let wanted_again = node.was_fused.load(Ordering::Relaxed)
            && uses.iter().any(|used| used.fresh)
            && recipe.views().next().is_some();
        // `admit` weighs one use against a group's budget, so each must be in another group.
        let apart =
            || uses.iter().enumerate().all(|(i, a)| uses[..i].iter().all(|b| a.group != b.group));
        let has_room = |used: &Use| {
            let unit = self.groups[used.group].unit;
            let joining = uses.iter().filter(|other| self.groups[other.group].unit == unit).count();
            self.units[unit].size + joining <= self.most
        };
        if !wanted_again
            && !self.ends_a_store(index, uses)
            && uses.iter().all(has_room)
            && (uses.len() == 1 || (repeatable && !uses.is_empty() && apart()))
        {
            let joined: Option<SmallVec<[_; 1]>> =
                uses.iter().map(|used| self.admit(index, used)).collect();
            if let Some(members) = joined {
                let held = self.pending[index].is_held();
                for (member, used) in members.into_iter().zip(uses) {
                    self.join(used.group, member, held || used.held);
                }
                return;
            }
        }
        let group = self.add_group(self.budget(1), Loads::Anything, self.units.len());
        self.units.push(Unit::headed(index, group));
        self.join(group, Member::heading(index, recipe), false);
    }

    /// Whether the node is better stored by an op before it than computed by what reads it.
    fn ends_a_store(&self, index: usize, uses: &[Use]) -> bool {
        let (pending, unit) =
            (&self.pending[index], |used: &Use| &self.units[self.groups[used.group].unit]);
        let is_operand = |used: &Use| unit(used).head != Some(used.group);
        // An op must store something. If that can be what a handle keeps, as of a residual, nothing need repeat it.
        let is_residual = uses.iter().any(is_operand) && pending.is_held();
        // Where the results of two ops meet, each finishes its own, so that neither store is crowded.
        let meets_another = |used: &Use| !is_operand(used) && unit(used).op.is_some();
        if is_residual || uses.iter().any(meets_another) {
            return self.follows(|op| op.fuses_store(), index, SHORT_CHAIN);
        }
        uses.iter().any(|used| is_operand(used) || !used.layout.covers(pending.node.extent))
            && self.follows(|op| op.claims_store(), index, SHORT_CHAIN)
    }

    /// Whether, within so many steps, the node comes of such an op's result, which nothing else can want.
    fn follows(&self, is_such: fn(&dyn Op) -> bool, index: usize, steps: usize) -> bool {
        let leads = |view: &View| {
            let Some(input) = self.index_of(&view.node) else { return false };
            let pending = &self.pending[input];
            let is_private = pending.edges == 1 && !pending.is_held();
            (is_private && view.layout.covers(view.node.extent))
                && match &pending.recipe.work {
                    Work::Op(op) => is_such(&**op),
                    _ => steps > 1 && self.follows(is_such, input, steps - 1),
                }
        };
        self.pending[index].recipe.views().any(leads)
    }

    fn index_of(&self, node: &Node) -> Option<usize> {
        self.pending.binary_search_by(|pending| node.id.cmp(&pending.node.id)).ok()
    }

    /// The node as a member of the group that uses it, if it can be one.
    fn admit(&self, index: usize, used: &Use) -> Option<Member> {
        let (Pending { node, recipe, .. }, group) =
            (&self.pending[index], &self.groups[used.group]);
        let repeats_much = used.layout.repeats() && used.layout.count() > SMALL;
        let suits = match recipe.work {
            Work::Convert => group.takes != Loads::Nothing,
            _ => group.takes == Loads::Anything && !repeats_much,
        };
        if group.members.len() >= MOST_MEMBERS || !suits {
            return None;
        }
        let inputs: SmallVec<[_; 2]> =
            recipe.views().map(|view| view.layout.through(&used.layout)).collect::<Option<_>>()?;
        let added =
            recipe.views().zip(&inputs).filter(|(view, layout)| !group.reads(&view.node, layout));
        let added: usize = added.map(|(view, _)| self.limits.pages(view.node.bytes())).sum();
        let removed = self.limits.pages(node.bytes());
        (added <= removed || group.bindings() + added - removed <= group.budget).then(|| Member {
            pending: index,
            layout: used.layout.clone(),
            inputs,
        })
    }

    fn join(&mut self, group: usize, member: Member, held: bool) {
        let Pending { node, recipe, .. } = &self.pending[member.pending];
        self.groups[group]
            .frontier
            .retain(|((id, layout), _)| (*id, &*layout) != (node.id, &member.layout));
        let fresh = !node.was_fused.load(Ordering::Relaxed);
        for (view, layout) in recipe.views().zip(&member.inputs) {
            self.read(&view.node, Use { group, layout: layout.clone(), held, fresh });
        }
        self.groups[group].members.push(member);
        self.units[self.groups[group].unit].size += 1;
    }

    fn read(&mut self, node: &Arc<Node>, used: Use) {
        let group = &mut self.groups[used.group];
        if !group.reads(node, &used.layout) {
            group.frontier.push(((node.id, used.layout.clone()), self.limits.pages(node.bytes())));
        }
        if let Some(index) = self.index_of(node) {
            let uses = &mut self.uses[index];
            match uses
                .iter_mut()
                .find(|known| known.group == used.group && known.layout == used.layout)
            {
                Some(known) => {
                    (known.held, known.fresh) = (known.held || used.held, known.fresh || used.fresh)
                }
                None => uses.push(used),
            }
        }
    }

    fn place_op(&mut self, index: usize, uses: &[Use]) {
        let pending = &self.pending[index];
        let Recipe { work: Work::Op(op), inputs, .. } = &*pending.recipe else { return };
        let budget = self.budget(op.operands_per_launch(inputs.len()) + 1);
        let reader = match uses {
            [used] if op.fuses_store() && used.layout.covers(pending.node.extent) => {
                let group = &self.groups[used.group];
                let fits = group.bindings() - self.limits.pages(pending.node.bytes()) <= budget;
                let Unit { op: other, size, .. } = self.units[group.unit];
                (fits && other.is_none() && size < self.most).then_some(group.unit)
            }
            _ => None,
        };
        let first = self.groups.len();
        for (operand, input) in inputs.iter().enumerate() {
            let Input::View(view) = input else { unreachable!("an op's operands are tensors") };
            let group =
                self.add_group(budget, op.loads(operand), reader.unwrap_or(self.units.len()));
            self.read(
                &view.node,
                Use { group, layout: view.layout.clone(), held: false, fresh: true },
            );
        }
        let (op, operands) = (Some(index), first..self.groups.len());
        match reader {
            Some(unit) => {
                let keeps_result = uses[0].held || pending.is_held();
                let size = self.units[unit].size + 1;
                // Older work may yet join the store, which now shares the bindings.
                self.groups[uses[0].group].budget = budget;
                self.units[unit] = Unit { op, operands, keeps_result, size, ..self.units[unit] };
            }
            None => self.units.push(Unit {
                root: index,
                head: None,
                op,
                operands,
                keeps_result: false,
                size: 1,
            }),
        }
    }
}

impl Group {
    fn reads(&self, node: &Node, layout: &Layout) -> bool {
        self.frontier.iter().any(|((id, known), _)| *id == node.id && known == layout)
    }

    fn bindings(&self) -> usize {
        self.frontier.iter().map(|(_, bindings)| bindings).sum()
    }
}
