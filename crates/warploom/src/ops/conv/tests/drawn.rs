//! Seeded shapes and options against plain loops.

use super::sample::{Inputs, Sample, upload};
use crate::DType::{self, *};
use crate::nn::{AvgPool, MaxPool};
use crate::selftest::{Moves, Trial, greatest};
use crate::testing::{Random, card, is_full, quick_devices};
use crate::{Device, DeviceKind, Driver, Precision};

/// Each with the seeds that it has time for.
fn devices() -> Vec<(Device, u64)> {
    let seeds = |device: &Device| match device.info().kind {
        _ if device.info().driver == Driver::Cpu => 150,
        DeviceKind::Software if !is_full() => 4,
        _ => 40,
    };
    let all = quick_devices().into_iter().chain([Device::with(card(90))]);
    all.map(|device| (device.clone(), seeds(&device))).collect()
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())]
}

fn dtype(random: &mut Random, device: &Device, choices: &[DType]) -> DType {
    Some(pick(random, choices)).filter(|it| device.info().dtypes.contains(it)).unwrap_or(F32)
}

/// Taps, moves, and a size that they fit, for both axes.
fn windows(random: &mut Random) -> ([usize; 2], Moves, [usize; 2]) {
    let mut pair = |choices: &[usize]| [pick(random, choices), pick(random, choices)];
    let taps = pair(&[1, 1, 2, 3, 3, 4, 7, 11]);
    let moves = Moves {
        stride: pair(&[1, 1, 2, 3, 4, 9]),
        padding: pair(&[0, 0, 1, 2, 5]),
        dilation: pair(&[1, 1, 1, 2, 3]),
    };
    let more = pair(&[0, 1, 4, 9, 22]);
    let size = |axis: usize| {
        ((taps[axis] - 1) * moves.dilation[axis] + 1 + more[axis])
            .saturating_sub(2 * moves.padding[axis])
            .max(1)
    };
    (taps, moves, [size(0), size(1)])
}

#[test]
fn convolutions_match_plain_loops() {
    for (device, seeds) in devices() {
        for seed in 0..seeds {
            let random = &mut Random::new(seed);
            let (taps, moves, [height, width]) = windows(random);
            let groups = pick(random, &[1, 1, 1, 2, 5, 8]);
            let channels =
                pick(random, if groups == 1 { &[1, 2, 3, 5, 16, 20, 33] } else { &[1, 1, 3, 8] });
            let sample = Sample {
                dtype: dtype(random, &device, &[F16, F16, BF16, F32, F64]),
                input: [1 + random.below(3), groups * channels, height, width],
                weight: [groups * pick(random, &[1, 1, 2, 7, 16]), channels, taps[0], taps[1]],
                moves,
                is_channels_last: random.below(2) == 0,
                precision: Precision::Exact,
                is_finished: random.below(2) == 0,
            };
            assert_eq!(Inputs::new(sample).fault(&device).unwrap(), None, "{device:?}: {sample:?}");
        }
    }
}

#[test]
fn pools_match_plain_loops() {
    for (device, seeds) in devices() {
        for seed in 0..seeds {
            let (random, mut trial) = (&mut Random::new(seed), Trial::new(&device, seed));
            let (taps, mut moves, sizes) = windows(random);
            let [height, width] = [0, 1].map(|axis| sizes[axis] + 2 * moves.padding[axis]);
            moves.padding = [0, 1].map(|axis| moves.padding[axis].min(taps[axis] / 2));
            let (shape, dtype) = (
                [1 + random.below(2), pick(random, &[1, 3, 8, 20]), height, width],
                dtype(random, &device, &[F16, BF16, F32, F64, U8, I16]),
            );
            let mut array = trial.array(&shape, dtype);
            if dtype.is_float() {
                array.values[random.below(height * width)] = f64::NAN;
            }
            let x = upload(&device, &array, dtype, random.below(2) == 0).unwrap();
            let outcome = if seed % 2 == 0 {
                let options = MaxPool::size(taps)
                    .stride(moves.stride)
                    .padding(moves.padding)
                    .dilation(moves.dilation);
                let lowest = dtype.range().map_or(f64::NEG_INFINITY, |it| it.0 as f64);
                let want = moves
                    .pooled(&array, taps, |it| if it.is_empty() { lowest } else { greatest(it) });
                trial.check_exact(&x.max_pool2d(options).unwrap(), dtype, &want)
            } else {
                let (moves, counts_padding) =
                    (Moves { dilation: [1; 2], ..moves }, random.below(2) == 0);
                let options = AvgPool::size(taps)
                    .stride(moves.stride)
                    .padding(moves.padding)
                    .count_include_pad(counts_padding);
                let mean = |it: &[f64]| {
                    it.iter().sum::<f64>()
                        / if counts_padding { taps[0] * taps[1] } else { it.len() } as f64
                };
                trial.check_above(
                    &x.avg_pool2d(options).unwrap(),
                    dtype.or_f32(),
                    &moves.pooled(&array, taps, mean),
                    1.0,
                )
            };
            outcome.unwrap_or_else(|error| {
                panic!("{device:?}: {shape:?} {dtype}, {taps:?} {moves:?}: {error}")
            });
        }
    }
}
