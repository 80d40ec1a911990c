//! The dtypes of results, and the rules for numbers beside tensors.

use crate::DType::*;
use crate::testing::{devices, quick_devices};
use crate::{Device, Scalar, Tensor, f16};

#[test]
fn results_have_pytorchs_dtypes() {
    let device = Device::cpu();
    let of = |dtype| device.ones([2, 2], dtype).unwrap();
    for (result, want) in [
        (of(F16) * 2.5, F16),
        (of(U8) + 1, U8),
        (of(U8) * 0.5, F32),
        (of(Bool) + 1, I64),
        (of(Bool) & true, Bool),
        (of(I64) + of(BF16), BF16),
        (of(U8) - of(I8), I16),
        (of(I32) / of(I32), F32),
        (of(I16) % 2, I16),
        (of(I64).exp().unwrap(), F32),
        (of(I32).pow(2.0).unwrap(), F32),
        (of(U8).floor().unwrap(), U8),
        (of(Bool).sum(..).unwrap(), I64),
        (of(U16).mean(..).unwrap(), F32),
        (of(F16).var(..).unwrap(), F16),
        (of(I8).matmul(of(I8)).unwrap(), I32),
        (of(F16).matmul(of(F32)).unwrap(), F32),
        (of(F64).where_(1, 0.5).unwrap(), F32),
        (of(Bool).where_(of(F16), f64::NAN).unwrap(), F16),
    ] {
        assert_eq!(result.dtype(), want, "{}", result.explain().unwrap());
    }
}

#[test]
fn a_number_outside_an_integer_type_keeps_its_value() {
    for device in quick_devices() {
        let x = Tensor::from_slice(&[0u8, 200], [2], &device).unwrap();
        let values = |result: crate::Result<Tensor>| {
            result.unwrap().astype(I32).unwrap().to_vec::<i32>().unwrap()
        };
        assert_eq!(values(x.less(300)), [1, 1]);
        assert_eq!(values(x.greater(-1)), [1, 1]);
        assert_eq!(values(x.clip(-5, 300)), [0, 200]);
        assert_eq!(values(x.try_rem(256)), [0, 200]);
        assert_eq!(values(x.try_add(-1)), [255, 199]);
        assert_eq!(values(Scalar::from(1000).floor_divide(&x)), [0, 5]);
    }
}

#[test]
fn integers_wrap_at_every_step_and_at_their_extremes() {
    for device in devices() {
        let bytes = Tensor::from_slice(&[200u8], [1], &device).unwrap();
        assert_eq!((&bytes + &bytes).floor_divide(2).unwrap().item::<u8>().unwrap(), 72);
        let ends = Tensor::from_slice(&[i32::MIN, i32::MAX], [2], &device).unwrap();
        assert_eq!((&ends + 1).greater(&ends).unwrap().to_vec::<bool>().unwrap(), [true, false]);
        assert_eq!(ends.floor_divide(-1).unwrap().to_vec::<i32>().unwrap(), [i32::MIN, -i32::MAX]);
        assert_eq!(ends.abs().unwrap().to_vec::<i32>().unwrap(), [i32::MIN, i32::MAX]);
        let small = Tensor::from_slice(&[-1, 1, 2, 0], [4], &device).unwrap();
        assert_eq!(small.pow(-3).unwrap().to_vec::<i32>().unwrap(), [-1, 1, 0, 0]);
        let large = Tensor::from_slice(&[u32::MAX], [1], &device).unwrap();
        assert_eq!(
            (large.astype(I64).unwrap() * (1i64 << 30) + 1).item::<i64>().unwrap(),
            (i64::from(u32::MAX) << 30) + 1
        );
    }
}

#[test]
fn halves_compute_in_f32_and_round_when_cast() {
    for device in quick_devices() {
        let x =
            Tensor::from_slice(&[f16::from_f32(2048.0), f16::from_f32(0.1)], [2], &device).unwrap();
        assert_eq!((&x * 100 / 100).to_vec::<f16>().unwrap(), x.to_vec::<f16>().unwrap());
        assert_eq!(x.equal(0.1).unwrap().to_vec::<bool>().unwrap(), [false, true]);
        let rounded = (x.astype(F32).unwrap() + 1).astype(F16).unwrap().astype(F32).unwrap();
        assert_eq!(rounded.to_vec::<f32>().unwrap()[0], 2048.0);
    }
}

#[test]
fn a_fused_half_compares_and_casts_as_a_stored_one() {
    for device in quick_devices() {
        let tenth = || device.full([1000], 0.1, F16).unwrap();
        let tripled = || device.rand([1000], crate::Random::seed(1).dtype(F16)).unwrap() * 3;
        let all =
            |test: crate::Result<Tensor>| test.unwrap().min(..).unwrap().item::<bool>().unwrap();
        assert!(all(device.ones([1], F16).unwrap().clip(0, 0.1).unwrap().less_equal(0.1)));
        assert!(all(tripled().less_equal(tripled().max(..).unwrap())));
        assert!(!all((tenth() * 1000).sum(..).unwrap().isfinite()));
        assert!(all((tenth() * 10).floor().unwrap().equal(1)));
        assert!(all((tenth() * 10).astype(I32).unwrap().equal(1)));
        let rising = tenth() + device.arange(0, 1000, 1, F16).unwrap() * 1e-9;
        assert!(all(rising.argmax(..).unwrap().equal(0)));
    }
}

#[test]
fn a_number_converts_as_a_tensor_of_it_does() {
    let device = Device::cpu();
    for number in [f64::INFINITY, f64::NAN, 1e10, -1e30, -1.5, 300.7] {
        for &dtype in crate::DType::ALL {
            let cast = Tensor::from_slice(&[number], [1], &device).unwrap().astype(dtype).unwrap();
            assert_eq!(
                device.full([1], number, dtype).unwrap().to_string(),
                cast.to_string(),
                "{number} as {dtype}"
            );
        }
    }
    assert_eq!(device.arange(4.0, 0.0, -2.0, U8).unwrap().to_vec::<u8>().unwrap(), [4, 2]);
}

#[test]
fn results_repeat_to_the_bit() {
    for device in devices() {
        let x = device.randn([400_003], 1).unwrap();
        x.eval().unwrap();
        let rows = |count: usize| device.randn([count, 300], count).unwrap();
        let run = || {
            [
                x.sum(..),
                x.std(..),
                x.pearsonr(&x.flip(0).unwrap(), 0),
                rows(100).linear(rows(1024), ()),
            ]
            .map(|r| r.unwrap().to_bytes().unwrap())
        };
        let first = run();
        assert!((0..5).all(|_| run() == first));
        let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_eq!(alone.install(run), first);
    }
}

#[test]
fn every_device_draws_the_same_uniform_numbers() {
    let want = Device::cpu().rand([1000], 1i64 << 40).unwrap().to_vec::<f32>().unwrap();
    for device in quick_devices() {
        assert_eq!(device.rand([1000], 1i64 << 40).unwrap().to_vec::<f32>().unwrap(), want);
        assert_ne!(device.rand([1000], 0).unwrap().to_vec::<f32>().unwrap(), want);
    }
}

#[test]
fn every_op_takes_an_empty_tensor() {
    for device in devices() {
        let (mut x, one) = (device.zeros([0, 3], F32).unwrap(), device.ones([3, 3], F32).unwrap());
        x.assign(.., 1).unwrap();
        let picks = device.zeros([2], I32).unwrap();
        for (result, shape) in [
            (x.exp(), &[0, 3][..]),
            (x.flip(..), &[0, 3]),
            (x.reshape([3, 0, 5]), &[3, 0, 5]),
            (x.matmul(&one), &[0, 3]),
            (x.t().matmul(&x), &[3, 3]),
            (x.softmax(0), &[0, 3]),
            (x.t().layer_norm(()), &[3, 0]),
            (x.pearsonr(&x, 1), &[0]),
            (x.mean(1), &[0]),
            (x.std(0), &[3]),
            (x.take(&picks, 1), &[0, 2]),
            (one.take(&picks.slice(..0).unwrap(), 0), &[0, 3]),
            (Tensor::concatenate([&x, &x], 1), &[0, 6]),
            (device.randn([0], 1), &[0]),
        ] {
            let result = result.unwrap();
            assert_eq!(
                (result.shape(), result.to_vec::<f32>().unwrap().len()),
                (shape, shape.iter().product())
            );
        }
    }
}

#[test]
fn categorical_draws_by_the_softmax() -> crate::Result<()> {
    const DRAWS: usize = 20_000;
    for device in quick_devices() {
        let chances = [0.5f32, 0.0, 0.125, 0.375];
        let logits =
            (Tensor::from_slice(&chances, [4], &device)?.log()? + 30).broadcast_to([DRAWS, 4])?;
        let drawn = logits.categorical(3)?.to_vec::<i64>()?;
        for (index, chance) in (0..).zip(chances) {
            let share = drawn.iter().filter(|&&it| it == index).count() as f32 / DRAWS as f32;
            let deviation = (chance * (1.0 - chance) / DRAWS as f32).sqrt();
            assert!((share - chance).abs() <= 4.0 * deviation, "{device:?}: {index} has {share}");
        }
    }
    let (device, seeds) = (Device::cpu(), (0..1000).collect::<Vec<i32>>());
    let drawn = device.full([1000, 2], 1e8, F32)?.categorical(Tensor::from_slice(
        &seeds,
        [1000],
        &device,
    )?)?;
    assert!((430..570).contains(&drawn.sum(..)?.item::<i64>()?));
    Ok(())
}

#[test]
fn split_gives_equal_views_or_refuses() -> crate::Result<()> {
    let x = Device::cpu().arange(0, 12, 1, crate::DType::I32)?.reshape([2, 6])?;
    let [_, middle, _] = x.split(-1)?;
    assert_eq!(middle.to_vec::<i32>()?, [2, 3, 8, 9]);
    let refusal = x.split::<4>(1).unwrap_err();
    assert_eq!(refusal.message(), "split: axis 1 of [2, 6] does not make 4 equal parts");
    Ok(())
}
