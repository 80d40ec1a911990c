//! A node is one buffer's worth of values: computed already, or a recipe for them.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::backlog::Backlog;
use super::check::Checks;
use super::kept::Copies;
use super::sharing::Audience;
use super::tape::Tape;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::expr::Func;
use crate::layout::{Dims, Layout};
use crate::op::Op;
use crate::runtime::{Block, Site, Stream};
use crate::scalar::Scalar;

pub(crate) struct Node {
    /// Greater than the ids of the node's inputs.
    pub(super) id: u64,
    pub(crate) dtype: DType,
    /// The number of elements.
    pub(crate) extent: usize,
    /// Whether it has been computed inside another node's pass, without being stored.
    pub(super) was_fused: AtomicBool,
    /// The recording that it was made in, outside which it means nothing.
    pub(super) tape: Option<Arc<Tape>>,
    pub(super) copies: Copies,
    pub(super) audience: Mutex<Audience>,
    state: Mutex<State>,
}

#[derive(Clone)]
pub(super) enum State {
    Pending(Arc<Recipe>),
    /// The work that fills the block has been queued.
    Ready(Arc<Stored>),
    /// The work that fills this buffer of its tape has been recorded.
    Traced(usize),
    Failed(Error),
}

pub(super) struct Stored {
    pub(super) block: Block,
    pub(super) checks: Mutex<Checks>,
}

/// A node's values under a layout.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) node: Arc<Node>,
    pub(crate) layout: Layout,
}

/// How to compute a node, whose values are packed in row-major order.
pub(crate) struct Recipe {
    pub(super) name: &'static str,
    pub(super) caller: &'static Location<'static>,
    pub(super) shape: Dims,
    pub(super) work: Work,
    pub(super) inputs: SmallVec<[Input; 2]>,
    pub(super) backlog: Backlog,
    /// The stream that was current when it was made, if one was.
    pub(super) stream: Option<Arc<Stream>>,
}

pub(crate) enum Work {
    /// The one input, cast to the node's dtype.
    Convert,
    /// A function of inputs that have the recipe's shape, each cast to this dtype first.
    Call(Func, DType),
    Op(Box<dyn Op>),
}

pub(crate) enum Input {
    View(View),
    Scalar(Scalar),
    /// Each element's own row-major position.
    Position,
}

impl Recipe {
    #[track_caller]
    pub(crate) fn new(
        name: &'static str,
        shape: &[usize],
        work: Work,
        inputs: SmallVec<[Input; 2]>,
    ) -> Self {
        let (caller, shape) = (Location::caller(), Dims::from_slice(shape));
        Self { name, caller, shape, work, inputs, backlog: Backlog::default(), stream: None }
    }

    pub(super) fn views(&self) -> impl Iterator<Item = &View> + Clone {
        self.inputs.iter().filter_map(|input| match input {
            Input::View(view) => Some(view),
            _ => None,
        })
    }

    pub(super) fn site(&self) -> Site<'static> {
        Site { name: self.name, caller: self.caller }
    }

    /// `error`, as a failure of the call that made this recipe.
    pub(super) fn blame(&self, error: Error) -> Error {
        error.of(self.name).called_at(self.caller)
    }
}

impl Stored {
    pub(super) fn new(block: Block, checks: Checks) -> Arc<Self> {
        Arc::new(Self { block, checks: Mutex::new(checks) })
    }
}

impl Node {
    pub(super) fn new(
        dtype: DType,
        extent: usize,
        state: State,
        tape: Option<Arc<Tape>>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            id,
            dtype,
            extent,
            was_fused: AtomicBool::new(false),
            tape,
            copies: Copies::default(),
            audience: Mutex::default(),
            state: Mutex::new(state),
        })
    }

    pub(crate) fn failed(dtype: DType, extent: usize, error: Error) -> Arc<Self> {
        Self::new(dtype, extent, State::Failed(error), None)
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.tape.is_some()
    }

    pub(super) fn bytes(&self) -> usize {
        self.extent * self.dtype.size()
    }

    pub(super) fn state(&self) -> State {
        self.state.lock().clone()
    }

    /// What it keeps alive, if it is pending.
    pub(super) fn backlog(&self) -> Option<Backlog> {
        if let State::Pending(recipe) = &*self.state.lock() { Some(recipe.backlog) } else { None }
    }

    /// The recipe, unless the node is ready.
    pub(super) fn recipe(&self) -> Result<Option<Arc<Recipe>>> {
        match &*self.state.lock() {
            State::Pending(recipe) => Ok(Some(recipe.clone())),
            State::Ready(_) | State::Traced(_) => Ok(None),
            State::Failed(error) => Err(error.clone()),
        }
    }

    /// The values of a node that has been evaluated.
    pub(super) fn stored(&self) -> Result<Arc<Stored>> {
        match self.state() {
            State::Ready(stored) => Ok(stored),
            State::Failed(error) => Err(error),
            State::Traced(_) => Err(Tape::stray()),
            State::Pending(_) => unreachable!("passes run after those that they read"),
        }
    }

    pub(crate) fn with_block(&self, visit: impl FnOnce(&Block) -> Result<()>) -> Result<()> {
        visit(&self.stored()?.block)
    }

    /// What must pass before those values are given out.
    pub(super) fn checks(&self) -> Result<Checks> {
        if let State::Ready(stored) = &*self.state.lock() {
            return Ok(stored.checks.lock().clone());
        }
        self.stored().map(|stored| stored.checks.lock().clone())
    }

    /// Ends a pending state, which releases the node's inputs.
    pub(super) fn settle(&self, outcome: State) {
        let mut state = self.state.lock();
        if matches!(*state, State::Pending(_)) {
            let recipe = std::mem::replace(&mut *state, outcome);
            drop(state);
            drop(recipe);
        }
    }
}

/// A pending node that a walk reached.
pub(super) struct Pending {
    pub(super) node: Arc<Node>,
    pub(super) recipe: Arc<Recipe>,
    /// How many inputs of the walked recipes are this node.
    pub(super) edges: usize,
}

impl Pending {
    /// Whether anything outside the walk can still ask for the node.
    pub(super) fn is_held(&self) -> bool {
        Arc::strong_count(&self.node) > self.edges + 1
    }
}

/// The pending nodes among `roots` and behind them, each after all that read it.
pub(super) fn walk<'a>(roots: impl Iterator<Item = &'a Arc<Node>>) -> Result<Vec<Pending>> {
    // In order of id, so that all of a node's edges are counted when it comes off the end.
    let mut queue: Vec<Pending> = Vec::new();
    let reach = |queue: &mut Vec<Pending>, node: &Arc<Node>| -> Result<()> {
        match queue.binary_search_by_key(&node.id, |pending| pending.node.id) {
            Ok(known) => queue[known].edges += 1,
            Err(place) => {
                if let Some(recipe) = node.recipe()? {
                    queue.insert(place, Pending { node: node.clone(), recipe, edges: 1 });
                }
            }
        }
        Ok(())
    };
    for root in roots {
        reach(&mut queue, root)?;
    }
    let mut walked = Vec::new();
    while let Some(pending) = queue.pop() {
        pending.recipe.views().try_for_each(|view| reach(&mut queue, &view.node))?;
        walked.push(pending);
    }
    Ok(walked)
}
