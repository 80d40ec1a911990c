//! Tells a steady loop from sizes that drift.
//!
//! Between two turns of a loop at the same place, the mean request is the same however many turns lie
//! between. So a request that keeps missing with such spacing, and with as much in use, is a loop's.

use std::collections::VecDeque;

/// The misses that are remembered.
const MEMORY: usize = 1024;

/// What a miss has in common with the one at the same place of another turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Request {
    pub(super) bytes: usize,
    pub(super) in_use: usize,
    /// There was room, but another lane's work still used it.
    pub(super) is_only_busy: bool,
}

#[derive(Clone, Copy)]
struct Miss {
    request: Request,
    /// How many requests were served before it, and their bytes.
    count: u64,
    sum: u128,
}

#[derive(Default)]
pub(super) struct Rhythm {
    count: u64,
    sum: u128,
    misses: VecDeque<Miss>,
}

impl Rhythm {
    pub(super) fn served(&mut self, bytes: usize) {
        (self.count, self.sum) = (self.count + 1, self.sum + bytes as u128);
    }

    /// Notes a miss, and tells on how many earlier turns of a loop it was one too.
    pub(super) fn missed(&mut self, request: Request) -> usize {
        let Self { count, sum, .. } = *self;
        let alike = self.misses.iter().filter(|it| it.request == request && it.count < count);
        let mut means: Vec<f64> =
            alike.map(|it| (sum - it.sum) as f64 / (count - it.count) as f64).collect();
        means.sort_by(f64::total_cmp);
        self.misses.truncate(MEMORY - 1);
        self.misses.push_front(Miss { request, count, sum });
        means.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0)
    }
}
