//! The tuner. A `Session` is offered each kernel just before it runs. For one that it wants, a `Contest`
//! has a search propose candidates, a `Stage` checks them on buffers of its own, and a `Rig` measures them.

mod contest;
mod energy;
mod options;
mod rig;
mod sample;
mod stage;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use self::contest::Contest;
pub use self::options::{Progress, Trial, Tune, Tuned};
use super::dispatch::{Commands, Dispatch};
use super::engine::Engine;
use super::node::Node;
use super::scope::Scope;
use crate::backend::{Bindings, Region};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::runtime::{Activity, Block, CacheConfig, Case, KernelCache, Objective, Stream, Verdict};
use crate::search::Choice;

/// One kernel at one size.
pub(crate) struct Problem<'a> {
    pub(crate) name: String,
    pub(crate) sizes: &'a [usize],
    pub(crate) case: &'a Case,
    /// The default is the first.
    pub(crate) choices: &'a [Choice],
    pub(crate) tolerance: Option<f64>,
    /// Whether it is one of the library's kernels, which take any values.
    pub(crate) is_op: bool,
    pub(crate) operands: &'a [Operand<'a>],
    /// Compiles the choice at this place.
    pub(crate) build: &'a (dyn Fn(usize, &KernelCache) -> Result<Built> + Sync),
}

/// A buffer of the caller's, which the tuner only reads.
pub(crate) struct Operand<'a> {
    pub(super) block: &'a Block,
    pub(super) dtype: DType,
    pub(super) count: usize,
    pub(super) reads: bool,
    pub(super) writes: bool,
}

impl Operand<'_> {
    fn bytes(&self) -> usize {
        self.count * self.dtype.size()
    }
}

type Interpret = Box<dyn Fn(&[Region]) -> Result<()> + Send + Sync>;

/// A candidate that is ready to run on the operands.
pub(crate) enum Built {
    /// A scratch of this many bytes follows the operands.
    Gpu {
        commands: Commands,
        scratch: usize,
    },
    Cpu(Interpret),
}

impl Built {
    /// A user's kernel for a GPU.
    pub(crate) fn of(
        dispatch: Dispatch,
        engine: &Engine,
        kernels: &KernelCache,
        bindings: Bindings,
    ) -> Result<Self> {
        let (command, _) = dispatch.command(kernels, engine.gpu(), bindings)?;
        Ok(Self::Gpu { commands: [command].into(), scratch: 0 })
    }
}

pub(crate) struct Session {
    options: Tune,
    /// Whether it tunes on first use, so that nobody waits for its results.
    is_incidental: bool,
    /// Apart from the device's, so that the losers crowd nothing out, in memory or on disk.
    kernels: KernelCache,
    seen: Mutex<BTreeSet<Case>>,
    results: Mutex<Vec<Result<Tuned>>>,
    is_stopped: AtomicBool,
    /// Held by an incidental search, since two at once would time each other.
    turn: Mutex<()>,
}

impl Session {
    pub(super) fn new(options: Tune, is_incidental: bool, cache: &CacheConfig) -> Arc<Self> {
        let kernels = KernelCache::new(cache.clone(), None, Arc::default());
        let (seen, results, is_stopped, turn) = Default::default();
        Arc::new(Self { options, is_incidental, kernels, seen, results, is_stopped, turn })
    }

    pub(crate) fn wants(&self, verdict: &Verdict) -> bool {
        let is_done = self.is_incidental && (verdict.is_tuned() || self.turn.is_locked());
        !is_done
            && !self.is_stopped.load(Ordering::Relaxed)
            && !self.seen.lock().contains(&verdict.case)
    }

    /// Searches, and saves what it finds in the engine's book. It fails only if the device does: a kernel that
    /// cannot be tuned can still run.
    pub(super) fn tune(&self, engine: &Engine, stream: &Stream, problem: &Problem) -> Result<()> {
        let Some(_turn) = self.turn.try_lock() else { return Ok(()) };
        let _span =
            tracing::info_span!("tune", kernel = problem.name, candidates = problem.choices.len())
                .entered();
        self.seen.lock().insert(problem.case.clone());
        stream.waiter()()?;
        let (began, pool) = (Instant::now(), &engine.runtime.pool);
        let before = pool.stats().reserved;
        let tuned = Stream::unseen(&engine.runtime).and_then(|own| {
            let tuned = Contest::new(self, engine, &own, problem).and_then(Contest::run);
            own.waiter()().and(tuned)
        });
        // The scratch buffers are several times what the caller's own work needs.
        if pool.stats().reserved > before {
            pool.trim();
        }
        engine
            .runtime
            .probe
            .recorder()
            .inspect(|it| it.host(Activity::Tune(problem.name.clone()), began));
        match tuned.map_err(|error| error.of(format_args!("{} is not tuned", problem.name))) {
            Err(error) if engine.runtime.lanes.health().is_err() => return Err(error),
            tuned if !self.is_incidental => self.results.lock().push(tuned),
            tuned => {
                self.kernels.clear();
                tuned.err().into_iter().for_each(|error| engine.book.notice(error));
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Tunes the kernels that `work` launches from this thread.
    pub(crate) fn tune(
        &self,
        options: Tune,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Tuned>> {
        self.check_can_wait().map_err(|error| error.of("tune"))?;
        ensure!(
            options.objective != Objective::Energy
                || self.settings.meter().is_some_and(|it| energy::is_measured(&*it)),
            Unsupported,
            "tune: {} does not report its power, so the objective cannot be energy",
            self.settings.info.id()
        );
        let session = Session::new(options, false, &self.settings.config.cache);
        let _scope = self.begin(Scope { session: Some(session.clone()), ..self.scope() });
        work()?;
        let (mut tuned, mut failures) = (Vec::new(), Vec::new());
        for result in session.results.lock().drain(..) {
            result.map_or_else(|error| failures.push(error), |it| tuned.push(it));
        }
        let refusal = (tuned.is_empty() && !failures.is_empty()).then(|| failures.remove(0));
        failures.into_iter().for_each(|error| self.book.notice(error));
        refusal.map_or(Ok(tuned), Err)
    }

    /// The session that this thread's kernels are offered to. Nothing runs while a step is recorded.
    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        let Scope { tape, session, .. } = self.scope();
        session.or_else(|| self.first_use.clone()).filter(|_| tape.is_none())
    }

    /// Has `session` tune a user's kernel, on nodes as [`Self::launch_on`] takes them, of which it
    /// `reads` some. The problem comes without its operands.
    pub(crate) fn tune_on(
        &self,
        session: &Session,
        nodes: &[(&Arc<Node>, usize, bool)],
        reads: &[bool],
        problem: Problem,
    ) -> Result<()> {
        let stored = nodes.iter().map(|it| it.0.stored()).collect::<Result<Vec<_>>>()?;
        let operands = nodes.iter().zip(&stored).zip(reads).map(
            |((&(node, bytes, writes), stored), &reads)| {
                let (block, dtype) = (&stored.block, node.dtype);
                Operand { block, dtype, count: bytes / dtype.size(), reads, writes }
            },
        );
        session.tune(
            self,
            &self.stream(),
            &Problem { operands: &operands.collect::<Vec<_>>(), ..problem },
        )
    }
}
