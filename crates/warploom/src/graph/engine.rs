//! Runs passes on one device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use warploom_wgsl::Feature;

use super::backlog::Backlog;
use super::check::Checks;
use super::node::{Node, Recipe, State, Stored, View};
use super::pass::{Pass, schedule};
use crate::backend::{Backend, DeviceInfo, Limits, Memory, padded};
use crate::cpu::{self, Heap, Host};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::{Candidate, Op, Task};
use crate::runtime::{Block, DiskCache, KernelCache, KernelStats, Pool};

/// What an engine is made of. Tests change parts of it.
pub(crate) struct Settings {
    pub(crate) info: DeviceInfo,
    pub(crate) memory: Arc<dyn Memory>,
    /// The CPU has none.
    pub(crate) backend: Option<Arc<dyn Backend>>,
    pub(crate) limits: Limits,
    pub(crate) pooling: bool,
    pub(crate) disk: Option<DiskCache>,
    /// Which of an op's candidates runs, counting round from its best guess.
    pub(crate) candidate: usize,
}

impl Settings {
    pub(crate) fn cpu() -> Self {
        let (info, memory) = (cpu::describe(), Arc::new(Heap));
        let limits = Limits { shared_bytes: cpu::WORKGROUP_BYTES, ..Limits::POINTERS };
        Self { info, memory, backend: None, limits, pooling: true, disk: None, candidate: 0 }
    }

    /// Whether a user's kernel can use `feature`.
    pub(crate) fn has(&self, feature: Feature) -> bool {
        match feature {
            Feature::F16 => true,
            Feature::F64 => self.info.dtypes.contains(&DType::F64),
            Feature::I64 => self.info.dtypes.contains(&DType::I64),
            Feature::Subgroups => self.info.subgroup_sizes.is_some(),
            Feature::SubgroupBarrier => {
                self.has(Feature::Subgroups) && self.limits.subgroup_barrier
            }
        }
    }

    pub(crate) fn gpu(backend: Arc<dyn Backend>) -> Self {
        let (info, memory, limits) = (backend.info().clone(), backend.clone(), backend.limits());
        Self {
            info,
            memory,
            backend: Some(backend),
            limits,
            pooling: true,
            disk: DiskCache::locate(),
            candidate: 0,
        }
    }
}

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) pool: Arc<Pool>,
    pub(crate) kernels: KernelCache,
    launches: AtomicU64,
}

impl Engine {
    pub(crate) fn new(settings: Settings) -> Self {
        let capacity = settings.info.memory.unwrap_or(usize::MAX);
        let pool = Pool::new(settings.memory.clone(), capacity, settings.pooling);
        Self {
            pool,
            kernels: KernelCache::new(settings.disk.clone()),
            launches: AtomicU64::new(0),
            settings,
        }
    }

    pub(crate) fn kernel_stats(&self) -> KernelStats {
        KernelStats { launches: self.launches.load(Ordering::Relaxed), ..self.kernels.stats() }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.settings.backend.as_ref().map_or(Ok(()), |backend| backend.synchronize())
    }

    pub(crate) fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration> {
        if let Some(backend) = &self.settings.backend {
            return backend.time(queue);
        }
        let start = Instant::now();
        queue();
        Ok(start.elapsed())
    }

    /// A node that holds `data`.
    pub(crate) fn upload(&self, dtype: DType, data: &[u8]) -> Result<Arc<Node>> {
        let mut block = self.pool.allocate(data.len())?;
        block.upload(data)?;
        Ok(Node::new(
            dtype,
            data.len() / dtype.size(),
            State::Ready(Stored::new(block, Checks::default())),
        ))
    }

    /// A node whose elements are whatever its memory held.
    pub(crate) fn allocate(&self, dtype: DType, count: usize) -> Result<Arc<Node>> {
        let block = self.pool.allocate(count * dtype.size())?;
        Ok(Node::new(dtype, count, State::Ready(Stored::new(block, Checks::default()))))
    }

    /// Has `launch` queue one kernel of its own on the blocks of `nodes`. Each is ready, and comes
    /// with whether the kernel writes it, in which case it is the caller's alone.
    pub(crate) fn launch_on(
        &self,
        nodes: &[(&Node, bool)],
        launch: impl FnOnce(&[&Block]) -> Result<()>,
    ) -> Result<()> {
        let stored = nodes.iter().map(|(node, _)| node.stored()).collect::<Result<Vec<_>>>()?;
        let mut checks = Checks::default();
        stored.iter().for_each(|stored| checks.inherit(&stored.checks.lock()));
        checks.prune();
        launch(&stored.iter().map(|stored| &stored.block).collect::<Vec<_>>())?;
        self.launches.fetch_add(1, Ordering::Relaxed);
        for (stored, _) in stored.iter().zip(nodes).filter(|(_, node)| node.1) {
            *stored.checks.lock() = checks.clone();
        }
        Ok(())
    }

    /// Evaluates `node`, and copies its bytes from the element `first`.
    pub(crate) fn download(&self, node: &Arc<Node>, first: usize, into: &mut [u8]) -> Result<()> {
        self.evaluate(node)?;
        node.stored()?.block.download(first * node.dtype.size(), into)
    }

    /// A node for `recipe`, which runs when it is needed, or now if too much is waiting.
    pub(crate) fn defer(&self, dtype: DType, mut recipe: Recipe) -> Result<Arc<Node>> {
        let (extent, memory) = (recipe.shape.iter().product(), self.pool.capacity());
        if extent == 0 {
            return self.upload(dtype, &[]);
        }
        recipe.backlog = Backlog::estimate(&recipe);
        if recipe.backlog.exceeds(memory) {
            recipe.backlog = Backlog::count(&recipe).unwrap_or(recipe.backlog);
        }
        let (overdue, hopeless) = (recipe.backlog.exceeds(memory), recipe.backlog.is_hopeless());
        let node = Node::new(dtype, extent, State::Pending(Arc::new(recipe)));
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
        let checks = node.stored()?.checks.lock().clone();
        checks.verify()
    }

    /// Queues the work that computes `node`. It never waits to learn of a fault.
    pub(crate) fn launch(&self, node: &Arc<Node>) -> Result<()> {
        self.run(schedule(node, None, &self.settings.limits)?, false)
    }

    /// Computes `recipe` into `destination`, whose node is ready and is the caller's alone.
    pub(crate) fn overwrite(&self, destination: &View, recipe: Recipe) -> Result<()> {
        let node = Node::new(
            destination.node.dtype,
            destination.layout.count(),
            State::Pending(Arc::new(recipe)),
        );
        self.run(schedule(&node, Some(destination), &self.settings.limits)?, true)
    }

    /// Each pass is dropped once it is queued, which frees what only it needed.
    fn run(&self, mut passes: Vec<(Pass, Task)>, ends_in_place: bool) -> Result<()> {
        while let Some((pass, task)) = passes.pop() {
            self.run_pass(&pass, task, ends_in_place && passes.is_empty())?;
        }
        Ok(())
    }

    fn run_pass(&self, pass: &Pass, task: Task, in_place: bool) -> Result<()> {
        let blame = |error| pass.recipe.blame(error);
        let fresh = usize::from(in_place)..pass.outputs;
        let (mut buffers, mut checks) = (SmallVec::<[Arc<Stored>; 4]>::new(), Checks::default());
        for (index, node) in pass.buffers.iter().enumerate() {
            buffers.push(match fresh.contains(&index) {
                true => {
                    Stored::new(self.pool.allocate(node.bytes()).map_err(blame)?, Checks::default())
                }
                false => node.stored()?,
            });
            checks.inherit(&buffers[index].checks.lock());
        }

        let blocks: SmallVec<[&Block; 4]> = buffers.iter().map(|stored| &stored.block).collect();
        match &self.settings.backend {
            Some(backend) => {
                let scratch =
                    self.run_on_gpu(backend.as_ref(), pass.op(), task, &blocks).map_err(blame)?;
                if let (Some(flag), Some(fault)) = (scratch, pass.op().fault()) {
                    checks.add(flag, blame(fault));
                }
            }
            None => {
                self.launches.fetch_add(1, Ordering::Relaxed);
                pass.op().cpu(&task, &mut Host::new(blocks.iter().copied())).map_err(blame)?;
            }
        }

        checks.prune();
        for (node, stored) in pass.buffers.iter().zip(&buffers).take(pass.outputs) {
            *stored.checks.lock() = checks.clone();
            node.settle(State::Ready(stored.clone()));
        }
        pass.computes.iter().for_each(|(node, _)| node.was_fused.store(true, Ordering::Relaxed));
        Ok(())
    }

    pub(super) fn choose(&self, op: &dyn Op, task: &Task) -> Candidate {
        let mut candidates = op.candidates(task, &self.settings.limits);
        candidates.swap_remove(self.settings.candidate % candidates.len())
    }

    /// Queues the op's launches, and returns their scratch.
    fn run_on_gpu(
        &self,
        backend: &dyn Backend,
        op: &dyn Op,
        task: Task,
        blocks: &[&Block],
    ) -> Result<Option<Block>> {
        let (limits, candidate) = (&self.settings.limits, self.choose(op, &task));
        let plan = op.plan(task, &candidate, limits);
        let scratch =
            (plan.scratch() > 0).then(|| self.pool.allocate(plan.scratch())).transpose()?;
        let shared = scratch.as_ref().map(|block| block.region(0, padded(plan.scratch())));
        if let Some(flag) = shared.filter(|_| op.fault().is_some()) {
            backend.clear(flag)?;
        }
        for launch in &plan.into_launches() {
            let encoded = launch.encode(limits)?;
            let kernel = self.kernels.get(backend, &encoded.key, || launch.source(limits));
            let kernel = kernel.map_err(|e| e.of(format_args!("kernel {}", launch.name)))?;
            let regions = encoded
                .bindings
                .iter()
                .map(|&[buffer, offset, bytes]| blocks[buffer].region(offset, bytes));
            let regions: SmallVec<[_; 4]> =
                regions.chain(shared.filter(|_| launch.has_scratch())).collect();
            backend.launch(&kernel, &encoded.arguments, &regions, encoded.grid)?;
            self.launches.fetch_add(1, Ordering::Relaxed);
        }
        Ok(scratch)
    }
}
