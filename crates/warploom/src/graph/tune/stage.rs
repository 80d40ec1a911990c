//! The buffers that candidates run on, and the check of what they leave there.
//!
//! A user's kernel reads only its caller's values, since made-up ones could keep a loop from ending. What
//! a kernel only writes starts as noise, so that an element which is skipped shows.

use super::sample::{noise, sample, typical};
use super::{Built, Operand, Problem};
use crate::backend::{Handle, padded};
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::graph::Engine;
use crate::graph::dispatch::{issue, regions, whole};
use crate::op::{Margin, Verify};
use crate::runtime::{Block, Held, KernelCache, Stream, aside};

pub(super) struct Stage<'a> {
    pub(super) engine: &'a Engine,
    pub(super) stream: &'a Stream,
    kernels: &'a KernelCache,
    slots: Vec<Slot<'a>>,
}

struct Slot<'a> {
    operand: &'a Operand<'a>,
    /// What a run starts from instead of the caller's values.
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

/// A few roundings of a long sum, in any order.
fn usual_tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::E5M2 => 0.25,
        DType::E4M3 => 0.125,
        DType::BF16 => 2e-2,
        DType::F16 => 4e-3,
        DType::F32 => 1e-4,
        _ => 1e-11,
    }
}

impl<'a> Stage<'a> {
    /// Runs the default, to have something to check against.
    pub(super) fn new(
        engine: &'a Engine,
        stream: &'a Stream,
        kernels: &'a KernelCache,
        problem: &'a Problem<'a>,
        default: &Built,
    ) -> Result<Self> {
        let mut slots = Vec::new();
        for (operand @ &Operand { block, dtype, count, reads, writes }, seed) in
            problem.operands.iter().zip(0..)
        {
            // All zeros or all ones would hide most mistakes, and run faster than real data.
            let is_flat = || {
                let values = sample(stream, block, dtype, count)?;
                Ok(values.len() > 1 && values.iter().all(|it| *it == values[0] || !it.is_finite()))
            };
            let is_replaced = !reads || (problem.is_op && is_flat()?);
            let stand_in = is_replaced
                .then(|| noise(stream, &*engine.settings.memory, dtype, count, seed))
                .transpose()?;
            let scratch = writes.then(|| stream.allocate(operand.bytes())).transpose()?;
            slots.push(Slot { operand, stand_in, scratch, expected: None });
        }
        let mut stage = Self { engine, stream, kernels, slots };
        stage.expect(default, problem)?;
        ensure!(
            stage.agrees(default)?,
            Argument,
            "its result differs from one run to the next, so no candidate can be checked"
        );
        ensure!(
            problem.is_op || stage.is_telling()?,
            Argument,
            "on these values it changes nothing, or makes zeros of zeros, so a wrong candidate would pass; tune it on real data"
        );
        Ok(stage)
    }

    fn expect(&mut self, default: &Built, problem: &Problem) -> Result<()> {
        self.reset(true)?;
        self.queue(default, false)?;
        for Slot { operand, scratch, expected, .. } in &mut self.slots {
            let (Operand { block, dtype, count, reads, .. }, Some(scratch)) = (*operand, scratch)
            else {
                continue;
            };
            let result = std::mem::replace(scratch, self.stream.allocate(operand.bytes())?);
            let values = sample(self.stream, &result, *dtype, *count)?;
            let starts = reads.then(|| sample(self.stream, block, *dtype, *count)).transpose()?;
            let (usual, stated) = (usual_tolerance(*dtype), problem.tolerance);
            let margin = Margin {
                tolerance: stated.filter(|it| !problem.is_op || *it > usual).unwrap_or(usual),
                floor: typical(values.iter().copied()),
                change_floor: starts
                    .map(|starts| typical(values.iter().zip(starts).map(|(a, b)| a - b))),
            };
            *expected = Some((result, Verify::matching(*dtype, *count, &margin)));
        }
        Ok(())
    }

    /// Whether the default's result could tell a right candidate from one that does nothing, or anything linear.
    fn is_telling(&self) -> Result<bool> {
        let is_blank = |slot: &Slot, block| {
            self.holds(&Verify::blank(slot.operand.dtype, slot.operand.count), &[block])
        };
        let mut read = self.slots.iter().filter(|slot| slot.operand.reads);
        let reads_blank = read.try_fold(false, |any, slot| {
            Ok::<_, crate::error::Error>(any || is_blank(slot, slot.start())?)
        })?;
        for slot in &self.slots {
            let Some((result, verify)) = &slot.expected else { continue };
            let is_idle = self.holds(verify, &[slot.start(), result, slot.start()])?;
            if !(is_idle || (reads_blank && is_blank(slot, result)?)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives the scratch buffers their starting values: `all`, or those that the kernel reads.
    pub(super) fn reset(&self, all: bool) -> Result<()> {
        for slot in self.slots.iter().filter(|slot| all || slot.operand.reads) {
            let Some(scratch) = &slot.scratch else { continue };
            self.stream.submit([(slot.start(), false), (scratch, true)], 0, |queue, held| {
                let [from, to] =
                    [0, 1].map(|at| held[at].region().part(0, padded(slot.operand.bytes())));
                self.engine.settings.memory.copy(queue, from, to)
            })?;
        }
        Ok(())
    }

    /// Queues one run. If it `is_timed`, it gives the timestamps around that.
    pub(super) fn queue(&self, built: &Built, is_timed: bool) -> Result<Option<[Handle; 2]>> {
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

    fn holds(&self, verify: &Verify, buffers: &[&Block]) -> Result<bool> {
        let (blocks, mut word) = (buffers.iter().map(|&block| (block, false)), [0; 4]);
        let Some(backend) = self.engine.settings.backend.as_deref() else {
            self.stream.submit(blocks, 0, |_, held| {
                word[0] = u8::from(!verify.cpu(&Host::new(held)));
                Ok(())
            })?;
            return Ok(word == [0; 4]);
        };
        let (commands, _) = self.engine.commands(self.kernels, verify.plan(), buffers.len())?;
        let flag = self.stream.allocate(word.len())?;
        self.stream.submit(blocks.chain([(&flag, true)]), 0, |queue, held| {
            backend.clear(queue, held[buffers.len()].region().part(0, word.len()))?;
            issue(backend, queue, &commands, held)
        })?;
        self.stream.download(&flag, 0, &mut word)?;
        Ok(word == [0; 4])
    }

    fn agrees(&self, built: &Built) -> Result<bool> {
        self.reset(true)?;
        self.queue(built, false)?;
        self.slots.iter().try_fold(true, |all, slot| match (&slot.scratch, &slot.expected) {
            (Some(got), Some((want, verify))) if all => {
                self.holds(verify, &[got, want, slot.start()])
            }
            _ => Ok(all),
        })
    }

    /// It is also the candidate's warm-up.
    pub(super) fn check(&self, built: &Built) -> Result<()> {
        ensure!(self.agrees(built)?, Argument, "its result differs from the default's");
        Ok(())
    }
}
