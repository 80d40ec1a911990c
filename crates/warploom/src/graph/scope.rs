//! Where a thread's work on a device goes, for the length of a closure.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use super::engine::Engine;
use super::node::Node;
use super::sharing::Postponed;
use super::tape::Tape;
use super::tune::Session;
use crate::error::{Result, ensure};
use crate::runtime::{Stream, depth};

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) stream: Option<Arc<Stream>>,
    /// While a step is being recorded.
    pub(super) tape: Option<Arc<Tape>>,
    /// While kernels are being tuned.
    pub(super) session: Option<Arc<Session>>,
    /// While work is rehearsed: the nodes that only stand for images.
    pub(super) stand_ins: Option<Arc<[u64]>>,
    /// While work on shared memory may stay pending.
    pub(super) postponed: Option<Postponed>,
}

/// Each with its engine and the [`depth`] at which it holds, the innermost last.
type Scopes = RefCell<Vec<((*const Engine, usize), Scope)>>;

thread_local! {
    static SCOPES: Scopes = const { RefCell::new(Vec::new()) };
}

/// Ends its scope when dropped, even in a panic. Scopes end in the reverse order of their starts.
pub(crate) struct Entered<'a>(PhantomData<(&'a Engine, *const ())>);

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        drop(SCOPES.try_with(|scopes| scopes.borrow_mut().pop()));
    }
}

impl Engine {
    pub(super) fn scope(&self) -> Scope {
        let innermost = |scopes: &Scopes| {
            scopes.borrow().iter().rfind(|it| it.0 == (self, depth())).map(|it| it.1.clone())
        };
        SCOPES.try_with(innermost).ok().flatten().unwrap_or_default()
    }

    pub(super) fn begin(&self, scope: Scope) -> Entered<'_> {
        // It fails only while the thread is ending, and then so does the drop.
        let _ = SCOPES.try_with(|scopes| scopes.borrow_mut().push(((self, depth()), scope)));
        Entered(PhantomData)
    }

    /// Makes `stream` this thread's.
    pub(crate) fn enter(&self, stream: &Arc<Stream>) -> Entered<'_> {
        self.begin(Scope { stream: Some(stream.clone()), ..self.scope() })
    }

    /// This thread's stream, or else the default.
    pub(crate) fn stream(&self) -> Arc<Stream> {
        self.scope().stream.unwrap_or_else(|| self.default_stream.clone())
    }

    /// This thread's stream, or else the one that a pending node was made on, or else the default.
    pub(crate) fn stream_of(&self, node: &Node) -> Arc<Stream> {
        let own = || node.recipe().ok()??.stream.clone();
        self.scope().stream.or_else(own).unwrap_or_else(|| self.default_stream.clone())
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.scope().tape.is_some()
    }

    /// Whether `node` has to be copied before this thread can write to it: a recording writes only
    /// to its own tensors.
    pub(crate) fn is_outside_recording(&self, node: &Node) -> bool {
        node.tape.is_none() && self.is_recording()
    }

    pub(crate) fn check_can_wait(&self) -> Result<()> {
        ensure!(
            !self.is_recording(),
            Argument,
            "nothing can be read or waited for while a step is recorded, since it does not run yet; return the tensor from the step"
        );
        Ok(())
    }

    pub(crate) fn check_can_read(&self, node: &Node) -> Result<()> {
        self.check_can_wait()?;
        if node.tape.is_some() { Err(Tape::stray()) } else { Ok(()) }
    }
}
