//! The op that counts rows into bins. A line through the edges tells most values' bins; one that is near an edge is
//! compared with it, so the counts are exact.

use crate::backend::{Limits, THREADS};
use crate::codegen::Launch;
use crate::cpu::{GRAIN, Host, Value, collect, pieces, scratch, try_each_chunk};
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::op::{Candidate, Loads, Op, Plan, Task};
use crate::ops::stats::lines::{has_room, sizes};
use crate::ops::stats::tally::{self, COUNTS};

/// Its operands are the rows and the edges.
pub(super) struct Bins {
    edges: Vec<f64>,
    /// A value times `scale`, plus `shift`, is within `margin` of its bin. A scale of zero tells nothing.
    scale: f64,
    shift: f64,
    margin: f64,
    loads: Loads,
}

impl Bins {
    /// The edges are values of `lane`, and rise.
    pub(super) fn new(edges: Vec<f64>, lane: DType, loads: Loads) -> Self {
        let (bins, rounded) = (edges.len() - 1, |x: f64| super::rounded(x, lane));
        let scale = rounded(bins as f64 / (edges[bins] - edges[0]));
        let shift = rounded(-edges[0] * scale);
        let miss = |(bin, edge): (usize, &f64)| (edge * scale + shift - bin as f64).abs();
        let rounding = (bins as f64 + shift.abs()) * 8.0 / (1u64 << lane.fraction_bits()) as f64;
        let margin = edges.iter().enumerate().map(miss).fold(0.0, f64::max) + rounding;
        let is_normal =
            if lane == DType::F32 { (scale as f32).is_normal() } else { scale.is_normal() };
        let is_useful = is_normal && margin < bins as f64;
        let [scale, shift, margin] = if is_useful { [scale, shift, margin] } else { [0.0; 3] };
        Self { edges, scale, shift, margin, loads }
    }

    fn count(&self) -> usize {
        self.edges.len() - 1
    }

    #[inline(always)]
    fn of(&self, value: f64) -> Option<usize> {
        let (last, guess) = (self.count() - 1, value * self.scale + self.shift);
        let bin = |place: f64| (place as i64).clamp(0, last as i64) as usize;
        let (least, most) = match self.scale == 0.0 {
            true => (0, last),
            false => (bin(guess - self.margin), bin(guess + self.margin)),
        };
        (self.edges[0] <= value && value <= self.edges[last + 1])
            .then(|| least + self.edges[least + 1..most + 1].partition_point(|&edge| edge <= value))
    }

    fn on_cpu<T: Value>(&self, task: &Task, host: &Host, counts: &mut [i64]) -> Result<()> {
        let (rows, [count, length], bins) =
            (&task.operands[0], sizes(&task.operands[0]), self.count());
        let span = length.div_ceil(rayon::current_num_threads().div_ceil(count)).max(GRAIN);
        let tally = |start: usize, length: usize| {
            let (mut reader, mut counts) = (host.reader(rows), scratch::<i64>(bins)?);
            for piece in pieces(start..start + length, reader.block()) {
                let values = reader.read::<T>(piece).iter();
                values.filter_map(|&it| self.of(f64::nearest(it))).for_each(|bin| counts[bin] += 1);
            }
            Result::<_>::Ok(counts)
        };
        try_each_chunk(counts, bins, GRAIN.div_ceil(length), |row, counts| {
            let part = |(): &mut (), at: usize| {
                tally(row * length + at * span, span.min(length - at * span))
            };
            counts.fill(0);
            for part in collect(length.div_ceil(span), 1, || (), part) {
                counts.iter_mut().zip(part?).for_each(|(count, it)| *count += it);
            }
            Ok(())
        })
    }
}

impl Op for Bins {
    fn name(&self) -> &'static str {
        "histogram"
    }

    fn loads(&self, _: usize) -> Loads {
        self.loads
    }

    fn candidates(&self, _: &Task, limits: &Limits) -> Vec<Candidate> {
        let bins = self.count().next_power_of_two().max(256);
        let shared = has_room(limits, bins, 0)
            .then(|| Candidate::new("histogram", &[("BINS", bins as u32)]));
        shared.into_iter().chain([Candidate::new("histogram", &[("BINS", 1)])]).collect()
    }

    fn plan(&self, Task { operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (rows, words, shared) = (&operands[0], store.count(), candidate.size("BINS"));
        let span = tally::span_of(sizes(rows), 16 * shared.max(THREADS as usize));
        let mut count = tally::launch("histogram", rows, span, shared);
        count.body(include_str!("count.wgsl")).constant("SHARED", (shared > 1).into());
        count
            .word("bins", self.count())
            .real("low", self.edges[0])
            .real("high", self.edges[self.count()]);
        count.real("scale", self.scale).real("shift", self.shift).real("margin", self.margin);
        count.port("load_edge", operands[1].clone(), 1).scratch(COUNTS);
        let groups = words.div_ceil(THREADS as usize);
        let mut emit = Launch::new("histogram_emit", Lane::I64, &[("THREADS", THREADS)], groups);
        emit.body(include_str!("emit.wgsl"))
            .index("words", words)
            .port("store", store, 1)
            .scratch(COUNTS);
        Plan::sharing(vec![tally::clear(words), count, emit], words * size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        host.fill(&task.store, |host, counts| match task.operands[0].lane() {
            Lane::F64 => self.on_cpu::<f64>(task, host, counts),
            _ => self.on_cpu::<f32>(task, host, counts),
        })
    }
}
