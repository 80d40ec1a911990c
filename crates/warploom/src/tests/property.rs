//! Seeded random programs. Fused on any device, each must give what it gives on the CPU when every
//! step is copied to packed memory. The values are integers, so the two agree exactly.

use crate::selftest::Trial;
use crate::testing::{Random, devices, is_full, is_slow};
use crate::{DType, Device, DeviceKind, Reduce, Result, Slice, Tensor};

const SIZES: [usize; 8] = [1, 2, 3, 4, 8, 12, 17, 32];

/// One more tensor, from those so far. What it does depends only on `trial`'s seed and on shapes.
fn step(trial: &mut Trial, known: &[Tensor]) -> Result<Tensor> {
    let random = &mut trial.random;
    let recent = |random: &mut Random| &known[known.len() - 1 - random.below(known.len().min(3))];
    let (x, other) = (recent(random), recent(random));
    let (rank, dtype) =
        (x.ndim(), [DType::U8, DType::I16, DType::I32, DType::I64][random.below(4)]);
    let axis = random.below(rank);
    let (size, before) = (x.shape()[axis], vec![Slice::from(..); axis]);
    let along = |slice: Slice| [&before[..], &[slice]].concat();
    let kept = Reduce::over(axis).keepdims(true);
    match random.below(15) {
        0 => x.transpose(random.permutation(rank)),
        1 => x.slice(along(Slice::every([-1, 2, -3][random.below(3)]))),
        2 => x.slice(along((random.below(size)..).into())),
        3 => x.reshape([size as isize, -1]),
        4 => x.astype(dtype),
        5 => x.try_mul(3)?.try_rem(101),
        6 => x.try_sub(x.max(kept)?),
        7 => x.sum(kept)?.try_rem(97)?.astype(dtype),
        8 => x.argmin(kept)?.try_add(x),
        9 => Tensor::concatenate([x, &x.flip(axis)?.abs()?], axis as isize),
        10 => x.take(&trial.input(&[5], DType::U8)?.0.try_rem(size)?, axis as isize),
        11 => {
            let shape = [x.shape()[rank - 1], SIZES[random.below(SIZES.len())]];
            x.matmul(&trial.input(&shape, dtype)?.0)?.try_rem(89)
        }
        12 => {
            let mut copy = x.clone();
            copy.assign(along(Slice::every(2)), x.slice(along(Slice::every(-2)))?.try_add(1)?)
                .map(|()| copy)
        }
        13 if x.shape() == other.shape() => x.greater(other)?.where_(x, other.try_add(x)?),
        _ => {
            let shape: Vec<_> = x.shape()[axis..]
                .iter()
                .map(|&size| if random.below(3) == 0 { 1 } else { size })
                .collect();
            x.try_add(trial.awkward(&shape, dtype)?.0)
        }
    }
}

/// The last tensor of a program, and one from its middle.
fn program(device: &Device, seed: u64, stepwise: bool) -> Result<Vec<(Vec<usize>, Vec<u8>)>> {
    let mut trial = Trial::new(device, seed);
    let shape: Vec<_> =
        (0..=trial.random.below(3)).map(|_| SIZES[trial.random.below(SIZES.len())]).collect();
    let mut known = vec![trial.input(&shape, DType::I32)?.0];
    for _ in 0..10 {
        let next = step(&mut trial, &known)?;
        known.push(if stepwise {
            Tensor::from_bytes(&next.to_bytes()?, next.dtype(), next.shape(), device)?
        } else {
            next
        });
    }
    let wanted = [known[10].clone(), known[5].clone()];
    drop(known);
    wanted.iter().map(|tensor| Ok((tensor.shape().to_vec(), tensor.to_bytes()?))).collect()
}

#[test]
fn fused_programs_match_stepwise_ones() {
    let host = Device::cpu();
    for device in devices() {
        // Nearly every pass of a random program is a new kernel to compile.
        let seeds = match device.info().kind {
            DeviceKind::Cpu => 3000,
            _ if is_full() => 60,
            DeviceKind::Software if is_slow(&device.engine().settings) => 3,
            DeviceKind::Software => 20,
            _ => 60,
        };
        for seed in 0..seeds {
            assert!(
                program(&device, seed, false).unwrap() == program(&host, seed, true).unwrap(),
                "{device:?}, seed {seed}"
            );
        }
    }
}
