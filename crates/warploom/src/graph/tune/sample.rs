//! Making up values for the tuner's buffers, and looking at some of those that it is given.

use half::{bf16, f16};

use crate::backend::{Memory, padded};
use crate::dtype::DType;
use crate::error::Result;
use crate::fp8::{E4M3, E5M2, Fp8};
use crate::runtime::{Block, Stream};

/// The elements after which noise repeats. It is no power of two, so that rows differ.
const PERIOD: usize = 128 * 1021;

/// A sample is this many runs of elements, spread over a buffer.
const RUNS: usize = 8;
const RUN: usize = 512;

/// A block of random values. Floats are from 0.5 to 1.5, which few functions take badly.
pub(super) fn noise(
    stream: &Stream,
    memory: &dyn Memory,
    dtype: DType,
    count: usize,
    seed: u64,
) -> Result<Block> {
    let (mut random, mut pattern) = (fastrand::Rng::with_seed(seed), Vec::new());
    let bytes = padded(count * dtype.size());
    while pattern.len() < bytes.min(PERIOD * dtype.size()) {
        let value = 0.5 + random.f64();
        match dtype {
            DType::E4M3 => pattern.push(E4M3::from_f32(value as f32).0),
            DType::E5M2 => pattern.push(E5M2::from_f32(value as f32).0),
            DType::F16 => pattern.extend(f16::from_f64(value).to_le_bytes()),
            DType::BF16 => pattern.extend(bf16::from_f64(value).to_le_bytes()),
            DType::F32 => pattern.extend((value as f32).to_le_bytes()),
            DType::F64 => pattern.extend(value.to_le_bytes()),
            DType::Bool => pattern.push(random.bool().into()),
            _ => pattern.push(random.u8(..)),
        }
    }
    let (piece, block) = (stream.upload(&pattern)?, stream.allocate(bytes)?);
    stream.submit([(&piece, false), (&block, true)], 0, |queue, held| {
        (0..bytes).step_by(pattern.len()).try_for_each(|start| {
            let length = pattern.len().min(bytes - start);
            memory.copy(
                queue,
                held[0].region().part(0, length),
                held[1].region().part(start, length),
            )
        })
    })?;
    Ok(block)
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2]
}

/// The median magnitude of those that are finite and not zero. One huge value would lift a mean past the rest.
pub(super) fn typical(values: impl Iterator<Item = f64>) -> f64 {
    let magnitudes: Vec<f64> =
        values.map(f64::abs).filter(|it| it.is_finite() && *it > 0.0).collect();
    if magnitudes.is_empty() { 0.0 } else { median(magnitudes) }
}

/// Some of a block's floats, from all over it. Other types give none.
pub(super) fn sample(
    stream: &Stream,
    block: &Block,
    dtype: DType,
    count: usize,
) -> Result<Vec<f64>> {
    let (run, mut values) = (RUN.min(count), Vec::new());
    let runs = if dtype.is_float() { RUNS.min(count.div_ceil(RUN)) } else { 0 };
    for start in (0..runs).map(|index| (count - run) * index / (runs - 1).max(1)) {
        let mut words = [0u64; RUN];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..run * dtype.size()];
        stream.download(block, start * dtype.size(), bytes)?;
        match dtype {
            DType::E4M3 => values.extend(bytes.iter().map(|&it| f64::from(Fp8::<3>(it).to_f32()))),
            DType::E5M2 => values.extend(bytes.iter().map(|&it| f64::from(Fp8::<2>(it).to_f32()))),
            DType::F16 => {
                values.extend(bytemuck::cast_slice(bytes).iter().copied().map(f16::to_f64))
            }
            DType::BF16 => {
                values.extend(bytemuck::cast_slice(bytes).iter().copied().map(bf16::to_f64))
            }
            DType::F32 => {
                values.extend(bytemuck::cast_slice(bytes).iter().map(|&it: &f32| f64::from(it)))
            }
            _ => values.extend_from_slice(bytemuck::cast_slice(bytes)),
        }
    }
    Ok(values)
}
