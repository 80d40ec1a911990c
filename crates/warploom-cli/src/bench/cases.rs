//! The benchmark cases, written against the public API as a user would.

use std::sync::LazyLock;

use warploom::nn::{Gelu, Norm};
use warploom::{DType, Device, Kernel, Random, Result, Slice, Tensor};

pub struct Case {
    pub name: &'static str,
    pub prepare: fn(&Device) -> Result<Work>,
}

pub struct Work {
    /// Queues the work once.
    pub run: Box<dyn FnMut() -> Result<()>>,
    pub is_right: Box<dyn Fn() -> Result<bool>>,
    /// The least bytes that it must read and write, or zero if those are not its limit.
    pub bytes: usize,
    pub flops: usize,
    /// If set, the case is timed by the host's clock, over this many runs and one wait.
    pub repeats: Option<u32>,
}

pub(super) const fn case(name: &'static str, prepare: fn(&Device) -> Result<Work>) -> Case {
    Case { name, prepare }
}

const LONG: &[usize] = &[1 << 28];
const SQUARE: &[usize] = &[16384, 16384];
const WIDE: &[usize] = &[16384, 8192];
const ROWS: &[usize] = &[16384, 4096];

pub const CASES: &[Case] = &[
    case("core/copy", |d| work(d, DType::F32, &[LONG], |x| x[0].copy())),
    case("core/add", |d| work(d, DType::F32, &[LONG, LONG], add)),
    case("core/add-u8", |d| work(d, DType::U8, &[&[1 << 30], &[1 << 30]], add)),
    case("core/sum", |d| work(d, DType::F32, &[LONG], sum)),
    case("core/sum-axis0", |d| work(d, DType::F32, &[SQUARE], |x| x[0].sum(0))),
    case("core/transpose", |d| work(d, DType::F32, &[SQUARE], |x| x[0].t().contiguous())),
    case("core/bias-gelu", |d| work(d, DType::F32, &[WIDE, &[8192]], bias_gelu)),
    case("core/bias-gelu-bf16", |d| work(d, DType::BF16, &[WIDE, &[8192]], bias_gelu)),
    case("core/softmax", |d| work(d, DType::F32, &[ROWS], softmax)),
    case("core/layer-norm", |d| {
        work(d, DType::F32, &[ROWS, &[4096], &[4096]], |x| {
            x[0].layer_norm(Norm::new().weight(&x[1]).bias(&x[2]))
        })
    }),
    case("core/pearson", |d| work(d, DType::F32, &[LONG, LONG], pearson)),
    case("core/gelu-pearson", |d| {
        work(d, DType::F32, &[WIDE, &[8192], WIDE], |x| bias_gelu(x)?.pearsonr(&x[2], 1))
    }),
    case("core/tiny-op", |d| {
        Ok(Work {
            bytes: 0,
            repeats: Some(20_000),
            ..work(d, DType::F32, &[&[1024]], |x| x[0].try_add(&x[0]))?
        })
    }),
    case("core/slice-update", slice_update),
    case("kernel/stream", |d| work(d, DType::F32, &[LONG], |x| stream::<4>(&x[0]))),
    case("kernel/stream-scalar", |d| work(d, DType::F32, &[LONG], |x| stream::<1>(&x[0]))),
    case("kernel/map", |d| {
        work(d, DType::F32, &[LONG], |x| Tensor::map("2 * x + 1", [("x", &x[0])]))
    }),
    case("profile/copy", |d| work(d, DType::F32, &[&[50 << 20]], |x| x[0].copy())),
    case("cpu/bias-gelu", |d| work(d, DType::F32, &[&[4096, 4096], &[4096]], bias_gelu)),
    case("cpu/sum", |d| work(d, DType::F32, &[&[1 << 26]], sum)),
    case("cpu/softmax", |d| work(d, DType::F32, &[&[4096, 4096]], softmax)),
    case("cpu/pearson", |d| work(d, DType::F32, &[&[1 << 26], &[1 << 26]], pearson)),
    case("cpu/matmul", |d| matmul(d, 2048)),
];

fn add(x: &[Tensor]) -> Result<Tensor> {
    x[0].try_add(&x[1])
}

fn sum(x: &[Tensor]) -> Result<Tensor> {
    x[0].sum(..)
}

fn bias_gelu(x: &[Tensor]) -> Result<Tensor> {
    add(x)?.gelu(Gelu::Erf)
}

fn softmax(x: &[Tensor]) -> Result<Tensor> {
    x[0].softmax(-1)
}

fn pearson(x: &[Tensor]) -> Result<Tensor> {
    x[0].pearsonr(&x[1], ..)
}

/// `2 * x + 1` as a user's kernel, in which a thread owns `WIDTH` elements. The reference that it is
/// checked against comes here too, in `f64`.
fn stream<const WIDTH: usize>(x: &Tensor) -> Result<Tensor> {
    static KERNELS: LazyLock<[Result<Kernel>; 2]> = LazyLock::new(|| {
        ["f32", "vec4<f32>"].map(|item| {
            Kernel::new(&format!("alias Item = {item};\n{}", include_str!("stream.wgsl")))
        })
    });
    if x.dtype() == DType::F64 {
        return Ok(x * 2 + 1);
    }
    let (kernel, mut y) = (KERNELS[WIDTH / 4].clone()?, x.device().empty(x.shape(), DType::F32)?);
    kernel.call().scalar("scale", 2.0).input("x", x).output("y", &mut y).run(x.size() / WIDTH)?;
    Ok(y)
}

fn matmul(device: &Device, side: usize) -> Result<Work> {
    let work = work(device, DType::F32, &[&[side, side], &[side, side]], |x| x[0].matmul(&x[1]))?;
    Ok(Work { bytes: 0, flops: 2 * side.pow(3), ..work })
}

pub(super) fn random(
    device: &Device,
    shape: &[usize],
    dtype: DType,
    seed: usize,
) -> Result<Tensor> {
    let tensor = match dtype.is_float() {
        true => device.randn(shape, Random::seed(seed).dtype(dtype))?,
        false => (device.rand(shape, seed)? * 256).astype(DType::U8)?.astype(dtype)?,
    };
    tensor.eval()?;
    Ok(tensor)
}

/// `compute` on random inputs of these shapes. It is checked against the CPU's result in `f64`.
fn work(
    device: &Device,
    dtype: DType,
    shapes: &[&[usize]],
    compute: fn(&[Tensor]) -> Result<Tensor>,
) -> Result<Work> {
    let inputs = shapes
        .iter()
        .enumerate()
        .map(|(seed, shape)| random(device, shape, dtype, seed))
        .collect::<Result<Vec<_>>>()?;
    let bytes =
        inputs.iter().chain([&compute(&inputs)?]).map(|tensor| tensor.size() * dtype.size()).sum();
    let checked = inputs.clone();
    let is_right = move || {
        let (host, wide) = (Device::cpu(), if dtype.is_float() { DType::F64 } else { dtype });
        let widened = checked
            .iter()
            .map(|input| input.to_device(&host)?.astype(wide))
            .collect::<Result<Vec<_>>>()?;
        let (got, want) = (compute(&checked)?, compute(&widened)?);
        got.eval()?;
        let [got, want] = [sample(&got)?, sample(&want)?];
        let floor = want.iter().map(|x| x.abs()).sum::<f64>() / want.len() as f64;
        // One figure from many random terms is small against its rounding.
        let tolerance = if dtype == DType::BF16 {
            1e-2
        } else if want.len() == 1 {
            1e-3
        } else {
            2e-5
        };
        Ok(got
            .iter()
            .zip(&want)
            .all(|(got, want)| (got - want).abs() <= tolerance * (want.abs() + floor)))
    };
    Ok(Work {
        run: Box::new(move || compute(&inputs)?.eval()),
        is_right: Box::new(is_right),
        bytes,
        flops: 0,
        repeats: None,
    })
}

/// Elements from all over the tensor, the last among them.
fn sample(tensor: &Tensor) -> Result<Vec<f64>> {
    let spread = tensor.slice(vec![Slice::every(-97); tensor.ndim()])?;
    spread.to_device(&Device::cpu())?.astype(DType::F64)?.to_vec()
}

/// Writes one row of a gibibyte, which must cost what a row costs.
fn slice_update(device: &Device) -> Result<Work> {
    let row = random(device, &SQUARE[1..], DType::F32, 0)?;
    let (mut cache, mut step, checked) = (device.zeros(SQUARE, DType::F32)?, 0, row.clone());
    let run = move || {
        step += 1;
        cache.assign(step % SQUARE[0], &row)
    };
    let is_right = move || {
        let mut cache = checked.device().zeros(SQUARE, DType::F32)?;
        cache.assign(-1, &checked)?;
        Ok(cache.sum(0)?.to_vec::<f32>()? == checked.to_vec::<f32>()?)
    };
    Ok(Work {
        run: Box::new(run),
        is_right: Box::new(is_right),
        bytes: 0,
        flops: 0,
        repeats: Some(20_000),
    })
}
