//! The cases of convolution.

use warploom::nn::Conv;
use warploom::{DType, Device, Result, Slice, Tensor};

use super::cases::{Case, Work, case, random};

/// The channels, the image's side, the outputs, the filter's side, the stride and the groups.
type Layer = [usize; 6];

const C64: Layer = [64, 56, 64, 3, 1, 1];

pub const CASES: &[Case] = &[
    case("conv/c256", |d| channels_last(d, DType::F16, [256, 56, 256, 3, 1, 1])),
    case("conv/c128", |d| channels_last(d, DType::F16, [128, 28, 128, 3, 1, 1])),
    case("conv/c64", |d| channels_last(d, DType::F16, C64)),
    case("conv/c512", |d| channels_last(d, DType::F16, [512, 7, 512, 3, 1, 1])),
    case("conv/stem", |d| channels_last(d, DType::F16, [3, 224, 64, 7, 2, 1])),
    case("conv/depthwise", |d| channels_last(d, DType::F16, [256, 56, 256, 3, 1, 256])),
    case("conv/strided", |d| channels_last(d, DType::F16, [128, 28, 256, 3, 2, 1])),
    case("conv/pointwise", |d| channels_last(d, DType::F16, [256, 56, 64, 1, 1, 1])),
    case("conv/grouped", |d| channels_last(d, DType::F16, [256, 28, 256, 3, 1, 32])),
    case("conv/f32", |d| channels_last(d, DType::F32, C64)),
    case("cpu/conv", |d| {
        let (x, w) = (
            random(d, &[8, 64, 56, 56], DType::F32, 0)?,
            random(d, &[64, 64, 3, 3], DType::F32, 1)?,
        );
        Ok(work(x, w, C64))
    }),
];

fn channels_last(device: &Device, dtype: DType, layer: Layer) -> Result<Work> {
    let [channels, side, outputs, taps, _, groups] = layer;
    let draw =
        |shape: [usize; 4], seed| random(device, &shape, dtype, seed)?.transpose([0, 3, 1, 2]);
    Ok(work(
        draw([64, side, side, channels], 0)?,
        draw([outputs, taps, taps, channels / groups], 1)?,
        layer,
    ))
}

fn work(x: Tensor, weight: Tensor, layer: Layer) -> Work {
    let [_, side, _, taps, stride, groups] = layer;
    let options = Conv::new().stride(stride).padding(taps / 2).groups(groups);
    let flops = 2 * x.shape()[0] * side.div_ceil(stride).pow(2) * weight.size();
    let operands = [x.clone(), weight.clone()];
    let compute = move || x.conv2d(&weight, &options);
    let checked = compute.clone();
    Work {
        run: Box::new(move || compute()?.eval()),
        is_right: Box::new(move || is_right(&checked()?, &operands, layer)),
        bytes: 0,
        flops,
        repeats: None,
    }
}

/// Whether the last image's result is the sum of a product for each tap, in `f64`.
fn is_right(result: &Tensor, [x, weight]: &[Tensor; 2], layer: Layer) -> Result<bool> {
    let ([channels, side, outputs, taps, stride, groups], host) = (layer, Device::cpu());
    let exact = |x: &Tensor| x.to_device(&host)?.astype(DType::F64);
    let (mut padded, inside) = (
        host.zeros([channels, side + taps - 1, side + taps - 1], DType::F64)?,
        taps / 2..taps / 2 + side,
    );
    padded.assign((.., inside.clone(), inside), exact(&x.slice(-1)?)?)?;
    let weight =
        exact(weight)?.reshape([groups, outputs / groups, channels / groups, taps * taps])?;
    let under =
        |tap: usize| Slice::Range(Some(tap as isize), Some((tap + side) as isize), stride as isize);
    let mut want = host.zeros([], DType::F64)?;
    for tap in 0..taps * taps {
        let pixels = padded.slice((.., under(tap / taps), under(tap % taps)))?;
        let pixels = pixels.reshape([groups, channels / groups, side.div_ceil(stride).pow(2)])?;
        want = want + weight.slice((Slice::Rest, tap))?.matmul(pixels)?;
    }
    let got = exact(&result.slice(-1)?)?.reshape(want.shape())?;
    let tolerance = if result.dtype() == DType::F32 { 2e-5 } else { 2e-3 };
    let worst = ((got - &want).abs()? / (want.abs()? + want.abs()?.mean(..)?)).max(..)?;
    Ok(worst.item::<f64>()? <= tolerance)
}
