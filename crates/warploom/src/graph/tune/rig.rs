//! Runs candidates on scratch buffers: once to check them against the default, and then to measure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sample::{noise, sample, zeros};
use super::{Built, Operand, Problem, energy};
use crate::backend::{DeviceKind, Handle, Meter, padded};
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::graph::Engine;
use crate::graph::execute::{issue, regions, whole};
use crate::op::Verify;
use crate::runtime::{Block, Held, KernelCache, Objective, Stream, aside};

/// More than any GPU's cache. Clearing it before a run also lets the host get ahead of the device.
const BALLAST: usize = 128 << 20;

/// A candidate that takes this many times as long as the best is not timed closely.
const HOPELESS: f64 = 1.5;

/// A candidate is timed this many more times, or for this many seconds.
const MORE_RUNS: f64 = 6.0;
const MORE_SECONDS: f64 = 0.02;

pub(super) struct Rig<'a> {
    engine: &'a Engine,
    stream: &'a Stream,
    kernels: &'a KernelCache,
    slots: Vec<Slot<'a>>,
    ballast: Option<(Block, usize)>,
    /// If the objective is energy.
    meter: Option<Arc<dyn Meter>>,
    /// The default's seconds on a warm card.
    warm: f64,
}

struct Slot<'a> {
    operand: &'a Operand<'a>,
    /// What a checked run starts from, where the caller's values would let a wrong candidate pass.
    stand_in: Option<Block>,
    /// What is written instead of the caller's buffer.
    scratch: Option<Block>,
    /// What the default left there, and how to compare with it.
    expected: Option<(Block, Verify)>,
}

impl Slot<'_> {
    fn start(&self) -> &Block {
        self.stand_in.as_ref().unwrap_or(self.operand.block)
    }
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2]
}

/// A few roundings of a long sum, in any order.
fn usual_tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::BF16 => 2e-2,
        DType::F16 => 4e-3,
        DType::F32 => 1e-4,
        _ => 1e-11,
    }
}

impl<'a> Rig<'a> {
    /// Runs the default, to have something to check against.
    pub(super) fn new(
        engine: &'a Engine,
        stream: &'a Stream,
        kernels: &'a KernelCache,
        problem: &'a Problem<'a>,
        objective: Objective,
        default: &Built,
    ) -> Result<Self> {
        let (settings, mut slots) = (&engine.settings, Vec::new());
        for (operand @ &Operand { block, dtype, count, writes, is_fresh }, seed) in
            problem.operands.iter().zip(0..)
        {
            // An output may hold the right values already, and an input may be a mere placeholder.
            let is_flat = || {
                let values = sample(stream, block, dtype, count)?;
                Ok(count > 1 && values.iter().all(|it| *it == values[0] || !it.is_finite()))
            };
            let stand_in = match dtype.is_float() {
                true if writes || is_flat()? => {
                    Some(noise(stream, &*settings.memory, dtype, count, seed)?)
                }
                false if is_fresh => Some(zeros(stream, operand.bytes())?),
                _ => None,
            };
            let scratch = writes.then(|| stream.allocate(operand.bytes())).transpose()?;
            slots.push(Slot { operand, stand_in, scratch, expected: None });
        }
        let is_card = matches!(settings.info.kind, DeviceKind::Discrete | DeviceKind::Integrated);
        let bytes = padded(BALLAST.min(engine.runtime.pool.capacity() / 16));
        let ballast =
            is_card.then(|| stream.allocate(bytes)).transpose()?.map(|block| (block, bytes));
        let meter = (objective == Objective::Energy).then(|| settings.meter()).flatten();
        let mut rig = Self { engine, stream, kernels, slots, ballast, meter, warm: f64::INFINITY };

        rig.expect(default, problem.tolerance)?;
        let mut is_changed = false;
        for index in 0..rig.slots.len() {
            let slot = &rig.slots[index];
            if slot.stand_in.is_none() && rig.matches(slot.start(), &slot.expected)? == Some(true) {
                rig.slots[index].stand_in = Some(zeros(stream, slot.operand.bytes())?);
                is_changed = true;
            }
        }
        if is_changed {
            rig.expect(default, problem.tolerance)?;
        }
        ensure!(rig.agrees(default)?, Argument, "its result differs from one run to the next");
        Ok(rig)
    }

    fn expect(&mut self, default: &Built, tolerance: Option<f64>) -> Result<()> {
        self.reset(|slot| Some(slot.start()))?;
        self.run(default)?;
        for Slot { operand, scratch, expected, .. } in &mut self.slots {
            let Operand { dtype, count, .. } = **operand;
            let Some(scratch) = scratch else { continue };
            let result = std::mem::replace(scratch, self.stream.allocate(count * dtype.size())?);
            let values = if dtype.is_float() {
                sample(self.stream, &result, dtype, count)?
            } else {
                Vec::new()
            };
            // The median, since one huge value would lift a mean past all the others.
            let magnitudes: Vec<f64> =
                values.iter().map(|it| it.abs()).filter(|it| it.is_finite() && *it > 0.0).collect();
            let floor = if magnitudes.is_empty() { 0.0 } else { median(magnitudes) };
            *expected = Some((
                result,
                Verify::new(dtype, count, tolerance.unwrap_or(usual_tolerance(dtype)), floor),
            ));
        }
        Ok(())
    }

    /// Copies what `source` gives into each scratch buffer.
    fn reset(&self, source: impl for<'b> Fn(&'b Slot) -> Option<&'b Block>) -> Result<()> {
        for slot in &self.slots {
            let (Some(from), Some(to)) = (source(slot), &slot.scratch) else { continue };
            self.stream.submit([(from, false), (to, true)], 0, |queue, held| {
                let [from, to] =
                    [0, 1].map(|at| held[at].region().part(0, padded(slot.operand.bytes())));
                self.engine.settings.memory.copy(queue, from, to)
            })?;
        }
        Ok(())
    }

    /// Queues one run. If it `is_timed`, it gives the timestamps around that.
    fn queue(&self, built: &Built, is_timed: bool) -> Result<Option<[Handle; 2]>> {
        let scratch = if let Built::Gpu { scratch, .. } = built {
            Some(self.stream.allocate(*scratch)?)
        } else {
            None
        };
        let blocks = self
            .slots
            .iter()
            .map(|slot| (slot.scratch.as_ref().unwrap_or(slot.start()), slot.operand.writes));
        let blocks = blocks.chain(scratch.iter().map(|block| (block, true)));
        let work = |queue: &Handle, held: &[Held]| match built {
            Built::Gpu { commands, .. } => issue(self.engine.gpu(), queue, commands, held),
            Built::Cpu(interpret) => {
                let bindings = whole(self.slots.iter().map(|slot| slot.operand.bytes()));
                aside(|| interpret(&regions(held, &bindings)))
            }
        };
        if is_timed {
            return self.stream.submit_stamped(blocks, work).map(Some);
        }
        // A mark ends any burst, within which a launch that is refused would be a failure of the device.
        self.stream.separate(false)?;
        self.stream.submit(blocks, 0, work).map(|_| None)
    }

    fn run(&self, built: &Built) -> Result<()> {
        self.queue(built, false).map(drop)
    }

    /// Whether `block` holds what is `expected`, if anything is.
    fn matches(&self, block: &Block, expected: &Option<(Block, Verify)>) -> Result<Option<bool>> {
        let Some((expected, verify)) = expected else { return Ok(None) };
        let (blocks, mut word) = ([(block, false), (expected, false)], [0; 4]);
        let Some(backend) = self.engine.settings.backend.as_deref() else {
            self.stream.submit(blocks, 0, |_, held| {
                word[0] = u8::from(!verify.cpu(&Host::new(held)));
                Ok(())
            })?;
            return Ok(Some(word == [0; 4]));
        };
        let (commands, _) = self.engine.commands(self.kernels, verify.plan(), blocks.len())?;
        let flag = self.stream.allocate(word.len())?;
        self.stream.submit(blocks.into_iter().chain([(&flag, true)]), 0, |queue, held| {
            backend.clear(queue, held[2].region().part(0, word.len()))?;
            issue(backend, queue, &commands, held)
        })?;
        self.stream.download(&flag, 0, &mut word)?;
        Ok(Some(word == [0; 4]))
    }

    fn agrees(&self, built: &Built) -> Result<bool> {
        self.reset(|slot| Some(slot.start()))?;
        self.run(built)?;
        let mut written =
            self.slots.iter().filter_map(|slot| Some((slot.scratch.as_ref()?, &slot.expected)));
        written.try_fold(true, |all, (block, expected)| {
            Ok(all && self.matches(block, expected)? == Some(true))
        })
    }

    pub(super) fn check(&self, built: &Built) -> Result<()> {
        ensure!(self.agrees(built)?, Argument, "its result differs from the default's");
        Ok(())
    }

    /// The check is also the candidate's warm-up.
    pub(super) fn trial(&self, built: &Built, best: f64) -> Result<f64> {
        self.check(built).and_then(|()| self.cost(built, best))
    }

    /// The seconds of each of this many runs, from the caller's values and a cold cache.
    fn times(&self, built: &Built, runs: usize) -> Result<Vec<f64>> {
        let run = |_| {
            self.reset(|slot| (!slot.operand.is_fresh).then_some(slot.operand.block))?;
            if let Some((ballast, bytes)) = &self.ballast {
                self.stream.submit([(ballast, true)], 0, |queue, held| {
                    self.engine.gpu().clear(queue, held[0].region().part(0, *bytes))
                })?;
            }
            self.queue(built, true)
        };
        let stamps = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
        stamps.iter().flatten().map(|stamps| self.engine.settings.memory.elapsed(stamps)).collect()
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
            (0..runs).try_for_each(|_| self.run(built))?;
            running.replace(self.stream.waiter()).map_or(Ok(()), |wait| wait())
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
