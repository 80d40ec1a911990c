//! The cases of `matmul/` and `sweep/`.

use warploom::nn::Gelu;
use warploom::{DType, Device, Factor, Precision, Quantization, Quantized, Result, Slice, Tensor};

use super::cases::{Case, Work, case, random};

macro_rules! cases {
    ($($name:literal: $named:literal,)* ; $($swept:literal,)*) => {
        pub const CASES: &[Case] = &[
            $(case(concat!("matmul/", $name), |device| product(device, $named)),)*
            $(case(concat!("sweep/", $swept), |device| product(device, $swept)),)*
        ];
    };
}

// A kind of factors, whether each is normal or transposed, any batch with m, n and k, and any epilogue.
cases! {
    "bf16-4096": "bf16-nt-4096x4096x4096",
    "bf16-8192": "bf16-nt-8192x8192x8192",
    "bf16-1024": "bf16-nt-1024x1024x1024",
    "bf16-mlp": "bf16-nt-8192x3072x768",
    "bf16-odd": "bf16-nt-4095x4097x4099",
    "bf16-m16": "bf16-nt-16x14336x4096",
    "bf16-m1": "bf16-nt-1x14336x4096",
    "int4-m1": "int4-nt-1x14336x4096",
    "linear-gelu": "bf16-nt-8192x3072x768-gelu",
    "f16-4096": "f16-nt-4096x4096x4096",
    "f32-4096": "f32-nt-4096x4096x4096",
    "tf32-4096": "tf32-nt-4096x4096x4096",
    "f64-4096": "f64-nt-4096x4096x4096",
    "fp8-4096": "fp8-nt-4096x4096x4096",
    "int8-4096": "int8-nt-4096x4096x4096",
    ;
    "bf16-nn-4096x4096x4096",
    "bf16-tn-4096x4096x4096",
    "bf16-tt-4096x4096x4096",
    "bf16-nt-512x512x512",
    "bf16-nn-2048x2048x2048",
    "bf16-nt-3000x3000x3000",
    "bf16-nt-2048x11008x4096",
    "bf16-nt-2048x4096x14336",
    "bf16-nt-1024x50257x768",
    "bf16-tn-768x3072x8192",
    "bf16-nt-16384x16384x128",
    "bf16-nn-65536x64x512",
    "bf16-tn-256x256x65536",
    "bf16-nt-4x4096x4096",
    "bf16-nn-1x4096x14336",
    "bf16-nt-64x4096x4096",
    "bf16-nt-256x7168x2048",
    "f16-nn-1000x1000x1000",
    "f16-nt-1023x1025x1027",
    "f16-nt-96x1024x1024x64",
    "f16-nn-96x1024x64x1024",
    "f16-nn-4096x64x64x64",
    "f32-nn-1024x1024x1024",
    "f32-tn-2000x3000x1000",
    "f32-nn-8192x1x8192",
    "f32-nt-32x4096x4096",
    "tf32-nn-2048x2048x2048",
    "f64-nn-2000x2000x2000",
    "fp8-nt-512x8192x8192",
    "int8-nt-8192x1024x2048",
}

fn product(device: &Device, description: &str) -> Result<Work> {
    let parts: Vec<_> = description.split('-').collect();
    let sizes: Vec<usize> = parts[2].split('x').flat_map(str::parse).collect();
    let (kind, &[ref batch @ .., m, n, k]) = (parts[0], &sizes[..]) else {
        unreachable!("a case has three sizes")
    };
    // The error that a result may have, as a share of its size plus the mean size.
    let (dtype, tolerance) = match kind {
        "bf16" | "int4" => (DType::BF16, 1e-2),
        "fp8" => (DType::E4M3, 1e-2),
        "f16" => (DType::F16, 2e-3),
        "tf32" => (DType::F32, 4e-3),
        "f32" => (DType::F32, 2e-5),
        "f64" => (DType::F64, 1e-12),
        _ => (DType::I8, 0.0),
    };
    let operand = |at: usize, rows: usize, columns: usize| match parts[1].as_bytes()[at] {
        b'n' => random(device, &[batch, &[rows, columns]].concat(), dtype, at),
        _ => random(device, &[batch, &[columns, rows]].concat(), dtype, at)?.swapaxes(-1, -2),
    };
    let (a, mut b) = (operand(0, m, k)?, operand(1, k, n)?);
    let mut factor = Factor::from(&b);
    if kind == "int4" {
        let weights = Quantized::new(&b.t(), Quantization::int4(128))?.t();
        (b, factor) = (weights.dequantize()?, weights.into());
    }
    let bias = (parts.len() > 3).then(|| random(device, &[n], dtype, 2)).transpose()?;
    let precision = if kind == "tf32" { Precision::Tf32 } else { Precision::Exact };

    let compute = {
        let (a, bias) = (a.clone(), bias.clone());
        move || match &bias {
            Some(bias) => a.matmul_with(factor.clone(), bias)?.gelu(Gelu::Tanh),
            None => a.matmul_with(factor.clone(), precision),
        }
    };
    let (flops, checked) = (2 * batch.iter().product::<usize>() * m * n * k, compute.clone());
    // Every 97th row and column, and the last, against the CPU in `f64`.
    let is_right = move || {
        let (host, spread, all) = (Device::cpu(), Slice::every(-97), Slice::every(1));
        let part = |x: &Tensor, rows, columns| {
            x.slice((Slice::Rest, rows, columns))?.to_device(&host)?.astype(DType::F64)
        };
        let mut want = part(&a, spread, all)?.matmul(part(&b, all, spread)?)?;
        if let Some(bias) = &bias {
            want = want.try_add(part(&bias.reshape([1, n])?, all, spread)?)?.gelu(Gelu::Tanh)?;
        }
        let got = checked()?;
        got.eval()?;
        let (error, size) = ((part(&got, spread, spread)? - &want).abs()?, want.abs()?);
        error.less_equal((size.mean(..)? + size) * tolerance)?.min(..)?.item()
    };
    Ok(Work {
        run: Box::new(move || compute()?.eval()),
        is_right: Box::new(is_right),
        bytes: 0,
        flops,
        repeats: None,
    })
}
