//! Ranks on the CPU. A network is interpreted, each step for a strip of columns at once.

use super::Rank;
use super::network::{Network, Step};
use crate::cpu::{Host, Value, vectorized, with_lane};
use crate::op::Task;
use crate::ops::image::keys::{Key, Keyed, Order};
use crate::ops::image::stencil::{STRIP, Staged, Tile};
use crate::ops::image::{coordinates, dot};

/// The most pixels for which a network beats a selection for each result.
const MOST_FOR_A_NETWORK: usize = 400;

/// The rows of results that share a network.
const ROWS: usize = 4;

pub(super) fn run(op: &Rank, task: &Task, host: &Host) {
    with_lane!(op.dtype.lane(), P => ranks::<P>(op, (task, host)));
}

fn ranks<P: Keyed>(op: &Rank, work: (&Task, &Host)) {
    let keys = (|pixel: P| Order::Rising.enter(pixel), |key| Order::Rising.leave::<P>(key));
    let mut tile = Tile::new(&op.stencil, 1);
    if let Some(least) = op.first_bin() {
        tile.run(work, keys, &|staged| by_histogram(&tile, staged, op.rank, least));
    } else if op.count <= MOST_FOR_A_NETWORK {
        let rows = if tile.window()[2] > 1 { ROWS } else { 1 };
        tile = Tile::new(&op.stencil, rows);
        let program = Compiled::new(op.problem(tile.window(), 0, [rows, 1]).network(), &tile);
        tile.run(work, keys, &|staged| program.run(&tile, staged));
    } else {
        let taken = tile.offsets().enumerate().filter(|it| op.is_taken(it.0));
        let offsets: Vec<_> = taken.map(|it| it.1).collect();
        tile.run(work, keys, &|staged| by_selection(op, &tile, staged, &offsets));
    }
}

/// A network over as few registers as it needs.
struct Compiled {
    instructions: Vec<(usize, Instruction)>,
    results: Vec<[usize; 2]>,
    registers: usize,
}

#[derive(Clone, Copy)]
enum Instruction {
    Load(usize),
    Min(usize, usize),
    Max(usize, usize),
}

impl Compiled {
    fn new(network: &Network, tile: &Tile) -> Self {
        let mut last_use = vec![0; network.steps.len()];
        for (number, step) in network.steps.iter().enumerate() {
            if let Step::Min(a, b) | Step::Max(a, b) = *step {
                (last_use[a], last_use[b]) = (number, number);
            }
        }
        network.results.iter().flatten().for_each(|&step| last_use[step] = usize::MAX);
        let (mut instructions, mut free, mut registers) = (Vec::<(usize, _)>::new(), Vec::new(), 0);
        let [planes, depth, ..] = tile.window();
        for (number, &step) in network.steps.iter().enumerate() {
            let instruction = match step {
                Step::Load([plane, y, x]) => {
                    let [a, b, ..] = coordinates(plane, [planes, depth, 1, 1]);
                    Instruction::Load(dot([a, b, y, x], tile.steps))
                }
                Step::Min(a, b) => Instruction::Min(instructions[a].0, instructions[b].0),
                Step::Max(a, b) => Instruction::Max(instructions[a].0, instructions[b].0),
            };
            if let Step::Min(a, b) | Step::Max(a, b) = step {
                let spent = [a, b].into_iter().filter(|&it| last_use[it] == number);
                free.extend(spent.map(|it| instructions[it].0).take(1 + usize::from(a != b)));
            }
            let register = free.pop().unwrap_or(registers);
            registers = registers.max(register + 1);
            instructions.push((register, instruction));
        }
        let results =
            network.results.iter().map(|it| it.map(|step| instructions[step].0)).collect();
        Self { instructions, results, registers }
    }

    fn run<K: Key>(&self, tile: &Tile, Staged { pixels, results, spare }: &mut Staged<K>) {
        // One more, so that the registers can start at a cache line.
        spare.resize((self.registers + 1) * STRIP, K::zero());
        let slack = spare.as_ptr().align_offset(64).min(STRIP);
        let (registers, rows) = (spare[slack..].as_chunks_mut::<STRIP>().0, self.results.len());
        let blocks = tile.lines.iter().step_by(rows).zip(results.chunks_mut(rows * tile.length));
        vectorized(
            #[inline(always)]
            || {
                for (line, results) in blocks {
                    for column in (0..tile.length).step_by(STRIP) {
                        self.strip(&pixels[line + column..], registers);
                        for (row, &[ranked, greatest]) in self.results.iter().enumerate() {
                            let unless_nan =
                                |ranked, most| if most == K::HIGHEST { most } else { ranked };
                            let strip = each(&registers[ranked], &registers[greatest], unless_nan);
                            results[row * tile.length + column..][..STRIP].copy_from_slice(&strip);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn strip<K: Key>(&self, pixels: &[K], registers: &mut [[K; STRIP]]) {
        for &(to, instruction) in &self.instructions {
            match instruction {
                Instruction::Load(offset) => {
                    registers[to].copy_from_slice(&pixels[offset..][..STRIP])
                }
                Instruction::Min(a, b) => {
                    registers[to] = each(&registers[a], &registers[b], Ord::min)
                }
                Instruction::Max(a, b) => {
                    registers[to] = each(&registers[a], &registers[b], Ord::max)
                }
            }
        }
    }
}

#[inline(always)]
fn each<K: Copy>(a: &[K; STRIP], b: &[K; STRIP], combine: impl Fn(K, K) -> K) -> [K; STRIP] {
    let mut combined = *a;
    for lane in 0..STRIP {
        combined[lane] = combine(a[lane], b[lane]);
    }
    combined
}

/// Slides a histogram along each line, for each channel.
fn by_histogram<K: Key>(tile: &Tile, staged: &mut Staged<K>, rank: usize, least: i64) {
    let (width, step) = (tile.window()[3], tile.steps[3]);
    let column: Vec<_> = tile.offsets().step_by(width).collect();
    for (&line, results) in tile.lines.iter().zip(staged.results.chunks_mut(tile.length)) {
        for channel in 0..step {
            let bins = |x: usize| {
                let pixels = &staged.pixels[line + channel + x * step..];
                column.iter().map(|&offset| (i64::nearest(pixels[offset]) - least) as u8)
            };
            let (mut counts, mut bin, mut below) = ([0usize; 256], 0u8, 0);
            (0..width - 1).flat_map(bins).for_each(|entering| counts[usize::from(entering)] += 1);
            for (x, result) in results[channel..tile.used()].iter_mut().step_by(step).enumerate() {
                for entering in bins(x + width - 1) {
                    counts[usize::from(entering)] += 1;
                    below += usize::from(entering < bin);
                }
                while below > rank {
                    bin -= 1;
                    below -= counts[usize::from(bin)];
                }
                while below + counts[usize::from(bin)] <= rank {
                    below += counts[usize::from(bin)];
                    bin += 1;
                }
                *result = K::nearest(i64::from(bin) + least);
                for leaving in bins(x) {
                    counts[usize::from(leaving)] -= 1;
                    below -= usize::from(leaving < bin);
                }
            }
        }
    }
}

fn by_selection<K: Key>(op: &Rank, tile: &Tile, staged: &mut Staged<K>, offsets: &[usize]) {
    let Staged { pixels, results, spare: window } = staged;
    for (&line, results) in tile.lines.iter().zip(results.chunks_mut(tile.length)) {
        for (x, result) in results[..tile.used()].iter_mut().enumerate() {
            window.clear();
            window.extend(offsets.iter().map(|offset| pixels[line + x + offset]));
            let has_nan = op.dtype.is_float() && window.contains(&K::HIGHEST);
            *result = if has_nan { K::HIGHEST } else { *window.select_nth_unstable(op.rank).1 };
        }
    }
}
