//! A layer between the runtime and a driver, which makes the driver as awkward as it may be.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::backend::{Backend, Handle, Limits, Memory, Pinned, Priority, Region, Source, own};
use crate::error::error;
use crate::graph::Settings;
use crate::{DeviceInfo, Result};

const GUARD: usize = 256;

/// NaN in every float type.
const POISON: u8 = 0xff;

/// What a tap does. By default it only keeps the sources that it compiles.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mode {
    /// Fills each new buffer with poison, and a guard behind it. It is for a pool that is off.
    pub(crate) guards: bool,
    /// Runs a queue's commands only when a wait needs them, so that a missing dependency always shows.
    pub(crate) is_lazy: bool,
    /// Has buffers split, which OpenCL can do too.
    pub(crate) splits: bool,
    /// Has timestamps count a microsecond for each workgroup, so that no test depends on real times.
    pub(crate) counts: bool,
}

type Command = Box<dyn FnOnce(&Tap) -> Result<()> + Send>;

enum Step {
    Run(Command),
    /// A queue, and a number of its steps.
    Follow(usize, usize),
}

#[derive(Default)]
struct Queue {
    steps: VecDeque<Step>,
    done: usize,
}

pub(crate) struct Tap {
    mode: Mode,
    memory: Arc<dyn Memory>,
    backend: Option<Arc<dyn Backend>>,
    /// The driver's queue, which a lazy tap feeds from all of its own.
    real: Handle,
    queues: Mutex<Vec<Queue>>,
    guarded: Mutex<Vec<(Handle, usize)>>,
    pub(crate) sources: Mutex<Vec<Source>>,
    /// The workgroups of all launches, and those of the latest.
    groups: AtomicUsize,
    pub(crate) latest_groups: AtomicUsize,
    /// Counts launches down; the one that brings it to zero is refused.
    pub(crate) refused_launch: AtomicUsize,
    /// As above, but the launch is accepted, and fails when a lazy tap runs it.
    pub(crate) failed_launch: AtomicUsize,
    /// Whether every wait fails.
    pub(crate) is_lost: AtomicBool,
    pub(crate) waits: Gate,
    /// It holds up only the first compilation.
    pub(crate) compiler: Gate,
}

/// Holds threads up while it is shut.
#[derive(Default)]
pub(crate) struct Gate(Mutex<bool>, Condvar);

impl Gate {
    pub(crate) fn shut(&self, is_shut: bool) {
        *self.0.lock() = is_shut;
        self.1.notify_all();
    }

    fn pass(&self) {
        self.1.wait_while(&mut self.0.lock(), |is_shut| *is_shut);
    }
}

fn is_due(countdown: &AtomicUsize) -> bool {
    countdown.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) == Ok(1)
}

/// A region that can wait in a queue.
struct Kept(Handle, usize, usize);

impl Kept {
    fn new(region: &Region) -> Self {
        Self(region.buffer.clone(), region.offset, region.bytes)
    }

    fn region(&self) -> Region<'_> {
        Region { buffer: &self.0, offset: self.1, bytes: self.2 }
    }
}

impl Tap {
    /// The tap, and the same settings behind it.
    pub(crate) fn on(settings: Settings, mode: Mode) -> (Arc<Self>, Settings) {
        let tap = Arc::new(Self {
            mode,
            real: settings.memory.queue(Priority::Normal).unwrap(),
            memory: settings.memory,
            backend: settings.backend,
            queues: Mutex::default(),
            guarded: Mutex::default(),
            sources: Mutex::default(),
            groups: 0.into(),
            latest_groups: 0.into(),
            refused_launch: 0.into(),
            failed_launch: 0.into(),
            is_lost: false.into(),
            waits: Gate::default(),
            compiler: Gate::default(),
        });
        let backend = tap.backend.is_some().then(|| tap.clone() as Arc<dyn Backend>);
        (tap.clone(), Settings { memory: tap, backend, ..settings })
    }

    fn gpu(&self) -> &dyn Backend {
        self.backend.as_deref().unwrap()
    }

    fn finish(&self) -> Result<()> {
        self.memory.has_passed(&self.memory.mark(&self.real)?, true).map(drop)
    }

    /// Whether the guards of the buffers made since the last call are whole. No work may be running.
    pub(crate) fn is_intact(&self) -> bool {
        std::mem::take(&mut *self.guarded.lock()).iter().all(|(buffer, offset)| {
            let (mut guard, from) = ([0; GUARD], Region { buffer, offset: *offset, bytes: GUARD });
            // SAFETY: the guard outlives the wait. Every driver under test takes unpinned memory too.
            unsafe { self.memory.download(&self.real, from, guard.as_mut_ptr()) }.unwrap();
            self.finish().unwrap();
            guard == [POISON; GUARD]
        })
    }

    /// Gives `command` the driver's queue: now, or when a wait needs it.
    fn give(
        &self,
        queue: &Handle,
        command: impl FnOnce(&Self, &Handle) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        if !self.mode.is_lazy {
            return command(self, queue);
        }
        let step = Step::Run(Box::new(move |tap| command(tap, &tap.real)));
        self.queues.lock()[*own::<usize>(queue)].steps.push_back(step);
        Ok(())
    }

    /// A failure loses the device, as on a GPU.
    fn run(&self, queues: &mut [Queue], queue: usize, steps: usize) {
        while queues[queue].done < steps {
            match queues[queue].steps.pop_front().unwrap() {
                Step::Run(command) => drop(self.is_lost.fetch_or(command(self).is_err(), SeqCst)),
                Step::Follow(other, steps) => self.run(queues, other, steps),
            }
            queues[queue].done += 1;
        }
    }
}

impl Memory for Tap {
    fn splits(&self) -> bool {
        !self.mode.guards && (self.mode.splits || self.memory.splits())
    }

    fn overlaps(&self) -> bool {
        self.mode.is_lazy || self.memory.overlaps()
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        if !self.mode.guards {
            return self.memory.allocate(bytes);
        }
        let (buffer, poison) = (self.memory.allocate(bytes + GUARD)?, vec![POISON; bytes + GUARD]);
        let whole = Region { buffer: &buffer, offset: 0, bytes: poison.len() };
        // SAFETY: the poison outlives the wait. Every driver under test takes unpinned memory too.
        unsafe { self.memory.upload(&self.real, whole, poison.as_ptr()) }?;
        if self.memory.overlaps() {
            self.finish()?;
        }
        self.guarded.lock().push((buffer.clone(), bytes));
        Ok(buffer)
    }

    fn pin(&self, bytes: usize) -> Result<Pinned> {
        self.memory.pin(bytes)
    }

    fn queue(&self, priority: Priority) -> Result<Handle> {
        if !self.mode.is_lazy {
            return self.memory.queue(priority);
        }
        let mut queues = self.queues.lock();
        queues.push(Queue::default());
        Ok(Arc::new(queues.len() - 1))
    }

    unsafe fn upload(&self, queue: &Handle, to: Region, from: *const u8) -> Result<()> {
        let (to, from) = (Kept::new(&to), from.expose_provenance());
        // SAFETY: the caller vouches for the memory until a later mark.
        self.give(queue, move |tap, queue| unsafe {
            tap.memory.upload(queue, to.region(), from as _)
        })
    }

    unsafe fn download(&self, queue: &Handle, from: Region, to: *mut u8) -> Result<()> {
        let (from, to) = (Kept::new(&from), to.expose_provenance());
        // SAFETY: the caller vouches for the memory until a later mark.
        self.give(queue, move |tap, queue| unsafe {
            tap.memory.download(queue, from.region(), to as _)
        })
    }

    fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        let (from, to) = (Kept::new(&from), Kept::new(&to));
        self.give(queue, move |tap, queue| tap.memory.copy(queue, from.region(), to.region()))
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        if !self.mode.is_lazy {
            return self.memory.mark(queue);
        }
        let (number, queues) = (*own::<usize>(queue), self.queues.lock());
        Ok(Arc::new((number, queues[number].done + queues[number].steps.len())))
    }

    fn follow(&self, queue: &Handle, mark: &Handle) -> Result<()> {
        if !self.mode.is_lazy {
            return self.memory.follow(queue, mark);
        }
        let &(other, steps) = own(mark);
        self.queues.lock()[*own::<usize>(queue)].steps.push_back(Step::Follow(other, steps));
        Ok(())
    }

    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool> {
        if waits {
            self.waits.pass();
        }
        let has_passed = if self.mode.is_lazy {
            let (&(queue, steps), mut queues) = (own(mark), self.queues.lock());
            if waits {
                self.run(&mut queues, queue, steps);
                self.finish()?;
            }
            queues[queue].done >= steps
        } else {
            self.memory.has_passed(mark, waits)?
        };
        if self.is_lost.load(SeqCst) {
            Err(error!(Driver, "the device was lost"))
        } else {
            Ok(has_passed)
        }
    }

    fn stamped(
        &self,
        queue: &Handle,
        last: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        if self.mode.counts {
            let start = self.groups.load(SeqCst);
            work();
            return Ok(
                [start, self.groups.load(SeqCst)].map(|it| Arc::new(it as f64 / 1e6) as Handle)
            );
        }
        self.memory.stamped(if self.mode.is_lazy { &self.real } else { queue }, last, work)
    }

    fn stamps_are_marks(&self) -> bool {
        !self.mode.is_lazy && !self.mode.counts && self.memory.stamps_are_marks()
    }

    fn is_stamped(&self, stamp: &Handle, waits: bool) -> Result<bool> {
        Ok(self.mode.counts || self.memory.is_stamped(stamp, waits)?)
    }

    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        if self.mode.counts {
            Ok(own::<f64>(to) - own::<f64>(from))
        } else {
            self.memory.between(from, to)
        }
    }
}

impl Backend for Tap {
    fn info(&self) -> &DeviceInfo {
        self.gpu().info()
    }

    fn limits(&self) -> Limits {
        self.gpu().limits()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        self.gpu().compiler_input(source)
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        let mut sources = self.sources.lock();
        sources.push(source.clone());
        let is_first = sources.len() == 1;
        drop(sources);
        if is_first {
            self.compiler.pass();
        }
        self.gpu().compile(source)
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        self.gpu().load(source, binary)
    }

    fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        if is_due(&self.refused_launch) {
            return Err(error!(Driver, "the launch is refused"));
        }
        let groups = grid.iter().map(|&count| count as usize).product();
        self.groups.fetch_add(groups, SeqCst);
        self.latest_groups.store(groups, SeqCst);
        let (fails, kernel, arguments) =
            (is_due(&self.failed_launch), kernel.clone(), arguments.to_vec());
        let buffers: Vec<Kept> = buffers.iter().map(Kept::new).collect();
        self.give(queue, move |tap, queue| {
            let buffers: Vec<Region> = buffers.iter().map(Kept::region).collect();
            match fails {
                true => Err(error!(Driver, "the launch fails")),
                false => tap.gpu().launch(queue, &kernel, &arguments, &buffers, grid),
            }
        })
    }

    fn clear(&self, queue: &Handle, region: Region) -> Result<()> {
        let region = Kept::new(&region);
        self.give(queue, move |tap, queue| tap.gpu().clear(queue, region.region()))
    }

    fn time(&self, queue: &Handle, work: &mut dyn FnMut()) -> Result<Duration> {
        self.gpu().time(if self.mode.is_lazy { &self.real } else { queue }, work)
    }
}
