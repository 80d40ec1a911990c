//! The elements that would have given ranks, found without a sort: from the highest digit down, each pass counts the
//! keys that begin as a rank's own does, and so learns its next digit.

use crate::backend::{Limits, THREADS};
use crate::codegen::Launch;
use crate::cpu::{GRAIN, Host, Value, scratch, try_each_chunk};
use crate::dtype::Lane;
use crate::error::Result;
use crate::op::{Candidate, Loads, Op, Plan, Task};
use crate::ops::stats::keys::Keys;
use crate::ops::stats::lines::sizes;
use crate::ops::stats::scan::define_sum_before;
use crate::ops::stats::tally::{self, COUNTS};

/// The numbers of ranks that there are kernels for. The bins of the most fit any device's shared memory.
const WIDTHS: [usize; 3] = [3, 7, 15];

/// The words of a rank's state in `state.wgsl`, which has a digit for each thread.
const STATE: usize = 8 + THREADS as usize;

/// Gives `[rows, ranks]` of the floats in `[rows, length]`.
pub(super) struct Select {
    keys: Keys,
    pub(super) ranks: Vec<usize>,
    loads: Loads,
}

impl Select {
    /// The op, unless a sort is better: for many ranks, or rows shorter than their states. It may repeat the last rank.
    pub(super) fn new(keys: Keys, ranks: &[usize], length: usize, loads: Loads) -> Option<Self> {
        let mut op = Self { keys, ranks: ranks.to_vec(), loads };
        op.ranks.resize(WIDTHS.into_iter().find(|&width| width >= ranks.len())?, *ranks.last()?);
        (op.words() <= length).then_some(op)
    }

    fn levels(&self) -> usize {
        self.keys.bits().len().div_ceil(8)
    }

    /// Those of a row's states.
    fn words(&self) -> usize {
        self.levels() * self.ranks.len() * STATE
    }

    fn on_cpu<T: Value>(&self, task: &Task, host: &mut Host) -> Result<()> {
        let (rows, [_, length]) = (&task.operands[0], sizes(&task.operands[0]));
        let mut rising = self.ranks.clone();
        rising.sort_unstable();
        rising.dedup();
        host.fill(&task.store, |host, found: &mut [T]| {
            try_each_chunk(found, self.ranks.len(), GRAIN.div_ceil(length), |row, found| {
                let (mut values, mut settled) = (scratch::<T>(length)?, 0);
                host.reader(rows).read_into(row * length, &mut values);
                for &rank in &rising {
                    values[settled..]
                        .select_nth_unstable_by_key(rank - settled, |&it| self.keys.of(it));
                    settled = rank + 1;
                }
                found.iter_mut().zip(&self.ranks).for_each(|(found, &rank)| *found = values[rank]);
                Ok(())
            })
        })
    }
}

impl Op for Select {
    fn name(&self) -> &'static str {
        "quantile"
    }

    fn loads(&self, _: usize) -> Loads {
        self.loads
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("select", &[])]
    }

    fn plan(&self, Task { operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (rows, width, threads) = (&operands[0], self.ranks.len(), THREADS as usize);
        let (words, span) =
            (sizes(rows)[0] * self.words(), tally::span_of(sizes(rows), 16 * threads));
        let ranks: Vec<_> = self.ranks.iter().map(|&rank| rank as f64).collect();
        let mut launches = vec![tally::clear(words)];
        for level in 0..self.levels() {
            let mut count = tally::launch("select_count", rows, span, width * threads);
            count.body(include_str!("count.wgsl"));
            let mut narrow =
                Launch::new("select_narrow", rows.lane(), &candidate.parameters, store.count());
            define_sum_before(&mut narrow, Lane::U32, threads);
            narrow.body(include_str!("narrow.wgsl")).array("ranks", Lane::U32, &ranks);
            narrow.port("store", store.clone(), 1).unrolled();
            for mut launch in [count, narrow] {
                self.keys.define(&mut launch);
                launch
                    .body(include_str!("state.wgsl"))
                    .constant("RANKS", width as u32)
                    .scratch(COUNTS);
                launch.word("level", level).word("levels", self.levels());
                launch.word("shift", self.keys.bits().end as usize - 8 * (level + 1));
                launches.push(launch);
            }
        }
        Plan::sharing(launches, words * size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        match task.operands[0].lane() {
            Lane::F64 => self.on_cpu::<f64>(task, host),
            _ => self.on_cpu::<f32>(task, host),
        }
    }
}
