//! Sorting on the CPU. A key and its index make one integer, so that any sort of those is stable.

use super::{Gives, Sorting};
use crate::cpu::{GRAIN, Host, Value, each_chunk, scratch, with_lane};
use crate::error::Result;
use crate::op::Task;
use crate::ops::stats::keys::Keys;
use crate::ops::stats::lines::sizes;

trait Entry:
    bytemuck::Zeroable + Copy + Ord + Send + From<u64> + std::ops::Shl<u32, Output = Self>
{
    fn with(self, index: usize) -> Self;
    fn index(self) -> u32;
}

macro_rules! entries {
    ($($ty:ty),*) => {$(
        impl Entry for $ty {
            fn with(self, index: usize) -> Self {
                self | index as Self
            }

            fn index(self) -> u32 {
                self as u32
            }
        }
    )*};
}

entries!(u64, u128);

impl Sorting {
    pub(super) fn on_cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let (rows, [_, length]) = (&task.operands[0], sizes(&task.operands[0]));
        let order = with_lane!(rows.lane(), T => match size_of::<T>() {
            4 => order::<T, u64>(self.keys, &host.packed(rows)?, length)?,
            _ => order::<T, u128>(self.keys, &host.packed(rows)?, length)?,
        });
        match self.gives {
            Gives::Indices => host.fill(&task.store, |_, indices: &mut [i64]| {
                indices.iter_mut().zip(&order).for_each(|(index, &it)| *index = it.into());
                Ok(())
            }),
            Gives::Values => {
                with_lane!(rows.lane(), T => host.fill(&task.store, |host, sorted: &mut [T]| {
                    let values = host.packed::<T>(rows)?;
                    each_chunk(sorted, GRAIN, 1, |part, sorted| {
                        for (at, value) in (part * GRAIN..).zip(sorted) {
                            *value = values[at - at % length + order[at] as usize];
                        }
                    });
                    Ok(())
                }))
            }
            Gives::Ranks => {
                let ranks = with_lane!(rows.lane(), T => ranks::<T>(self.keys, &host.packed(rows)?, &order, length)?);
                with_lane!(task.store.steps[0].lane, R => host.fill(&task.store, |_, into: &mut [R]| {
                    into.iter_mut().zip(&ranks).for_each(|(rank, &it)| *rank = R::nearest(it));
                    Ok(())
                }))
            }
        }
    }
}

/// The indices that sort each row.
fn order<T: Value, E: Entry>(keys: Keys, values: &[T], length: usize) -> Result<Vec<u32>> {
    let mut entries = scratch::<E>(values.len())?;
    for (entries, row) in entries.chunks_mut(length).zip(values.chunks(length)) {
        for (index, (entry, &value)) in entries.iter_mut().zip(row).enumerate() {
            *entry = (E::from(keys.of(value)) << 32).with(index);
        }
    }
    sort_rows(&mut entries, length);
    let mut order = scratch(values.len())?;
    order.iter_mut().zip(entries).for_each(|(index, entry)| *index = entry.index());
    Ok(order)
}

/// Halves a long row about its median, and sorts the halves side by side.
fn sort_rows<E: Entry>(entries: &mut [E], length: usize) {
    fn sort<E: Entry>(entries: &mut [E], threads: usize) {
        if threads < 2 || entries.len() < GRAIN {
            return entries.sort_unstable();
        }
        let (lower, _, upper) = entries.select_nth_unstable(entries.len() / 2);
        rayon::join(|| sort(lower, threads.div_ceil(2)), || sort(upper, threads.div_ceil(2)));
    }
    let threads = rayon::current_num_threads().div_ceil(entries.len() / length);
    each_chunk(entries, length, GRAIN.div_ceil(length), |_, row| sort(row, threads));
}

/// Twice each value's average rank.
fn ranks<T: Value>(keys: Keys, values: &[T], order: &[u32], length: usize) -> Result<Vec<u32>> {
    let mut ranks = scratch(values.len())?;
    each_chunk(&mut ranks, length, GRAIN.div_ceil(length), |row, ranks| {
        let (key, mut before) = (|&index: &u32| keys.of(values[row * length + index as usize]), 0);
        for ties in order[row * length..][..length].chunk_by(|a, b| key(a) == key(b)) {
            ties.iter()
                .for_each(|&index| ranks[index as usize] = (2 * before + ties.len() + 1) as u32);
            before += ties.len();
        }
    });
    Ok(ranks)
}
