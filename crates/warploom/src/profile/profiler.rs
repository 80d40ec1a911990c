//! Starting a profile, and putting it together.

use std::fmt;
use std::sync::Arc;

use super::{CacheProfile, Profile, advice};
use crate::device::Device;
use crate::error::Result;
use crate::options::conversions;
use crate::runtime::{Activity, KernelStats, Log, Recorder, Sampler};

/// The options of [`Device::profiler`]. `()` converts to the defaults.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Profiling {
    ceilings: bool,
    spans: usize,
}

impl Default for Profiling {
    fn default() -> Self {
        Self { ceilings: true, spans: 100_000 }
    }
}

impl Profiling {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the profile has [`Ceilings`](crate::profile::Ceilings), as it does by default. They are measured once
    /// for a device, when its first profile has ended, which takes two seconds.
    pub fn ceilings(self, ceilings: bool) -> Self {
        Self { ceilings, ..self }
    }

    /// How many of the latest spans the timeline keeps, at some 60 bytes each. The default is 100,000.
    pub fn timeline(self, spans: usize) -> Self {
        Self { spans, ..self }
    }
}

conversions!(Profiling, ());

/// Records what a device does, from any thread and on any stream, until it is finished or dropped.
#[must_use = "a profiler that is dropped gives no profile"]
pub struct Profiler {
    device: Device,
    options: Profiling,
    recorder: Arc<Recorder>,
    sampler: Option<Sampler>,
    before: KernelStats,
}

impl Device {
    /// Waits for the work that has been queued, and starts a [`Profile`]. A device has one profiler at a time.
    pub fn profiler(&self, options: impl Into<Profiling>) -> Result<Profiler> {
        let (engine, options) = (self.engine(), options.into());
        let start = || {
            let meter = engine.settings.meter();
            self.synchronize()?;
            let recorder = Recorder::new(
                &engine.default_stream,
                engine.settings.backend.is_some(),
                options.spans,
            )?;
            engine.runtime.probe.attach(recorder.clone())?;
            let sampler = meter.and_then(|meter| Sampler::start(meter, recorder.origin));
            Ok(Profiler {
                device: self.clone(),
                options,
                recorder,
                sampler,
                before: self.kernel_stats(),
            })
        };
        start().map_err(|error: crate::error::Error| error.of("profiler"))
    }
}

impl Profiler {
    /// Waits for the work that has been queued, and gives the profile. Tensors that are still pending are
    /// not in it.
    pub fn finish(mut self) -> Result<Profile> {
        let device = &self.device;
        device.synchronize().map_err(|error| error.of("profiler"))?;
        device.engine().runtime.probe.detach(&self.recorder);
        let seconds = self.recorder.origin.elapsed().as_secs_f64();
        let (before, after) = (self.before, device.kernel_stats());
        let sensors = self.sampler.take().and_then(Sampler::finish);
        let mut profile = Profile {
            device: device.info().id(),
            card: device.info().name.clone(),
            seconds,
            cache: CacheProfile {
                hits: after.hits - before.hits,
                misses: after.misses - before.misses,
                compiled: after.compiled - before.compiled,
                loaded: after.loaded - before.loaded,
                evictions: after.evictions - before.evictions,
                compile_time: (after.compile_time - before.compile_time).as_secs_f64(),
            },
            sensors,
            ..sorted(self.recorder.finish().map_err(|error| error.of("profiler"))?)
        };
        profile.ceilings = self.options.ceilings.then(|| device.ceilings()).flatten();
        profile.advice = advice::advise(&profile, device.engine().settings.backend.is_some());
        Ok(profile)
    }
}

/// What the log has, with the kernels in the order of their times.
fn sorted(log: Log) -> Profile {
    let mut memory = log.memory();
    let Log { kernels, uploads, downloads, timeline, omitted_spans, tuning_time, .. } = log;
    let mut kernels: Vec<_> = kernels.into_iter().enumerate().collect();
    kernels.sort_by(|a, b| b.1.total.total_cmp(&a.1.total));
    let mut places = vec![0; kernels.len()];
    kernels.iter().enumerate().for_each(|(new, (old, _))| places[*old] = new);

    let mut timeline = Vec::from(timeline);
    timeline.sort_by(|a, b| a.start.total_cmp(&b.start));
    for span in &mut timeline {
        if let Activity::Kernel(place) = &mut span.activity {
            *place = places[*place];
        }
    }
    memory.iter_mut().for_each(|sample| sample.kernel = sample.kernel.map(|old| places[old]));
    let kernels = kernels.into_iter().map(|it| it.1).collect();
    Profile {
        kernels,
        uploads,
        downloads,
        memory,
        timeline,
        omitted_spans,
        tuning_time,
        ..Profile::default()
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        self.device.engine().runtime.probe.detach(&self.recorder);
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Profiler({})", self.device.info().id())
    }
}
