//! The options and quantized weights, as a user meets them.

use crate::DType::*;
use crate::ErrorKind::{self, Argument, DType, Shape, Unsupported};
use crate::testing::{devices, quick_devices};
use crate::{Device, Matmul, Precision, Quantization, Quantized, Result, Tensor};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(cause), "{error:?}");
}

#[test]
fn bad_input_names_its_cause() {
    let device = Device::cpu();
    let of = |shape: &[usize], dtype| device.zeros(shape, dtype).unwrap();
    let (x, w) = (of(&[3, 64], F32), of(&[5, 64], F32));
    refused(x.linear(w.t(), ()), Shape, "linear: the weight [64, 5] takes 5 inputs");
    refused(x.linear(of(&[64], F32), ()), Shape, "must be [outputs, inputs]");
    refused(
        x.linear(&w, &of(&[3], F32)),
        Shape,
        "the bias [3] does not broadcast to the result [3, 5]",
    );
    refused(x.linear(&w, &of(&[2, 3, 5], F32)), Shape, "does not broadcast");
    let scaled = |left: &[usize], right: &[usize]| {
        x.linear(&w, Matmul::new().scales(of(left, F32), of(right, F32)))
    };
    refused(
        scaled(&[5], &[5]),
        Shape,
        "the left scale must be one number, or one for each row as [3] or [3, 1], not [5]",
    );
    refused(scaled(&[], &[5, 1]), Shape, "one for each column as [5] or [1, 5], not [5, 1]");
    refused(
        x.linear(&w, Matmul::new().scales(of(&[], I32), 1)),
        DType,
        "left scale must be a float",
    );
    refused(x.linear(&w, Precision::Tf32), Unsupported, "cpu has no tf32");
    refused(x.linear(&w, Precision::Within(f64::NAN)), Argument, "zero or more, not NaN");
    refused(x.linear(of(&[5, 64], F64), Precision::BF16), DType, "is for float32, not float64");
    let bytes = of(&[3, 64], E4M3);
    refused(bytes.linear(of(&[5, 64], E5M2), Precision::BF16), DType, "not float8_e4m3fn");
    refused(x.linear(&w, &of(&[5], E4M3)), DType, "linear: the bias cannot be float8_e4m3fn");
    refused(bytes.linear(&w, ()), DType, "float8_e4m3fn does not mix with float32");

    refused(
        Quantized::new(&w, Quantization::int4(0)),
        Argument,
        "a positive multiple of 32, not 0",
    );
    refused(
        Quantized::new(&w, Quantization::int8(48)),
        Argument,
        "a positive multiple of 32, not 48",
    );
    refused(
        Quantized::new(&w, Quantization::int4(128)),
        Shape,
        "group size 128 does not divide the rows' length, 64",
    );
    refused(Quantized::new(&of(&[64], F32), Quantization::int4(32)), Shape, "two axes");
    let parts = |words: Tensor, scales: Tensor| {
        Quantized::from_parts(&words, &scales, Quantization::int4(32))
    };
    refused(
        parts(of(&[5, 8], U32), of(&[5, 1], F16)),
        Shape,
        "must be [5, 2], one for each group, not [5, 1]",
    );
    refused(parts(of(&[5, 8], U8), of(&[5, 2], F16)), DType, "must be uint32");
    let weights = parts(of(&[5, 8], U32), of(&[5, 2], F16)).unwrap();
    refused(x.matmul(&weights), Shape, "inner sizes differ: [3, 64] @ [5, 64]");
    refused(of(&[3, 64], I32).linear(&weights, ()), DType, "not int32");
}

#[test]
fn integer_sums_meet_the_options_whole() -> Result<()> {
    for device in quick_devices() {
        let one = |dtype| device.ones([3], dtype).unwrap();
        for (left, right, options, want) in [
            (I8, I8, Matmul::new().bias(one(F16)), (F32, 320_001.0)),
            (I8, I8, Matmul::new().bias(one(BF16)).dtype(F32), (F32, 320_001.0)),
            (U8, I8, Matmul::new().scales(0.5, one(F16)), (F32, 160_000.0)),
            (U8, U8, Matmul::new().dtype(I32), (I32, 320_000.0)),
            (I16, I16, Matmul::new().bias(one(I16)), (I32, 320_001.0)),
        ] {
            let (x, w) = (device.full([2, 32], 100, left)?, device.full([3, 32], 100, right)?);
            let got = x.linear(w, options)?;
            assert_eq!((got.dtype(), got.astype(F32)?.min(..)?.item::<f32>()?), want, "{device:?}");
        }
    }
    // 2^24 + 1 is no `f32`.
    let (cpu, options) = (Device::cpu(), Matmul::new().scales(1, 1).dtype(F64));
    let got = cpu.full([1], 97, I32)?.matmul_with(cpu.full([1], 172_961, I32)?, options)?;
    assert_eq!(got.item::<f64>()?, 16_777_217.0);
    Ok(())
}

#[test]
fn quantizing_keeps_the_ends_of_a_dtype() -> Result<()> {
    let cpu = Device::cpu();
    let (most, least) = (f64::from(f32::MAX), 0.5f64.powi(24));
    let ends =
        [(F16, 65504.0), (BF16, 3.389e38), (F32, most), (F16, 168.0 * least), (F16, 7.0 * least)];
    for ((dtype, value), kind) in ends
        .into_iter()
        .flat_map(|it| [Quantization::int4, Quantization::int8].map(|kind| (it, kind)))
    {
        let weights = Quantized::new(&cpu.full([1, 32], -value, dtype)?, kind(32))?;
        let got = weights.dequantize()?.astype(F64)?.min(..)?.item::<f64>()?;
        // A scale of a few bits may be off by half a level.
        let slack = if value < 1.0 { 0.072 } else { 0.02 };
        assert!((got / -value - 1.0).abs() <= slack, "{dtype}, {:?}: {got} for {value}", kind(32));
    }
    Ok(())
}

#[test]
fn words_hold_raised_levels_from_their_lowest_bits() -> Result<()> {
    let levels: Vec<f32> = (0..32).map(|at| (at % 15 - 7) as f32).collect();
    let weights = Tensor::from_slice(&levels, [1, 32], &Device::cpu())?;
    let int4 = Quantized::new(&(&weights * 2), Quantization::int4(32))?;
    assert_eq!(
        (int4.words().to_vec::<u32>()?[0], int4.scales().to_vec::<f32>()?),
        (0x8765_4321, vec![2.0])
    );
    let int8 = Quantized::new(&weights, Quantization::int8(32))?;
    assert_eq!(int8.words().to_vec::<u32>()?[0].to_le_bytes(), [1, 19, 37, 55]);
    Ok(())
}

#[test]
fn quantizing_is_within_half_a_level_and_keeps_special_groups_apart() -> Result<()> {
    for device in quick_devices() {
        let mut values = device.randn([4, 64], 1)?.to_vec::<f32>()?;
        values[..32].fill(0.0);
        (values[70], values[130]) = (f32::NAN, f32::INFINITY);
        let weights = Quantized::new(
            &Tensor::from_slice(&values, [4, 64], &device)?,
            Quantization::int4(32),
        )?;
        let (got, scales) =
            (weights.dequantize()?.to_vec::<f32>()?, weights.scales().to_vec::<f32>()?);
        for (at, (got, want)) in got.into_iter().zip(values).enumerate() {
            let is_right = if [2, 4].contains(&(at / 32)) {
                got.is_nan()
            } else {
                (got - want).abs() <= 0.5001 * scales[at / 32]
            };
            assert!(is_right, "{device:?}: {at} is {got} for {want}");
        }
    }
    Ok(())
}

#[test]
fn each_precision_keeps_its_bound_on_the_worst_factors() -> Result<()> {
    const SIDE: usize = 128;
    for device in devices() {
        // Just short of where each mode rounds up, and of where it would if it truncated.
        for (precision, bits) in [(Precision::Tf32, 11), (Precision::BF16, 8)] {
            for value in [bits, bits - 1].map(|bits| 1.0 + 0.5f64.powi(bits) - 0.5f64.powi(22)) {
                let x = device.full([SIDE; 2], value, F32)?;
                let product = match x.matmul_with(&x, precision) {
                    Err(error) if error.kind() == Unsupported && precision == Precision::Tf32 => {
                        continue;
                    }
                    product => product?,
                };
                let error = f64::from(product.min(..)?.item::<f32>()?)
                    / (SIDE as f64 * value * value)
                    - 1.0;
                assert!(error.abs() <= precision.bound(SIDE), "{device:?}, {precision:?}: {error}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_split_product_gives_the_same_bits_each_time() -> Result<()> {
    for device in quick_devices() {
        let (a, b) = (device.randn([24, 8192], 1)?, device.randn([8192, 20], 2)?);
        assert_eq!(a.matmul(&b)?.to_bytes()?, a.matmul(&b)?.to_bytes()?, "{device:?}");
        assert_eq!(
            a.matmul(&b)?.explain()?.contains("kernel merge"),
            device.engine().settings.backend.is_some()
        );
    }
    Ok(())
}
