//! Makes the nodes of one device, and decides when they run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::check::Checks;
use super::node::{Node, Recipe, State, Stored, View};
use super::pass::schedule;
use super::settings::Settings;
use super::tape::Tape;
use super::tune::{Session, Tune};
use crate::backend::{Backend, Priority};
use crate::dtype::DType;
use crate::error::Result;
use crate::runtime::{
    Block, Book, KernelBatch, KernelCache, KernelStats, Runtime, Stream, Tuning, TuningFile,
};

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) default_stream: Arc<Stream>,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) kernels: KernelCache,
    pub(crate) book: Book,
    /// If kernels are tuned on first use.
    pub(super) first_use: Option<Arc<Session>>,
    pub(super) launches: AtomicU64,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        let Settings { memory, config, info, disk, .. } = &settings;
        let runtime =
            Runtime::new(memory.clone(), config.pool.clone(), info.memory.unwrap_or(usize::MAX))?;
        Ok(Self {
            default_stream: Stream::new(&runtime, Priority::Normal)?,
            kernels: KernelCache::new(config.cache.clone(), disk.clone(), runtime.probe.clone()),
            runtime,
            book: Book::new(info, config.tuning.clone(), disk.as_ref().map(TuningFile::beside)),
            first_use: match config.tuning.mode {
                Tuning::FirstUse(budget) => {
                    Some(Session::new(Tune::new().budget(budget), true, &config.cache))
                }
                Tuning::Saved | Tuning::Off => None,
            },
            launches: AtomicU64::new(0),
            settings,
        })
    }

    /// The backend, for work that only a GPU is given.
    pub(super) fn gpu(&self) -> &dyn Backend {
        self.settings.backend.as_deref().expect("the CPU is given no kernel for a GPU")
    }

    pub(crate) fn kernel_stats(&self) -> KernelStats {
        KernelStats { launches: self.launches.load(Ordering::Relaxed), ..self.kernels.stats() }
    }

    pub(crate) fn time(&self, work: &mut dyn FnMut()) -> Result<Duration> {
        self.check_can_wait()?;
        if let Some(backend) = &self.settings.backend {
            return self.stream().time(backend.as_ref(), work);
        }
        let start = Instant::now();
        work();
        Ok(start.elapsed())
    }

    /// A node of `count` elements, in the block that `make` has the current stream give.
    pub(crate) fn adopt(
        &self,
        dtype: DType,
        count: usize,
        make: impl FnOnce(&Stream) -> Result<Block>,
    ) -> Result<Arc<Node>> {
        let stored = Stored::new(make(&self.stream())?, Checks::default());
        Ok(Node::new(dtype, count, State::Ready(stored), None))
    }

    /// A node whose elements are whatever its memory held.
    pub(crate) fn allocate(&self, dtype: DType, count: usize) -> Result<Arc<Node>> {
        match self.scope().tape {
            Some(tape) => tape.node(dtype, count),
            None => self.adopt(dtype, count, |stream| stream.allocate(count * dtype.size())),
        }
    }

    /// Gives a recipe the caller's stream, and tells the tape that it belongs on.
    fn situate(
        &self,
        recipe: &mut Recipe,
        destination: Option<&View>,
    ) -> Result<Option<Arc<Tape>>> {
        let scope = self.scope();
        recipe.stream = scope.stream;
        self.tape_for(scope.tape, recipe.views().chain(destination).map(|view| &view.node))
    }

    /// A node for `recipe`, which runs when it is needed, or now if too much is waiting or an input is shared.
    pub(crate) fn defer(&self, dtype: DType, mut recipe: Recipe) -> Result<Arc<Node>> {
        let (extent, memory) = (recipe.shape.iter().product(), self.runtime.pool.capacity());
        if extent == 0 {
            return self.allocate(dtype, 0);
        }
        let tape = self.situate(&mut recipe, None).map_err(|error| error.of(recipe.name))?;
        recipe.backlog = Backlog::estimate(&recipe);
        if recipe.backlog.exceeds(memory) {
            recipe.backlog = Backlog::count(&recipe).unwrap_or(recipe.backlog);
        }
        let (overdue, hopeless) = (recipe.backlog.exceeds(memory), recipe.backlog.is_hopeless());
        let recipe = Arc::new(recipe);
        let node = Node::new(dtype, extent, State::Pending(recipe.clone()), tape);
        let shared = recipe.views().filter(|view| view.node.is_shared_with(&node)).count();
        drop(recipe);
        if shared > 0 {
            self.hasten(&node)?;
        }
        // A failure is left for a read to meet again, by when there may be room.
        if overdue
            && let Err(error) = self.launch(&node)
            && hopeless
        {
            node.settle(State::Failed(error));
        }
        Ok(node)
    }

    /// Queues the work that computes `node`, and reports any fault in it. After a failure to
    /// queue, such as a lack of memory, the node can be evaluated again.
    pub(crate) fn evaluate(&self, node: &Arc<Node>) -> Result<()> {
        self.launch(node)?;
        if node.tape.is_some() {
            return Ok(());
        }
        let checks = node.checks()?;
        if checks.is_empty() { self.runtime.lanes.health() } else { checks.verify(&self.stream()) }
    }

    /// Queues the work that computes `node`. It never waits to learn of a fault.
    pub(crate) fn launch(&self, node: &Arc<Node>) -> Result<()> {
        node.tape.as_deref().map_or(Ok(()), Tape::check_open)?;
        self.run(schedule(node, None, &self.settings)?, node.tape.as_deref(), false)
    }

    /// Computes `recipe` into `destination`, whose node is ready and is the caller's alone.
    pub(crate) fn overwrite(&self, destination: &View, mut recipe: Recipe) -> Result<()> {
        let tape = self.situate(&mut recipe, Some(destination)).map_err(|e| e.of(recipe.name))?;
        let (dtype, count) = (destination.node.dtype, destination.layout.count());
        let node = Node::new(dtype, count, State::Pending(Arc::new(recipe)), tape);
        self.run(schedule(&node, Some(destination), &self.settings)?, node.tape.as_deref(), true)
    }

    /// Evaluates `node`, and has `read` copy from its block on the stream that it belongs to.
    pub(crate) fn read(
        &self,
        node: &Arc<Node>,
        read: impl FnOnce(&Stream, &Block) -> Result<()>,
    ) -> Result<()> {
        self.check_can_read(node)?;
        let stream = self.stream_of(node);
        self.evaluate(node)?;
        node.with_block(|block| read(&stream, block))
    }

    /// Queues the work that computes `node` on a GPU, and gives a call that waits for its end and
    /// reports any fault. That call does not share the node, which can still be updated in place.
    pub(crate) fn start(
        &self,
        node: &Arc<Node>,
    ) -> Result<impl FnOnce() -> Result<()> + Send + use<>> {
        let stream = self.stream_of(node);
        self.launch(node)?;
        let stored = node.stored()?;
        let checks = stored.checks.lock().clone();
        let wait = self.runtime.lanes.waiter(stored.block.writer().into_iter().collect());
        Ok(move || wait().and_then(|()| checks.verify(&stream)))
    }

    /// Compiles, side by side, the kernels that each of `nodes` would take if it were evaluated now.
    pub(crate) fn precompile<'a>(&self, nodes: impl Iterator<Item = &'a Arc<Node>>) -> Result<()> {
        let Settings { backend: Some(backend), limits, .. } = &self.settings else { return Ok(()) };
        let mut batch = KernelBatch::default();
        for node in nodes {
            for (pass, task) in schedule(node, None, &self.settings)? {
                for launch in self.plan(pass.op(), task).into_launches() {
                    let encoded = launch.encode(limits);
                    let added = encoded.and_then(|it| {
                        batch.add(&self.kernels, &it.key, &|| launch.source(limits))
                    });
                    added.map_err(|error| pass.recipe.blame(error))?;
                }
            }
        }
        batch.compile(&self.kernels, backend.as_ref()).map(drop)
    }
}
