//! The profiler.

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warploom::Device;
use warploom::profile::{Profile, Profiler, Profiling};

use crate::device;
use crate::failure::{Result, failure};
use crate::fork::Unforked;
use crate::work::{awaited, caught, released};

/// Where a device's time goes within a with block. Printed, it is a table with advice.
///
/// Tensors that are still pending at the block's end are not in it. ceilings has the device's bandwidth and peak rate
/// measured, once, which takes two seconds. timeline is how many of the latest spans it keeps.
#[pyclass(frozen, name = "Profile", module = "warploom")]
pub(crate) struct PyProfile {
    device: Unforked<Device>,
    options: Profiling,
    running: Unforked<Mutex<Option<Profiler>>>,
    finished: Mutex<Option<Profile>>,
}

#[pymethods]
impl PyProfile {
    #[new]
    #[pyo3(signature = (device=None, *, ceilings=true, timeline=100_000))]
    fn new(
        py: Python<'_>,
        device: Option<&Bound<'_, PyAny>>,
        ceilings: bool,
        timeline: usize,
    ) -> Result<Self> {
        Ok(Self {
            device: Unforked::new(device::resolve(py, device)?),
            options: Profiling::new().ceilings(ceilings).timeline(timeline),
            running: Unforked::new(Mutex::default()),
            finished: Mutex::default(),
        })
    }

    fn __enter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, Self>> {
        let (py, Self { device, options, running, .. }) = (this.py(), this.get());
        device::synchronize(py, device.get()?.clone())?;
        let profiler = released(py, || Ok(device.get()?.profiler(*options)?))?;
        *running.get()?.lock() = Some(profiler);
        Ok(this.clone())
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, exception: &Bound<'_, PyTuple>) -> Result<()> {
        let profiler = self.running.get()?.lock().take();
        // After an exception, which may be Ctrl-C, nothing is waited for.
        let Some(profiler) = profiler.filter(|_| exception.iter().all(|it| it.is_none())) else {
            return Ok(());
        };
        let mut profile = awaited(exception.py(), true, || Ok(profiler.finish()?))?;
        // The lines would be this crate's.
        profile
            .kernels
            .iter_mut()
            .flat_map(|kernel| &mut kernel.ops)
            .for_each(|op| op.source = None);
        *self.finished.lock() = Some(profile);
        Ok(())
    }

    /// All that was measured, with times in seconds: kernels, uploads, downloads, memory, advice and more.
    fn to_dict<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let text =
            self.shown(serde_json::to_string)?.map_err(|cause| failure!(Panicked, "{cause}"))?;
        Ok(py.import("json")?.call_method1("loads", (text,))?)
    }

    /// A page with the table, a roofline and the timeline.
    fn html(&self) -> Result<String> {
        self.shown(Profile::html)
    }

    /// The timeline, for Perfetto or chrome://tracing.
    fn chrome_trace(&self) -> Result<String> {
        self.shown(Profile::chrome_trace)
    }

    fn __str__(&self) -> Result<String> {
        self.shown(Profile::to_string)
    }
}

impl PyProfile {
    fn shown<T>(&self, show: impl FnOnce(&Profile) -> T) -> Result<T> {
        let refusal = || {
            failure!(
                Unavailable,
                "a profile can be read once its with block has ended without an exception"
            )
        };
        caught(|| self.finished.lock().as_ref().map(show).ok_or_else(refusal))
    }
}
