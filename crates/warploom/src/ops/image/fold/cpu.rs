//! The folds on the CPU.

use std::convert::identity;

use super::{Dense, Fold, Running, Separable};
use crate::cpu::{Host, Value, vectorized, with_lane};
use crate::dtype::Lane;
use crate::op::Task;
use crate::ops::image::keys::{Key, Keyed, Order};
use crate::ops::image::stencil::{STRIP, Staged, Tile};

/// An offset in the tile, and a weight.
type Taps<P> = Vec<(usize, P)>;

/// Folds the taps of each result in order, from `nothing`. A strip's sums stay in registers meanwhile.
fn fold_line<T: Copy, P: Copy>(
    pixels: &[T],
    taps: &[(usize, P)],
    results: &mut [T],
    (nothing, fold): (T, &impl Fn(T, T, P) -> T),
) {
    // The compiler would not unroll a loop over a whole strip early enough for that.
    const HALF: usize = STRIP / 2;
    vectorized(
        #[inline(always)]
        || {
            for (strip, results) in results.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
                let (pixels, mut sums) = (&pixels[strip * STRIP..], [[nothing; HALF]; 2]);
                for &(offset, weight) in taps {
                    let pixels = pixels[offset..][..STRIP].as_chunks::<HALF>().0;
                    for at in 0..HALF {
                        sums[0][at] = fold(sums[0][at], pixels[0][at], weight);
                    }
                    for at in 0..HALF {
                        sums[1][at] = fold(sums[1][at], pixels[1][at], weight);
                    }
                }
                results.copy_from_slice(sums.as_flattened());
            }
        },
    );
}

/// Folds each line by one list of taps, or by two in turn. The second runs along the line, so the first needs no more
/// than that line with its halo.
fn fold_tile<T: Value, P: Copy>(
    tile: &Tile,
    Staged { pixels, results, spare }: &mut Staged<T>,
    passes: &[Taps<P>],
    rule: (T, &impl Fn(T, T, P) -> T),
) {
    for (&line, results) in tile.lines.iter().zip(results.chunks_mut(tile.length)) {
        let (mut pixels, last) = (&pixels[line..], &passes[passes.len() - 1]);
        if let [first, _] = passes {
            spare.resize(tile.length + last[last.len() - 1].0.next_multiple_of(STRIP));
            fold_line(pixels, first, spare, rule);
            pixels = spare;
        }
        fold_line(pixels, last, results, rule);
    }
}

fn sum<T: Value>(tile: &Tile, work: (&Task, &Host), passes: &[Taps<T>]) {
    // Not fused, so that every processor gives the same bits.
    let rule = (T::zero(), &|sum: T, value: T, weight: T| sum + value * weight);
    tile.run(work, (identity::<T>, identity), &|staged| fold_tile(tile, staged, passes, rule));
}

fn extreme<P: Keyed>(
    tile: &Tile,
    work: (&Task, &Host),
    order: Order,
    kernel: &(dyn Fn(&mut Staged<P::Key>) + Sync),
) {
    tile.run(work, (|pixel: P| order.enter(pixel), |key| order.leave::<P>(key)), kernel);
}

fn greatest<K: Key>(tile: &Tile, staged: &mut Staged<K>, passes: &[Taps<()>]) {
    fold_tile(tile, staged, passes, (K::LOWEST, &|most: K, key: K, ()| most.max(key)));
}

/// Runs passes whose weights are the same numbers in any type.
fn run(fold: Fold, tile: &Tile, work @ (task, _): (&Task, &Host), passes: &[Taps<f64>]) {
    fn weighted<P>(passes: &[Taps<f64>], weight: fn(f64) -> P) -> Vec<Taps<P>> {
        passes.iter().map(|taps| taps.iter().map(|tap| (tap.0, weight(tap.1))).collect()).collect()
    }
    match (fold, task.operands[0].lane()) {
        (Fold::Sum, Lane::F64) => sum(tile, work, passes),
        (Fold::Sum, _) => sum(tile, work, &weighted(passes, |weight| weight as f32)),
        (Fold::Extreme(order), lane) => {
            let passes = weighted(passes, drop);
            with_lane!(lane, P => extreme::<P>(tile, work, order, &|it| greatest(tile, it, &passes)));
        }
    }
}

pub(super) fn separable(op: &Separable, task: &Task, host: &Host) {
    let tile = Tile::new(&op.stencil, 1);
    let mut steps = tile.window().into_iter().zip(tile.steps).filter(|it| it.0 > 1);
    let taps = |weights: &Vec<f64>| {
        let step = (weights.len() > 1).then(|| steps.next()).flatten().map_or(0, |it| it.1);
        weights.iter().enumerate().map(|(tap, &weight)| (tap * step, weight)).collect()
    };
    let passes: Vec<_> = op.weights.iter().flatten().map(taps).collect();
    run(op.fold, &tile, (task, host), &passes);
}

pub(super) fn dense(op: &Dense, task: &Task, host: &Host) {
    let (tile, [footprint, weights]) = (Tile::new(&op.stencil, 1), op.window(task));
    let mut flags = vec![0u32; op.stencil.volume()];
    host.reader(&footprint).read_into(0, &mut flags);
    with_lane!(weights.lane(), P => {
        let mut values = vec![P::default(); flags.len()];
        host.reader(&weights).read_into(0, &mut values);
        let taken = tile.offsets().zip(values).zip(&flags).filter(|it| *it.1 != 0).map(|it| it.0);
        match op.fold {
            Fold::Extreme(order) if op.has_weights => lifted(&tile, (task, host), order, taken.collect()),
            fold => run(fold, &tile, (task, host), &[taken.map(|it| (it.0, f64::nearest(it.1))).collect()]),
        }
    });
}

/// The extreme of the pixels plus their weights.
fn lifted<P: Keyed>(tile: &Tile, work: (&Task, &Host), order: Order, taps: Taps<P>) {
    let fold =
        |most: P::Key, key, weight| most.max(order.enter(order.leave::<P>(key).lifted(weight)));
    let passes = [taps];
    extreme::<P>(tile, work, order, &|it| fold_tile(tile, it, &passes, (P::Key::LOWEST, &fold)));
}

pub(super) fn running(op: &Running, task: &Task, host: &Host) {
    let tile = Tile::new(&op.stencil, 1);
    let along = tile.window().into_iter().zip(tile.steps).max().unwrap_or_default();
    with_lane!(task.operands[0].lane(), P => {
        extreme::<P>(&tile, (task, host), op.order, &|staged| van_herk(&tile, staged, along));
    });
}

/// In segments as long as the window, each window is a suffix of one and a prefix of the next.
fn van_herk<K: Key>(
    tile: &Tile,
    Staged { pixels, results, spare }: &mut Staged<K>,
    (window, step): (usize, usize),
) {
    let prefixes = spare.resize(pixels.len());
    prefixes.copy_from_slice(pixels);
    let segments = pixels.chunks_mut(window * step).zip(prefixes.chunks_mut(window * step));
    vectorized(
        #[inline(always)]
        || {
            for (suffixes, prefixes) in segments {
                for at in step..prefixes.len() {
                    let back = suffixes.len() - 1 - at;
                    prefixes[at] = prefixes[at].max(prefixes[at - step]);
                    suffixes[back] = suffixes[back].max(suffixes[back + step]);
                }
            }
        },
    );
    for (&line, results) in tile.lines.iter().zip(results.chunks_mut(tile.length)) {
        let ends = pixels[line..].iter().zip(&prefixes[line + (window - 1) * step..]);
        results.iter_mut().zip(ends).for_each(|(result, (&a, &b))| *result = a.max(b));
    }
}
