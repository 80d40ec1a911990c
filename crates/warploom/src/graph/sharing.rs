//! Nodes whose values another library can change. Work that reads one cannot wait until it is needed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::engine::Engine;
use super::node::{Node, State};
use super::scope::Scope;
use crate::dtype::DType;
use crate::error::Result;
use crate::runtime::{Block, Stream};

/// Who else sees a node.
#[derive(Default)]
pub(super) struct Audience {
    /// How many other libraries can reach its memory.
    outsiders: usize,
    /// Whether that memory is borrowed, and may not be written to.
    is_read_only: bool,
    /// The nodes that were made of it, and may still be pending.
    readers: SmallVec<[Weak<Node>; 2]>,
}

/// Readers of shared nodes, which must run before their scope ends.
pub(super) type Postponed = Arc<Mutex<Vec<Weak<Node>>>>;

impl Node {
    pub(crate) fn is_shared(&self) -> bool {
        self.audience.lock().outsiders > 0
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.audience.lock().is_read_only
    }

    /// Notes a new reader, and tells whether the node is shared.
    pub(super) fn is_shared_with(&self, reader: &Arc<Self>) -> bool {
        let Audience { outsiders, readers, .. } = &mut *self.audience.lock();
        if readers.len() == readers.capacity() {
            readers.retain(|reader| reader.strong_count() > 0);
            readers.reserve(readers.len());
        }
        readers.push(Arc::downgrade(reader));
        *outsiders > 0
    }
}

/// Keeps a node's memory where it is, and open to another library.
pub(crate) struct Loan {
    pub(crate) address: usize,
    node: Arc<Node>,
    stream: Arc<Stream>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A failure is final for the device, whose next read reports it.
        let _ = self.node.with_block(|block| self.stream.reclaim(block));
        self.node.audience.lock().outsiders -= 1;
    }
}

impl Engine {
    /// A node of `count` elements over another library's memory.
    pub(crate) fn adopt_borrowed(
        &self,
        dtype: DType,
        count: usize,
        block: Block,
        is_read_only: bool,
    ) -> Result<Arc<Node>> {
        let node = self.adopt(dtype, count, |_| Ok(block))?;
        *node.audience.lock() = Audience { outsiders: 1, is_read_only, readers: SmallVec::new() };
        Ok(node)
    }

    /// Runs a new node that reads a shared one. A recording and a rehearsal read nothing yet.
    pub(super) fn hasten(&self, node: &Arc<Node>) -> Result<()> {
        match self.scope() {
            scope if node.is_recorded() || scope.stand_ins.is_some() => Ok(()),
            Scope { postponed: Some(postponed), .. } => {
                postponed.lock().push(Arc::downgrade(node));
                Ok(())
            }
            _ => self.launch(node),
        }
    }

    /// Lets what `work` makes of shared nodes stay pending until it returns.
    pub(crate) fn postponing<T>(&self, work: impl FnOnce() -> T) -> T {
        let scope = self.scope();
        if scope.postponed.is_some() {
            return work();
        }
        let postponed = Postponed::default();
        let entered = self.begin(Scope { postponed: Some(postponed.clone()), ..scope });
        let result = work();
        drop(entered);
        self.flush(std::mem::take(&mut postponed.lock()));
        result
    }

    /// Evaluates a node, and all that would otherwise read it after its borrower has changed it.
    pub(crate) fn lend(&self, node: &Arc<Node>) -> Result<Loan> {
        let stream = self.stream_of(node);
        stream.sharing()?;
        self.check_can_read(node).and_then(|()| self.evaluate(node))?;
        // Under one lock, so that another thread's new reader is either among these or is launched at its call.
        let mut audience = node.audience.lock();
        audience.outsiders += 1;
        let readers = std::mem::take(&mut audience.readers);
        drop(audience);
        self.flush(readers.into_vec());
        node.forget_copies();
        let lent = node.stored().and_then(|stored| stream.lend(&stored.block));
        let address = lent.inspect_err(|_| node.audience.lock().outsiders -= 1)?;
        Ok(Loan { address, node: node.clone(), stream })
    }

    /// Runs these nodes, where they are pending, and what is pending on them. One that fails stays failed, since
    /// its inputs may have changed by another try.
    fn flush(&self, mut nodes: Vec<Weak<Node>>) {
        let mut pending = BTreeMap::new();
        while let Some(weak) = nodes.pop() {
            if let Some(node) = weak.upgrade()
                && matches!(node.state(), State::Pending(_))
                && !node.is_recorded()
                && pending.insert(node.id, weak).is_none()
            {
                nodes.extend(node.audience.lock().readers.iter().cloned());
            }
        }
        // The latest come first, so that the steps before them fuse, and are gone by their turn.
        for node in pending.values().rev().filter_map(Weak::upgrade) {
            if let Err(error) = self.launch(&node) {
                node.settle(State::Failed(error));
            }
        }
    }
}
