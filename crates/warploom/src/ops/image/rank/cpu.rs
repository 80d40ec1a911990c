//! Ranks on the CPU.

use super::Rank;
use super::interpreter::Program;
use crate::cpu::{Host, Value, with_lane};
use crate::op::Task;
use crate::ops::image::keys::{Key, Keyed, Order};
use crate::ops::image::stencil::{Staged, Tile};

/// The most pixels for which a network beats a selection for each result.
const MOST_FOR_A_NETWORK: usize = 400;

pub(super) fn run(op: &Rank, task: &Task, host: &Host) {
    with_lane!(op.dtype.lane(), P => ranks::<P>(op, (task, host)));
}

fn ranks<P: Keyed>(op: &Rank, work: (&Task, &Host)) {
    let keys = (|pixel: P| Order::Rising.enter(pixel), |key| Order::Rising.leave::<P>(key));
    let mut tile = Tile::new(&op.stencil, 1);
    if let Some(least) = op.first_bin() {
        tile.run(work, keys, &|staged| by_histogram(&tile, staged, op.rank, least));
    } else if op.count <= MOST_FOR_A_NETWORK {
        // The rows of results that share a network. A long one would take longer to make than it saves.
        let rows = match op.count {
            _ if tile.window()[2] == 1 => 1,
            ..=100 => 8,
            _ => 4,
        };
        tile = Tile::new(&op.stencil, rows);
        let program = Program::new(op.problem(tile.window(), 0, [rows, 1]).network(), &tile);
        tile.run(work, keys, &|staged| program.run(&tile, staged));
    } else {
        let taken = tile.offsets().enumerate().filter(|it| op.is_taken(it.0));
        let offsets: Vec<_> = taken.map(|it| it.1).collect();
        tile.run(work, keys, &|staged| by_selection(op, &tile, staged, &offsets));
    }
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
    let Staged { pixels, results, spare } = staged;
    let window = spare.resize(offsets.len());
    for (&line, results) in tile.lines.iter().zip(results.chunks_mut(tile.length)) {
        for (x, result) in results[..tile.used()].iter_mut().enumerate() {
            let pixels = &pixels[line + x..];
            window.iter_mut().zip(offsets).for_each(|(key, &offset)| *key = pixels[offset]);
            let has_nan = op.dtype.is_float() && window.contains(&K::HIGHEST);
            *result = if has_nan { K::HIGHEST } else { *window.select_nth_unstable(op.rank).1 };
        }
    }
}
