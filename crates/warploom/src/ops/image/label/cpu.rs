//! Labelling on the CPU. Threads find, unite and paint the runs; one numbers them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Components, EARLIER_ROWS};
use crate::cpu::{BLOCK, GRAIN, Host, Reader, collect, pieces, spread, vectorized};
use crate::op::Task;
use crate::ops::image::coordinates;

/// Each run's parent, which has a lower number, or is the run itself.
struct Forest(Vec<AtomicU32>);

impl Forest {
    fn root(&self, mut run: u32) -> u32 {
        let mut parent = self.0[run as usize].load(Relaxed);
        while parent != run {
            let next = self.0[parent as usize].load(Relaxed);
            if next != parent {
                self.0[run as usize].fetch_min(next, Relaxed);
            }
            (run, parent) = (parent, next);
        }
        run
    }

    fn unite(&self, a: usize, b: usize) {
        let (mut a, mut b) = (self.root(a as u32), self.root(b as u32));
        while a != b {
            let (earlier, later) = (a.min(b), a.max(b));
            // If another thread was first, its parent must be joined instead.
            match self.0[later as usize].fetch_min(earlier, Relaxed) {
                parent if parent == later => break,
                parent => (a, b) = (earlier, self.root(parent)),
            }
        }
    }

    /// Each run's label.
    fn numbered(self) -> Vec<u32> {
        let (mut labels, mut count): (Vec<_>, _) =
            (self.0.into_iter().map(AtomicU32::into_inner).collect(), 0);
        for run in 0..labels.len() {
            let parent = labels[run] as usize;
            count += u32::from(parent == run);
            labels[run] = if parent == run { count } else { labels[parent] };
        }
        labels
    }
}

/// The columns of each run of a row.
fn runs(op: &Components, reader: &mut Reader, row: usize) -> Vec<Range<u32>> {
    let (width, mut runs) = (op.shape[3], Vec::<Range<u32>>::new());
    for piece in pieces(0..width, BLOCK) {
        let flags = reader.read::<u32>(row * width + piece.start..row * width + piece.end);
        for (flags, first) in flags.chunks(32).zip((piece.start as u32..).step_by(32)) {
            let mut bits = vectorized(
                #[inline(always)]
                || flags.iter().zip(0..32).fold(0, |bits, (flag, bit)| bits | flag << bit),
            );
            while bits != 0 {
                let start = bits.trailing_zeros();
                let end =
                    start + if op.joins_along_rows { (bits >> start).trailing_ones() } else { 1 };
                bits &= u32::MAX.checked_shl(end).unwrap_or(0);
                match runs.last_mut() {
                    Some(last) if op.joins_along_rows && last.end == first + start => {
                        last.end = first + end
                    }
                    _ => runs.push(first + start..first + end),
                }
            }
        }
    }
    runs
}

pub(super) fn run(op: &Components, task: &Task, host: &Host) {
    let [a, b, height, width] = op.shape;
    let (all, least) = (a * b * height, GRAIN.div_ceil(width));
    let rows = collect(all, least, || host.reader(&task.operands[0]), |it, row| runs(op, it, row));
    let mut count = 0;
    let firsts: Vec<_> = rows.iter().map(|runs| (count, count += runs.len()).0).collect();
    let forest = Forest((0..count as u32).map(AtomicU32::new).collect());

    let join = |row: usize| {
        let own = coordinates(row, [1, a, b, height]);
        for earlier in 0..EARLIER_ROWS {
            let step = coordinates(earlier, [1, 3, 3, 3]);
            let [i, j, y] = [1, 2, 3].map(|axis| (own[axis] + step[axis]).wrapping_sub(1));
            let touches = |side: &u32| op.contacts[*side as usize] >> earlier & 1 == 1;
            for side in (0..3).filter(touches).filter(|_| i < a && j < b && y < height) {
                let other = (i * b + j) * height + y;
                let (mut ours, mut theirs) = (0, 0);
                while let (Some(here), Some(there)) = (rows[row].get(ours), rows[other].get(theirs))
                {
                    if here.start + side < there.end + 1 && there.start + 1 < here.end + side {
                        forest.unite(firsts[row] + ours, firsts[other] + theirs);
                    }
                    *if here.end + side < there.end + 1 { &mut ours } else { &mut theirs } += 1;
                }
            }
        }
    };
    spread(all, least, &|rows| rows.for_each(join));

    let labels = forest.numbered();
    host.write(
        &task.store,
        GRAIN.next_multiple_of(width),
        || vec![0i32; width],
        |line, range, writer| {
            for row in range.start / width..range.end / width {
                line.fill(0);
                for (run, &label) in rows[row].iter().zip(&labels[firsts[row]..]) {
                    line[run.start as usize..run.end as usize].fill(label as i32);
                }
                writer.write(row * width, line);
            }
        },
    );
}
