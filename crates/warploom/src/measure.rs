//! What a device reaches when nothing else holds it back.

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::backend::Driver;
use crate::cpu::{spread, vectorized};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::{Grid, Kernel};

/// How long a measurement runs. An idle card takes about half of this to raise its clocks.
const PERIOD: Duration = Duration::from_secs(1);

/// A run this long hides what it costs to start it and to wait for it.
const LONG_ENOUGH: Duration = Duration::from_millis(30);

/// A device's measured limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ceilings {
    /// Bytes a second, by [`Device::measure_bandwidth`].
    pub bandwidth: f64,
    /// Operations a second, by [`Device::measure_peak_rate`].
    pub flop_rate: f64,
}

impl Device {
    /// Measured once, on a twin of the device, so that its own pool and counts stay as they are. There are
    /// none if its memory limit leaves no room for buffers that are larger than a cache.
    pub(crate) fn ceilings(&self) -> Option<Ceilings> {
        let (engine, mut known) = (self.engine(), *self.0.ceilings.lock());
        let room = engine.runtime.pool.capacity().saturating_sub(self.memory_stats().reserved);
        if known.is_none() {
            let twin = Self::try_with(engine.settings.twin()).ok();
            let twin = twin.filter(|twin| 2 * twin.copy_bytes() <= room)?;
            known = Some([twin.measure_bandwidth().ok()?, twin.measure_peak_rate().ok()?]);
            *self.0.ceilings.lock() = known;
        }
        known.map(|[bandwidth, flop_rate]| Ceilings { bandwidth, flop_rate })
    }

    fn copy_bytes(&self) -> usize {
        let share = self.info().memory.map_or(usize::MAX, |memory| memory / 16);
        share.min(1 << 30).min(self.engine().settings.limits.binding_bytes)
    }

    /// Measures how many bytes a second a copy reads and writes, in a buffer far larger than any
    /// cache. It takes about a second, and up to 2 GiB, for which a memory limit must leave room.
    pub fn measure_bandwidth(&self) -> Result<f64> {
        let bytes = self.copy_bytes();
        let source = self.ones([bytes / 4], DType::F32)?;
        source.eval()?;
        let rate = self.best_rate(|copies| (0..copies).try_for_each(|_| source.copy()?.eval()))?;
        Ok(rate * 2.0 * bytes as f64)
    }

    /// Measures how many `f32` operations a second it does without matrix units, counting a fused
    /// multiply-add as two. It takes about a second.
    pub fn measure_peak_rate(&self) -> Result<f64> {
        const TURNS: usize = 4096;
        if self.info().driver == Driver::Cpu {
            let chains = |runs| {
                spread(runs, 1, &|runs| runs.for_each(|_| multiply_and_add(TURNS)));
                Ok(())
            };
            return Ok(self.best_rate(chains)? * (2 * CHAINS * TURNS) as f64);
        }
        let (kernel, mut sink) =
            (Kernel::new(include_str!("measure.wgsl"))?, self.zeros([1], DType::F32)?);
        let rate = self.best_rate(|groups| {
            kernel
                .call()
                .output("sink", &mut sink)
                .scalar("turns", TURNS / 16)
                .scalar("factor", 0.5)
                .run(Grid::workgroups(groups))
        })?;
        Ok(rate * (2 * 256 * 16 * TURNS) as f64)
    }

    /// The most units of `work` that a second holds. Their number grows until a run is long enough.
    fn best_rate(&self, mut work: impl FnMut(usize) -> Result<()>) -> Result<f64> {
        work(1).and_then(|()| self.synchronize())?;
        let (start, mut units, mut best) = (Instant::now(), 1, 0f64);
        while start.elapsed() < PERIOD {
            let begun = Instant::now();
            work(units).and_then(|()| self.synchronize())?;
            best = best.max(units as f64 / begun.elapsed().as_secs_f64());
            units *= if begun.elapsed() < LONG_ENOUGH { 2 } else { 1 };
        }
        Ok(best)
    }
}

/// Enough independent sums to keep the widest SIMD units busy, and few enough for AVX2's registers.
const CHAINS: usize = 96;

fn multiply_and_add(turns: usize) {
    let (mut sums, factor) = black_box(([1f32; CHAINS], 0.5));
    black_box(vectorized(
        #[inline(always)]
        move || {
            for _ in 0..turns {
                for sum in &mut sums {
                    *sum = sum.mul_add(factor, factor);
                }
            }
            sums
        },
    ));
}
