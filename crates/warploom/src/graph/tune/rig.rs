//! Measures candidates on a stage: their time from a cold cache, or their energy.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sample::median;
use super::stage::Stage;
use super::{Built, energy};
use crate::backend::{DeviceKind, Meter, padded};
use crate::error::Result;
use crate::runtime::{Block, Objective};

/// More than any GPU's cache. Clearing it before a run also lets the host get ahead of the device.
const BALLAST: usize = 128 << 20;

/// A candidate that takes this many times as long as the best is not timed closely.
const HOPELESS: f64 = 1.5;

/// A candidate is timed this many more times, or for this many seconds.
const MORE_RUNS: f64 = 6.0;
const MORE_SECONDS: f64 = 0.02;

pub(super) struct Rig<'a> {
    pub(super) stage: Stage<'a>,
    ballast: Option<(Block, usize)>,
    /// If the objective is energy.
    meter: Option<Arc<dyn Meter>>,
    /// The default's seconds on a warm card.
    warm: f64,
}

impl<'a> Rig<'a> {
    pub(super) fn new(stage: Stage<'a>, objective: Objective) -> Result<Self> {
        let settings = &stage.engine.settings;
        let is_card = matches!(settings.info.kind, DeviceKind::Discrete | DeviceKind::Integrated);
        let bytes = padded(BALLAST.min(stage.engine.runtime.pool.capacity() / 16));
        let ballast =
            is_card.then(|| stage.stream.allocate(bytes)).transpose()?.map(|block| (block, bytes));
        let meter = (objective == Objective::Energy).then(|| settings.meter()).flatten();
        Ok(Self { stage, ballast, meter, warm: f64::INFINITY })
    }

    /// The seconds of each of this many runs, from the caller's values and a cold cache.
    fn times(&self, built: &Built, runs: usize) -> Result<Vec<f64>> {
        let run = |_| {
            self.stage.reset(false)?;
            if let Some((ballast, bytes)) = &self.ballast {
                self.stage.stream.submit([(ballast, true)], 0, |queue, held| {
                    self.stage.engine.gpu().clear(queue, held[0].region().part(0, *bytes))
                })?;
            }
            self.stage.queue(built, true)
        };
        let stamps = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
        stamps
            .iter()
            .flatten()
            .map(|stamps| self.stage.engine.settings.memory.elapsed(stamps))
            .collect()
    }

    /// The seconds or the joules of a run. `best` is the least so far.
    pub(super) fn cost(&self, built: &Built, best: f64) -> Result<f64> {
        let mut times = self.times(built, 1)?;
        let more = (MORE_SECONDS / times[0])
            .min(if times[0] > HOPELESS * best && self.meter.is_none() { 1.0 } else { MORE_RUNS });
        times.extend(self.times(built, more as usize)?);
        let (seconds, Some(meter)) = (median(times.clone()), &self.meter) else {
            return Ok(median(times));
        };

        // One batch runs while the next is queued, so that the card never idles.
        let (runs, mut running) = ((0.005 / seconds).clamp(1.0, 256.0) as usize, None);
        let watts = energy::watts(&**meter, || {
            (0..runs).try_for_each(|_| {
                self.stage.reset(false).and_then(|()| self.stage.queue(built, false)).map(drop)
            })?;
            running.replace(self.stage.stream.waiter()).map_or(Ok(()), |wait| wait())
        })?;
        Ok(watts * seconds)
    }

    /// Keeps a card busy for this long.
    pub(super) fn warm_up(&mut self, default: &Built, period: Duration) -> Result<()> {
        let start = Instant::now();
        while self.ballast.is_some() && start.elapsed() < period {
            let runs = (0.01 / self.warm).clamp(1.0, 16.0) as usize;
            self.warm = median(self.times(default, runs)?);
        }
        Ok(())
    }

    /// Brings a card back to speed, if it has slowed down while the host compiled.
    pub(super) fn rewarm(&mut self, default: &Built) -> Result<()> {
        let (start, mut latest) = (Instant::now(), self.warm);
        while self.ballast.is_some() && start.elapsed() < Duration::from_millis(200) {
            latest = median(self.times(default, (0.002 / self.warm).clamp(1.0, 3.0) as usize)?);
            if latest <= 1.03 * self.warm {
                return Ok(());
            }
        }
        // It is as warm as it gets.
        self.warm = latest;
        Ok(())
    }
}
