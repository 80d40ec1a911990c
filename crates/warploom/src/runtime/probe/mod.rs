//! The profiler's side of the runtime. The `recorder` puts timestamps around commands and reads them
//! later, the `log` sums them up within bounded memory, and `sensors` polls the card.

mod curve;
mod log;
mod recorder;
mod records;
mod sensors;

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub(crate) use self::log::Log;
pub(super) use self::recorder::Event;
pub(crate) use self::recorder::Recorder;
pub use self::records::{
    Activity, FusedOp, KernelKind, KernelProfile, MemorySample, SensorSample, Sensors, Span,
    Transfers,
};
pub(crate) use self::sensors::Sampler;
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// The least bytes that work must read and write, and its arithmetic operations if those are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cost {
    pub(crate) bytes: u64,
    pub(crate) flops: Option<u64>,
}

impl Cost {
    pub(crate) const NONE: Self = Self { bytes: 0, flops: Some(0) };

    pub(crate) fn plus(self, other: Self) -> Self {
        let flops = self.flops.zip(other.flops).map(|(a, b)| a.saturating_add(b));
        Self { bytes: self.bytes.saturating_add(other.bytes), flops }
    }
}

/// An op, and the line that called it.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Site<'a> {
    pub(crate) name: &'a str,
    pub(crate) caller: &'static Location<'static>,
}

/// The most ops that a kernel's name lists.
const NAMED_OPS: usize = 6;

/// What a kernel of these ops is called.
pub(crate) fn name_of<'a>(ops: impl IntoIterator<Item = &'a Site<'a>>) -> String {
    let mut names: Vec<_> = ops.into_iter().map(|site| site.name).collect();
    if names.len() > NAMED_OPS {
        names.splice(NAMED_OPS / 2..=names.len() - NAMED_OPS / 2, ["..."]);
    }
    names.join(" + ")
}

/// What may explain a kernel's speed. [`KernelProfile`] tells what each means.
#[derive(Clone, Copy, Default, Hash)]
pub(crate) struct Traits {
    pub(crate) strided: bool,
    pub(crate) costly_math: bool,
    pub(crate) settled: bool,
    pub(crate) on_matrix_units: bool,
}

/// One run of a kernel, as the profiler is told of it.
pub(crate) struct Subject<'a> {
    pub(crate) kind: KernelKind,
    /// Tells it from others of the same ops and lines.
    pub(crate) identity: u64,
    pub(crate) operand: Option<(DType, &'a [usize])>,
    pub(crate) ops: &'a [Site<'a>],
    pub(crate) candidate: Option<&'a dyn Display>,
    pub(crate) launches: usize,
    pub(crate) cost: Cost,
    pub(crate) traits: Traits,
    /// Whether this run had to wait for its kernel to be compiled or loaded.
    pub(crate) was_built: bool,
}

/// Where a device's recorder is, while it has one.
#[derive(Default)]
pub(crate) struct Probe {
    is_on: AtomicBool,
    recorder: Mutex<Option<Arc<Recorder>>>,
}

impl Probe {
    /// Without one, this load is all that profiling costs.
    #[inline]
    pub(crate) fn recorder(&self) -> Option<Arc<Recorder>> {
        if self.is_on.load(Ordering::Relaxed) { self.recorder.lock().clone() } else { None }
    }

    pub(crate) fn attach(&self, recorder: Arc<Recorder>) -> Result<()> {
        let mut slot = self.recorder.lock();
        ensure!(slot.is_none(), Argument, "the device has a profiler running already");
        *slot = Some(recorder);
        self.is_on.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Removes `recorder`, if it is still the one.
    pub(crate) fn detach(&self, recorder: &Arc<Recorder>) {
        let mut slot = self.recorder.lock();
        if slot.take_if(|known| Arc::ptr_eq(known, recorder)).is_some() {
            self.is_on.store(false, Ordering::Relaxed);
        }
    }
}
