//! The cases of attention.

use warploom::nn::Attention;
use warploom::{DType, Device, Driver, Result, Slice, Tensor};

use super::cases::{Case, Work, case, random};

const D128: [usize; 4] = [4, 16, 4096, 128];
const D64: [usize; 4] = [4, 32, 4096, 64];
const SHORT: [usize; 4] = [16, 12, 1024, 64];

pub const CASES: &[Case] = &[
    case("attention/d128", |d| work(d, halves(d), [D128; 2], Sight::All)),
    case("attention/d128-causal", |d| work(d, halves(d), [D128; 2], Sight::Causal)),
    case("attention/d64", |d| work(d, halves(d), [D64; 2], Sight::All)),
    case("attention/d64-causal", |d| work(d, halves(d), [D64; 2], Sight::Causal)),
    case("attention/d256", |d| work(d, halves(d), [[4, 8, 4096, 256]; 2], Sight::All)),
    case("attention/short", |d| work(d, halves(d), [SHORT; 2], Sight::All)),
    case("attention/short-causal", |d| work(d, halves(d), [SHORT; 2], Sight::Causal)),
    case("attention/short-masked", |d| work(d, halves(d), [SHORT; 2], Sight::Masked)),
    case("attention/f32", |d| work(d, DType::F32, [SHORT; 2], Sight::All)),
    case("attention/decode", |d| {
        work(d, DType::BF16, [[8, 32, 1, 128], [8, 8, 16384, 128]], Sight::All)
    }),
    case("cpu/attention", |d| work(d, DType::F32, [[1, 12, 1024, 64]; 2], Sight::Causal)),
];

#[derive(Clone, Copy, PartialEq)]
enum Sight {
    All,
    Causal,
    /// The same, as a matrix of booleans.
    Masked,
}

/// The matrix units that WGSL reaches take only `f16`.
fn halves(device: &Device) -> DType {
    if device.info().driver == Driver::Cuda { DType::BF16 } else { DType::F16 }
}

fn work(
    device: &Device,
    dtype: DType,
    [queries, keys]: [[usize; 4]; 2],
    sight: Sight,
) -> Result<Work> {
    let (q, k, v) = (
        random(device, &queries, dtype, 0)?,
        random(device, &keys, dtype, 1)?,
        random(device, &keys, dtype, 2)?,
    );
    let (flops, is_decoding) =
        (4 * q.size() * keys[2] / if sight == Sight::Causal { 2 } else { 1 }, queries[2] == 1);
    let bytes = if is_decoding { 2 * k.size() * dtype.size() } else { 0 };
    let operands = [q.clone(), k.clone(), v.clone()];
    let mut options = Attention::new().causal(sight == Sight::Causal);
    if sight == Sight::Masked {
        let places = device.arange(0, keys[2], 1, DType::I32)?;
        let mask = places.less_equal(places.slice((.., Slice::NewAxis))?)?;
        mask.eval()?;
        options = options.mask(&mask);
    }
    let compute = move || q.attention(&k, &v, &options);
    let checked = compute.clone();
    Ok(Work {
        run: Box::new(move || compute()?.eval()),
        is_right: Box::new(move || is_right(&checked()?, &operands, sight != Sight::All)),
        bytes,
        flops,
        repeats: None,
    })
}

/// Whether the last head of the last batch is what the plain formula gives in `f64`, at some of its queries.
fn is_right(result: &Tensor, [q, k, v]: &[Tensor; 3], causal: bool) -> Result<bool> {
    let (host, some) = (Device::cpu(), Slice::every(-97));
    let head = |x: &Tensor| x.slice((-1, -1))?.to_device(&host)?.astype(DType::F64);
    let (got, q, k, v) = (head(result)?.slice(some)?, head(q)?.slice(some)?, head(k)?, head(v)?);
    let mut scores = q.matmul(k.t())? / (k.shape()[1] as f64).sqrt();
    if causal {
        let places = host.arange(0, k.shape()[0], 1, DType::I32)?;
        let is_later = places.greater(places.slice((some, Slice::NewAxis))?)?;
        scores = is_later.where_(f64::NEG_INFINITY, scores)?;
    }
    let want = scores.softmax(-1)?.matmul(v)?;
    let tolerance = if result.dtype() == DType::F32 { 2e-5 } else { 2e-2 };
    let worst = ((got - &want).abs()? / (want.abs()? + want.abs()?.mean(..)?)).max(..)?;
    Ok(worst.item::<f64>()? <= tolerance)
}
