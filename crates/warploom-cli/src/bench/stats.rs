//! The cases of statistics.

use warploom::stats::{Correlation, Histogram};
use warploom::{DType, Device, Result, Slice, Tensor};

use super::cases::{Case, Work, case, random};

const KEYS: &[usize] = &[1 << 26];
const POINTS: &[usize] = &[16384, 128];

pub const CASES: &[Case] = &[
    case("stats/corrcoef", |d| sampled(d, &[2048, 65536], |x| x.corrcoef(()))),
    case("stats/argsort", |d| whole(d, KEYS, |x| x.argsort(()))),
    case("stats/quantile", |d| whole(d, KEYS, |x| x.quantile(0.9, ..))),
    case("stats/histogram", |d| {
        whole(d, KEYS, |x| Ok(x.histogram(Histogram::between(256, -4.0, 4.0))?.0))
    }),
    case("stats/cdist", |d| sampled(d, POINTS, |x| x.cdist(x, ()))),
    case("stats/cdist-two", |d| sampled(d, POINTS, |x| x.cdist(&x.flip(1)?, ()))),
    case("stats/corrcoef-tall", |d| {
        whole(d, &[1 << 22, 16], |x| x.corrcoef(Correlation::of_columns()))
    }),
    case("stats/sort-rows", |d| whole(d, &[16384, 4096], |x| x.sort(()))),
    case("stats/top-k", |d| whole(d, &[64, 131072], |x| Ok(x.top_k(50, ())?.1))),
    case("stats/cumsum", |d| whole(d, KEYS, |x| x.abs()?.cumsum(0))),
];

type Compute = fn(&Tensor) -> Result<Tensor>;

/// It is checked against the CPU's result.
fn whole(device: &Device, shape: &[usize], compute: Compute) -> Result<Work> {
    work(device, shape, compute, 1)
}

/// The same for a matrix over pairs of rows, of which some are checked.
fn sampled(device: &Device, shape: &[usize], compute: Compute) -> Result<Work> {
    work(device, shape, compute, 37)
}

fn work(device: &Device, shape: &[usize], compute: Compute, step: isize) -> Result<Work> {
    let x = random(device, shape, DType::F32, 0)?;
    let checked = x.clone();
    let is_right = move || {
        let (result, host) = (compute(&checked)?, Device::cpu());
        result.eval()?;
        let got = result.slice(vec![Slice::every(step); result.ndim()])?.to_device(&host)?;
        let want =
            compute(&checked.slice(Slice::every(step))?.to_device(&host)?.astype(DType::F64)?)?;
        let allowed = (want.abs()? + 1) * if want.dtype().is_float() { 1e-5 } else { 0.0 };
        (got - &want).abs()?.less_equal(allowed)?.min(..)?.item()
    };
    let run = Box::new(move || compute(&x)?.eval());
    Ok(Work { run, is_right: Box::new(is_right), bytes: 0, flops: 0, repeats: None })
}
