//! Networks of minima and maxima that find one rank in each window of a block of results.
//!
//! The pixels that all of the block's windows hold are sorted once. Then the block is halved again and again, and each half
//! merges in what its own windows have in common besides, and forgets the values that can no longer have the rank. Equal
//! steps are made once, so neighbours also share their sorted rows and columns.

use std::fmt::Write;
use std::ops::Range;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// A pixel's plane, row and column, from the start of the block's first window.
pub(super) type Point = [usize; 3];

/// Its operands are the numbers of earlier steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Load(Point),
    Min(usize, usize),
    Max(usize, usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    /// In ascending order.
    pub(super) window: Vec<Point>,
    pub(super) rank: usize,
    /// The rows and the columns of results.
    pub(super) block: [usize; 2],
    /// Whether a window's greatest key matters too, since it may stand for NaN.
    pub(super) has_nan: bool,
}

pub(super) struct Network {
    pub(super) steps: Vec<Step>,
    /// For each result in row-major order: the step of its rank, and that of its greatest key or else the same again.
    pub(super) results: Vec<[usize; 2]>,
    /// Defines `network`; see `network.wgsl`.
    pub(super) wgsl: String,
}

impl Problem {
    /// The shortest of a few networks. It is made once and kept, since its text's address stands for its kernels.
    pub(super) fn network(&self) -> &'static Network {
        static MADE: Mutex<Option<FxHashMap<Problem, &'static Network>>> = Mutex::new(None);
        if let Some(network) = MADE.lock().get_or_insert_default().get(self) {
            return network;
        }
        let cuts = (0..8).map(|it| Cuts { first: 1 + it % 2, phase: [0, it / 2 % 2, it / 4] });
        let networks = cuts.map(|cuts| Builder::solve(self, cuts));
        let mut network = networks.min_by_key(|it| it.steps.len()).expect("there are cuts");
        network.wgsl = network.printed(self.block[1]);
        let mut made = MADE.lock();
        made.get_or_insert_default()
            .entry(self.clone())
            .or_insert_with(|| Box::leak(network.into()))
    }
}

/// Where a set of pixels is cut in two to be sorted. Sets that are cut along one grid have parts in common.
#[derive(Clone, Copy)]
struct Cuts {
    /// Whether rows or columns are parted first.
    first: usize,
    phase: Point,
}

struct Builder<'a> {
    problem: &'a Problem,
    cuts: Cuts,
    steps: Vec<Step>,
    numbers: FxHashMap<Step, usize>,
    results: Vec<[usize; 2]>,
}

/// What is known of the pixels that all windows of a part of the block hold.
#[derive(Default)]
struct Core {
    pixels: Vec<Point>,
    /// Those that may still have the rank, in order.
    candidates: Vec<usize>,
    /// How many were forgotten below those.
    below: usize,
    greatest: Option<usize>,
}

impl Builder<'_> {
    fn solve(problem: &Problem, cuts: Cuts) -> Network {
        let ([rows, columns], (steps, numbers)) = (problem.block, Default::default());
        let results = vec![[0; 2]; rows * columns];
        let mut builder = Builder { problem, cuts, steps, numbers, results };
        builder.refine([0..rows, 0..columns], &Core::default());
        builder.pruned()
    }

    fn step(&mut self, step: Step) -> usize {
        *self.numbers.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    fn ordered(&mut self, a: usize, b: usize) -> [usize; 2] {
        let (a, b) = (a.min(b), a.max(b));
        [self.step(Step::Min(a, b)), self.step(Step::Max(a, b))]
    }

    /// Batcher's odd-even merge, for any lengths.
    fn merged(&mut self, a: &[usize], b: &[usize]) -> Vec<usize> {
        match (a, b) {
            ([], all) | (all, []) => all.to_vec(),
            (&[a], &[b]) => self.ordered(a, b).into(),
            _ => {
                let every_other = |all: &[usize], from| {
                    all.iter().copied().skip(from).step_by(2).collect::<Vec<_>>()
                };
                let [even, odd] =
                    [0, 1].map(|from| self.merged(&every_other(a, from), &every_other(b, from)));
                let pairs = odd.len().min(even.len() - 1);
                let mut merged = vec![even[0]];
                (0..pairs).for_each(|at| merged.extend(self.ordered(odd[at], even[at + 1])));
                merged.extend(odd[pairs..].iter().chain(&even[pairs + 1..]));
                merged
            }
        }
    }

    fn sorted(&mut self, pixels: &[Point]) -> Vec<usize> {
        let Cuts { first, phase } = self.cuts;
        let place = |pixel: &Point, axis: usize| pixel[axis] + phase[axis];
        let spread = |axis: usize| {
            let bits =
                pixels.iter().fold(0, |bits, it| bits | place(it, axis) ^ place(&pixels[0], axis));
            Some((axis, bits.checked_ilog2()?))
        };
        let Some((axis, bit)) = [0, first, 3 - first].into_iter().find_map(spread) else {
            return pixels.iter().map(|&pixel| self.step(Step::Load(pixel))).collect();
        };
        let (low, high): (Vec<_>, Vec<_>) =
            pixels.iter().partition(|it| place(it, axis) >> bit & 1 == 0);
        let (low, high) = (self.sorted(&low), self.sorted(&high));
        self.merged(&low, &high)
    }

    /// Finds the results in a part of the block, given the core of a larger part.
    fn refine(&mut self, [rows, columns]: [Range<usize>; 2], known: &Core) {
        let Problem { window, rank, block, has_nan } = self.problem;
        let is_shared = |&[plane, y, x]: &Point| {
            let holds = |row: usize, column: usize| {
                y >= row
                    && x >= column
                    && window.binary_search(&[plane, y - row, x - column]).is_ok()
            };
            rows.clone().all(|row| columns.clone().all(|column| holds(row, column)))
        };
        let first = window.iter().map(|&[plane, y, x]| [plane, y + rows.start, x + columns.start]);
        let pixels: Vec<_> = first.filter(is_shared).collect();
        let fresh: Vec<_> =
            pixels.iter().copied().filter(|it| !known.pixels.contains(it)).collect();
        let fresh = self.sorted(&fresh);
        let greatest = known.greatest.into_iter().chain(fresh.last().copied());
        let greatest = greatest.reduce(|a, b| self.ordered(a, b)[1]);

        let mut candidates = self.merged(&known.candidates, &fresh);
        let (place, unseen) = (rank - known.below, window.len() - pixels.len());
        candidates.truncate(place + 1);
        let below = known.below + candidates.drain(..place.saturating_sub(unseen)).len();
        if rows.len() * columns.len() == 1 {
            let greatest = greatest.filter(|_| *has_nan).unwrap_or(candidates[0]);
            self.results[rows.start * block[1] + columns.start] = [candidates[0], greatest];
            return;
        }
        let (core, whole) = (Core { pixels, candidates, below, greatest }, [rows, columns]);
        let axis = usize::from(whole[1].len() > whole[0].len());
        let Range { start, end } = whole[axis];
        for half in [start..start.midpoint(end), start.midpoint(end)..end] {
            let mut part = whole.clone();
            part[axis] = half;
            self.refine(part, &core);
        }
    }

    /// Without the steps that lead to no result.
    fn pruned(self) -> Network {
        let mut is_needed = vec![false; self.steps.len()];
        self.results.iter().flatten().for_each(|&step| is_needed[step] = true);
        for (number, step) in self.steps.iter().enumerate().rev() {
            if let (true, Step::Min(a, b) | Step::Max(a, b)) = (is_needed[number], *step) {
                (is_needed[a], is_needed[b]) = (true, true);
            }
        }
        let (mut steps, mut renumbered) = (Vec::new(), Vec::new());
        for (step, is_needed) in self.steps.into_iter().zip(is_needed) {
            renumbered.push(steps.len());
            steps.extend(is_needed.then(|| match step {
                Step::Load(_) => step,
                Step::Min(a, b) => Step::Min(renumbered[a], renumbered[b]),
                Step::Max(a, b) => Step::Max(renumbered[a], renumbered[b]),
            }));
        }
        let results = self.results.iter().map(|it| it.map(|step| renumbered[step])).collect();
        Network { steps, results, wgsl: String::new() }
    }
}

impl Network {
    fn printed(&self, columns: usize) -> String {
        let mut text = String::from("fn network(first: u32) -> array<vec4<T>, ROWS> {\n");
        let mut packs = Vec::new();
        for (number, step) in self.steps.iter().enumerate() {
            let value = match *step {
                Step::Load([plane, y, x]) => {
                    let pack = format!("pack{plane}_{y}_{}", x / 4);
                    if !packs.contains(&pack) {
                        let _ = writeln!(
                            text,
                            "    let {pack} = pack_at(first, {plane}, {y}, {});",
                            x / 4
                        );
                        packs.push(pack.clone());
                    }
                    format!("{pack}[{}]", x % 4)
                }
                Step::Min(a, b) => format!("min(v{a}, v{b})"),
                Step::Max(a, b) => format!("max(v{a}, v{b})"),
            };
            let _ = writeln!(text, "    let v{number} = {value};");
        }
        let row = |results: &[[usize; 2]]| {
            let each =
                results.iter().map(|[rank, greatest]| format!("unless_nan(v{rank}, v{greatest})"));
            format!("vec4({})", each.collect::<Vec<_>>().join(", "))
        };
        let rows: Vec<_> = self.results.chunks(columns).map(row).collect();
        format!("{text}    return array(\n        {});\n}}\n", rows.join(",\n        "))
    }
}

#[cfg(test)]
mod tests {
    use super::{Problem, Step};

    fn median(side: usize, block: [usize; 2]) -> Problem {
        let window = (0..side * side).map(|tap| [0, tap / side, tap % side]).collect();
        Problem { window, rank: side * side / 2, block, has_nan: true }
    }

    /// A network that is right for all zeros and ones is right for all numbers.
    #[test]
    fn each_result_is_right_for_every_window_of_zeros_and_ones() {
        for (side, block) in [(3, [4, 4]), (4, [1, 4])] {
            let problem = median(side, block);
            let network = problem.network();
            for (result, steps) in network.results.iter().enumerate() {
                // Each bit of a word is another pattern, and what lies outside the window differs from word to word.
                for word in 0..1u64 << (side * side - 6) {
                    let pixel = |y: usize, x: usize| {
                        let [y, x] = [y.wrapping_sub(result / 4), x.wrapping_sub(result % 4)];
                        let bit = |lane: u64| (word << 6 | lane) >> (y * side + x) & 1;
                        match y < side && x < side {
                            true => (0..64).map(|lane| bit(lane) << lane).sum(),
                            false => word
                                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                                .rotate_left(y.wrapping_add(x) as u32),
                        }
                    };
                    let mut values: Vec<u64> = Vec::new();
                    for &step in &network.steps {
                        values.push(match step {
                            Step::Load([_, y, x]) => pixel(y, x),
                            Step::Min(a, b) => values[a] & values[b],
                            Step::Max(a, b) => values[a] | values[b],
                        });
                    }
                    let at_least = |ones: usize| -> u64 {
                        (0..64)
                            .map(|lane| {
                                u64::from((word << 6 | lane).count_ones() as usize >= ones) << lane
                            })
                            .sum()
                    };
                    assert_eq!(
                        steps.map(|it| values[it]),
                        [side * side - problem.rank, 1].map(at_least)
                    );
                }
            }
        }
    }

    #[test]
    fn neighbours_share_most_of_their_steps() {
        let [alone, together] = [[1, 1], [2, 4]].map(|it| median(5, it).network().steps.len());
        assert!(together < 8 * alone / 2, "{together} for eight, {alone} for one");
    }
}
