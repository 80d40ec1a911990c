//! How the workgroups that a user asks for map to those that run.

use naga::proc::any_statement;
use naga::{AddressSpace, Statement};

use crate::interface::Interface;
use crate::passes::can_defer;
use crate::shader::{Feature, Shader};

/// The bytes of each buffer that a thread must have in flight to keep a large GPU's memory busy.
const BYTES_IN_FLIGHT: usize = 16;

/// A kernel with more expressions than this does not wait for memory, or for its own start.
const SHORT: usize = 200;

/// How a launch's grid differs from the one that the user's code sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Each workgroup does the work of this many along `x`, one after the other, and stores
    /// the results of all at the end.
    pub share: u32,
    /// The workgroups that remain are launched as the rows of a two-dimensional grid.
    pub folded: bool,
}

impl Mapping {
    /// The grid as it was asked for.
    pub const DIRECT: Self = Self { share: 1, folded: false };
}

/// The share that suits a shader on a grid that is large. One that moves a few bytes a thread is
/// otherwise bound by the latency of memory. It must have no state that a second turn would find.
pub(crate) fn best_share(shader: &Shader, interface: &Interface) -> u32 {
    let is_stateless = [AddressSpace::WorkGroup, AddressSpace::Private]
        .iter()
        .all(|&space| shader.bytes_in(space, 1) == 0);
    let waits =
        |it: &Statement| matches!(it, Statement::Loop { .. } | Statement::ControlBarrier(_));
    let is_straight =
        shader.functions().all(|(function, _)| !any_statement(&function.body, &mut |it| waits(it)));
    let is_short =
        shader.functions().map(|(function, _)| function.expressions.len()).sum::<usize>() <= SHORT;
    let can_share = is_stateless
        && is_straight
        && is_short
        && !shader.needs(Feature::Subgroups)
        && can_defer(shader);
    let item = interface.bound().filter_map(|buffer| buffer.stride).max().filter(|_| can_share);
    item.map_or(1, |bytes| (BYTES_IN_FLIGHT / bytes).max(1) as u32)
}
