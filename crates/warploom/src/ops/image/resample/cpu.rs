//! Resampling on the CPU, for a block of results at a time: first each axis's pixels and weights, and then the sums.

use super::warp::{Warp, bias};
use crate::cpu::{GRAIN, Host, Value, pieces, vectorized};
use crate::error::Result;
use crate::op::Task;
use crate::ops::image::{AXES, Boundary, coordinates, strides};

const LANES: usize = 64;

/// What stands for the constant among offsets. Sums of four stay negative.
const FILLED: isize = isize::MIN / 8;

/// For each result of a block, the pixels around it along one axis.
#[derive(Clone, Copy)]
struct Around<T> {
    offsets: [[isize; LANES]; 4],
    weights: [[T; LANES]; 4],
}

/// The B-spline of this order.
#[inline(always)]
fn weights_at(order: usize, t: f64) -> [f64; 4] {
    let u = 1.0 - t;
    match order {
        0 => [1.0, 0.0, 0.0, 0.0],
        1 => [u, t, 0.0, 0.0],
        _ => [u * u * u, 3.0 * t * t * (t - 2.0) + 4.0, 3.0 * u * u * (u - 2.0) + 4.0, t * t * t]
            .map(|it| it * (1.0 / 6.0)),
    }
}

/// The pixels around a biased coordinate anywhere, unless the result is the constant.
fn taps_near_edge(op: &Warp, at: f64, size: usize, bias: f64) -> Option<[Option<usize>; 4]> {
    let (mut whole, last) = (at.floor() as isize, size as isize - 1);
    let is_at = |fraction: f64| (0.0..2.0 * bias).contains(&(at - at.floor() - fraction));
    let is_outside = whole < 0 || whole + isize::from(!is_at(0.0)) > last;
    let around = match op.mode {
        Boundary::Constant if is_outside => return None,
        Boundary::Wrap if is_outside => {
            let rest = whole.rem_euclid(last.max(1));
            whole = if rest == 0 && whole < 0 && is_at(0.0) { last } else { rest };
            Boundary::Mirror
        }
        Boundary::Constant | Boundary::Wrap => Boundary::Mirror,
        mode => mode,
    };
    let first =
        whole - op.order as isize / 2 + isize::from(op.order == 0 && at - at.floor() >= 0.5);
    let mut taps = [0, 1, 2, 3].map(|tap| around.resolve(first + tap, size));
    // SciPy mirrors a point first, and then rounds a half up; but not just past the last pixel.
    let other = around.resolve(whole, size);
    let turns = op.mode == Boundary::Reflect
        || op.mode == Boundary::Mirror && (whole < 0 || other != Some(size - 1));
    if op.order == 0 && turns && is_at(0.5) {
        taps[0] = taps[0].max(other);
    }
    Some(taps)
}

impl<T: Value> Around<T> {
    /// For points from `start`, by `step`. It marks the results that are the constant.
    #[inline(always)]
    fn find(&mut self, op: &Warp, axis: usize, [start, step]: [f64; 2], is_filled: &mut [bool]) {
        let (size, stride, bias) =
            (op.sizes[axis], strides(op.sizes)[axis] as isize, bias(T::LANE));
        let (order, half) = (op.order, if op.order == 0 { 0.5 } else { 0.0 });
        let point = |lane: usize| start + bias + step * f64::from(lane as i32);
        for lane in 0..LANES {
            let whole = (point(lane) + half).floor();
            let weights = weights_at(order, point(lane) - whole - bias);
            for (tap, weight) in weights.into_iter().enumerate() {
                self.offsets[tap][lane] = (whole as i32 as isize + tap as isize
                    - order as isize / 2)
                    .wrapping_mul(stride);
                self.weights[tap][lane] = T::nearest(weight);
            }
        }
        let interior = (order / 2) as f64..size as f64 - (1 + order / 2) as f64;
        for (lane, is_filled) in
            is_filled.iter_mut().enumerate().filter(|it| !interior.contains(&point(it.0)))
        {
            let taps = taps_near_edge(op, point(lane), size, bias);
            *is_filled |= taps.is_none();
            for (offsets, tap) in self.offsets.iter_mut().zip(taps.unwrap_or_default()) {
                offsets[lane] = tap.map_or(FILLED, |at| at as isize * stride);
            }
        }
    }
}

/// Adds, for each result, the pixels around it along these axes, from its offset and times its weight.
fn accumulate<T: Value>(
    (image, fill, taps): (&[T], T, usize),
    axes: &[Around<T>],
    (offsets, weights): (&[isize; LANES], &[T; LANES]),
    sums: &mut [T],
) {
    let Some((axis, rest)) = axes.split_first() else {
        for ((sum, &offset), &weight) in sums.iter_mut().zip(offsets).zip(weights) {
            *sum = *sum + weight * image.get(offset as usize).copied().unwrap_or(fill);
        }
        return;
    };
    for tap in 0..taps {
        let (mut offsets, mut weights) = (*offsets, *weights);
        for lane in 0..LANES {
            offsets[lane] = offsets[lane].wrapping_add(axis.offsets[tap][lane]);
            weights[lane] = weights[lane] * axis.weights[tap][lane];
        }
        accumulate((image, fill, taps), rest, (&offsets, &weights), sums);
    }
}

pub(super) fn run<T: Value>(op: &Warp, task: &Task, host: &Host) -> Result<()> {
    let image = host.packed::<T>(&task.operands[0])?;
    let moving: Vec<_> = (0..AXES).filter(|&axis| op.moves[axis]).collect();
    // A block runs along the last axis that moves. What is behind that shares its points.
    let along = moving.last().copied().unwrap_or(AXES - 1);
    let (length, behind, fill) = (op.shape[along], strides(op.shape)[along], T::nearest(op.fill));
    let blank = Around { offsets: [[0; LANES]; 4], weights: [[T::zero(); LANES]; 4] };
    let start = || (vec![blank; moving.len()], Vec::new());
    let chunk = GRAIN.next_multiple_of(LANES * behind);
    host.write(&task.store, chunk, start, |(axes, results), range, writer| {
        let points = range.start / behind..range.end / behind;
        let lines = points.start / length..points.end.div_ceil(length);
        let within =
            |line: usize| points.start.max(line * length)..points.end.min((line + 1) * length);
        for block in lines.flat_map(|line| pieces(within(line), LANES)) {
            let place = coordinates(block.start * behind, op.shape);
            let is_filled = &mut [false; LANES][..block.len()];
            for (around, &axis) in axes.iter_mut().zip(&moving) {
                let row = op.map[axis];
                let start = (0..AXES).fold(row[AXES], |sum, it| sum + row[it] * place[it] as f64);
                vectorized(
                    #[inline(always)]
                    || around.find(op, axis, [start, row[along]], is_filled),
                );
            }
            let still = (0..along).filter(|&axis| !op.moves[axis]);
            let base: usize = still.map(|axis| place[axis] * strides(op.sizes)[axis]).sum();
            results.resize(block.len() * behind, fill);
            for channel in 0..behind {
                let (sums, offsets) =
                    (&mut [T::zero(); LANES][..block.len()], [(base + channel) as isize; LANES]);
                accumulate(
                    (&image, fill, op.order + 1),
                    axes,
                    (&offsets, &[T::one(); LANES]),
                    sums,
                );
                for (lane, &sum) in sums.iter().enumerate() {
                    results[lane * behind + channel] = if is_filled[lane] { fill } else { sum };
                }
            }
            writer.write(block.start * behind, results);
        }
    });
    Ok(())
}
