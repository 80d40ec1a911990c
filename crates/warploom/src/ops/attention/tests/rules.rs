//! Shapes, dtypes, errors, special values and memory.

use crate::DType::*;
use crate::ErrorKind::{self, Argument, DType, Shape, Unsupported};
use crate::nn::{Attention, Rotary};
use crate::testing::{counting, devices_with, is_slow, launches, quick_devices};
use crate::{Config, Device, DeviceKind, Driver, Result, Slice, Tensor};

fn assert_refused(result: Result<Tensor>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error}");
}

#[test]
fn a_mismatch_is_named() -> Result<()> {
    let device = Device::cpu();
    let zeros = |shape: &[usize]| device.zeros(shape, F32).unwrap();
    let attend = |[q, k, v]: [&[usize]; 3]| zeros(q).attention(&zeros(k), &zeros(v), ());
    let usual = &[2, 4, 5, 8][..];
    for (shapes, words) in [
        ([usual, &[2, 3, 5, 8], &[2, 3, 5, 8]], "4 heads are no multiple of the keys' 3"),
        ([usual, &[2, 0, 5, 8], &[2, 0, 5, 8]], "4 heads are no multiple of the keys' 0"),
        ([usual, usual, &[2, 2, 5, 8]], "the keys have 4 heads, and the values 2"),
        ([usual, &[2, 4, 5, 9], usual], "a depth of 8, and the keys of 9"),
        ([usual, usual, &[2, 4, 6, 8]], "5 keys for 6 values"),
        ([usual, &[3, 4, 5, 8], usual], "batch sizes do not broadcast"),
        ([usual, &[4, 5, 8], usual], "numbers of axes differ"),
        ([&[8]; 3], "[batch, heads, length, depth]"),
        ([&[3, 0]; 3], "no depth"),
    ] {
        assert_refused(attend(shapes), Shape, words);
    }
    assert_refused(attend([&[2, 257]; 3]), Unsupported, "attention: a depth of 257");

    let (x, new) = (zeros(usual), Attention::new);
    for (options, kind, words) in [
        (
            new().mask(&zeros(&[5, 6])),
            Shape,
            "mask [5, 6] does not broadcast to the scores [2, 4, 5, 5]",
        ),
        (new().mask(&device.zeros([5], I32)?), DType, "booleans or floats, not int32"),
        (new().mask(&Device::cpu().zeros([5], Bool)?), Argument, "devices"),
        (
            new().key_lengths(&device.zeros([3], U8)?),
            Shape,
            "lengths [3] do not broadcast to the batch [2]",
        ),
        (new().key_lengths(&zeros(&[2])), DType, "integer type, not float32"),
        (new().window(0), Argument, "window"),
        (new().scale(1e300), Argument, "scale"),
    ] {
        assert_refused(x.attention(&x, &x, options), kind, words);
    }
    assert_refused(x.attention(&x.astype(I32)?, &x, ()), DType, "not int32");
    Ok(())
}

#[test]
fn shapes_and_dtypes_meet() -> Result<()> {
    let device = Device::cpu();
    let (q, k, v) =
        (device.randn([3, 5, 8], 1)?, device.randn([1, 7, 8], 2)?, device.randn([1, 7, 2], 3)?);
    let all = q.attention(&k, &v, ())?;
    let last = q.slice(-1)?.attention(&k.slice(0)?, &v.slice(0)?, ())?;
    assert_eq!((all.shape(), last.shape()), (&[3, 5, 2][..], &[5, 2][..]));
    assert_eq!(all.slice(-1)?.to_vec::<f32>()?, last.to_vec::<f32>()?);
    assert_eq!(q.astype(F16)?.attention(&k.astype(BF16)?, &v.astype(F16)?, ())?.dtype(), F32);

    let none = |x: &Tensor| x.slice((.., ..0));
    assert_eq!(none(&q)?.attention(&k, &v, ())?.shape(), [3, 0, 2]);
    assert_eq!(q.attention(&none(&k)?, &none(&v)?, ())?.to_vec::<f32>()?, [0.0; 30]);
    Ok(())
}

#[test]
fn nan_stays_in_its_row_and_huge_scores_pick_one_value() -> Result<()> {
    for (device, dtype) in quick_devices().iter().flat_map(|it| [(it, F32), (it, F16)]) {
        let places = device.arange(0, 40, 1, dtype)?;
        let (keys, values) = (
            places.slice((.., Slice::NewAxis))?.equal(&places)?.astype(dtype)?,
            device.rand([40, 8], 1)?.astype(dtype)?,
        );
        let mut queries = &keys * 60_000;
        queries.assign((3, 3), f64::NAN)?;
        let got = queries.attention(&keys, &values, ())?.astype(F32)?.to_vec::<f32>()?;
        let want = values
            .to_bytes()
            .and_then(|bytes| Tensor::from_bytes(&bytes, dtype, [320], &Device::cpu()))?;
        for (at, (got, want)) in got.into_iter().zip(want.astype(F32)?.to_vec::<f32>()?).enumerate()
        {
            assert!(
                if at / 8 == 3 { got.is_nan() } else { (got - want).abs() <= want / 1024.0 },
                "{device:?} {dtype}: {at} is {got}"
            );
        }
    }
    Ok(())
}

/// Only a real GPU looks at all of the keys.
#[test]
fn one_head_of_131072_tokens_fits_in_a_gibibyte() -> Result<()> {
    const LENGTH: usize = 1 << 17;
    for device in devices_with(&Config::new().memory_limit(1 << 30))
        .into_iter()
        .filter(|it| !is_slow(&it.engine().settings))
    {
        let is_real = !matches!(device.info().kind, DeviceKind::Software | DeviceKind::Cpu);
        let (window, depth) = if is_real { (LENGTH, 128) } else { (4, 4) };
        let same = device.ones([LENGTH, depth], BF16)?;
        let values =
            (device.arange(0, LENGTH, 1, I32)? % 2).astype(BF16)?.reshape([LENGTH, 1])? * &same;
        same.eval()?;
        let means = same.attention(&same, &values, Attention::new().causal(true).window(window))?;
        let odd = means.slice((Slice::Range(Some(1), None, 2), 0))?.astype(F32)?.to_vec::<f32>()?;
        assert!(odd.iter().all(|&mean| mean == 0.5), "{device:?}");
        let peak = device.memory_stats().peak;
        assert!(peak <= 4 * LENGTH * depth * 2 + (1 << 20), "{device:?}: {peak}");
    }
    Ok(())
}

#[test]
fn heads_that_were_split_are_joined_in_the_same_kernel() -> Result<()> {
    for device in quick_devices().into_iter().filter(|it| it.info().driver != Driver::Cpu) {
        let qkv = device.randn([2, 9, 6, 8], 1)?;
        qkv.eval()?;
        let [q, k, v] = qkv.swapaxes(1, 2)?.split(1)?;
        let joined = q.attention(&k, &v, ())?.swapaxes(1, 2)?.reshape([2, 9, 16])? * 2;
        assert_eq!(launches(&device, || joined.eval()), 1, "{device:?}");
    }
    Ok(())
}

#[test]
fn rotary_takes_positions_by_batch_and_names_a_mismatch() -> Result<()> {
    let (device, new) = (Device::cpu(), Rotary::new);
    let x = device.randn([2, 4, 3, 8], 1)?.astype(BF16)?;
    x.eval()?;
    let turned = x.rotary(new().start(Tensor::from_slice(&[5, 9], [2], &device)?))?;
    assert!(launches(&device, || turned.eval()) <= 2);
    assert_eq!(turned.slice(1)?.to_bytes()?, x.slice(1)?.rotary(new().start(9))?.to_bytes()?);

    let positions = Tensor::from_slice(&[5, 6, 7, 9, 10, 11], [2, 3], &device)?;
    assert_eq!(turned.to_bytes()?, x.rotary(new().positions(&positions))?.to_bytes()?);
    let by_query =
        x.swapaxes(1, 2)?.contiguous()?.swapaxes(1, 2)?.rotary(new().positions(&positions))?;
    assert!(
        by_query.swapaxes(1, 2)?.view.layout.is_packed()
            && by_query.to_bytes()? == turned.to_bytes()?
    );

    let five = device.zeros([5], F32)?;
    for (options, kind, words) in [
        (
            new().positions(&five),
            Shape,
            "rotary: the positions [5] cannot stand beside the rows [2, 4, 3]",
        ),
        (new().start(&five), Shape, "the start [5] cannot"),
        (new().frequencies(&five), Shape, "4 pairs need the frequencies [4], not [5]"),
        (new().frequencies(&five).base(2.0), Argument, "not both"),
        (new().base(0.0), Argument, "positive"),
        (new().depth(3), Shape, "pairs"),
        (new().depth(10), Shape, "10 columns"),
    ] {
        assert_refused(x.rotary(options), kind, words);
    }
    Ok(())
}

#[test]
fn each_batch_of_a_cache_is_written_at_its_own_place() -> Result<()> {
    for device in quick_devices() {
        let (mut cache, rows) =
            (device.zeros([2, 3, 2], I32)?, device.arange(1, 5, 1, I32)?.reshape([2, 1, 2])?);
        let starts = |values: &[i32]| Tensor::from_slice(values, [values.len()], &device);
        cache.assign_at(1, starts(&[-1, 1])?, &rows)?;
        assert_eq!(cache.to_vec::<i32>()?, [0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0], "{device:?}");
        assert_eq!(cache.assign_at(1, starts(&[0; 3])?, &rows).unwrap_err().kind(), Shape);
        let late = cache.assign_at(1, starts(&[0, 3])?, &rows).and_then(|()| cache.eval());
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Index, "{device:?}");
    }
    Ok(())
}

/// The lengths of the moment would decide which kernel seems fastest.
#[test]
fn attention_with_key_lengths_is_not_tuned() -> Result<()> {
    for (_, settings) in counting(&Config::new()).into_iter().filter(|it| !is_slow(&it.1)) {
        let device = Device::with(settings);
        let (x, lengths) = (
            Tensor::from_slice(&[1f32; 32], [4, 8], &device)?,
            Tensor::from_slice(&[2], [1], &device)?,
        );
        let work = || x.attention(&x, &x, Attention::new().key_lengths(&lengths))?.eval();
        assert!(device.tune(crate::tune::Tune::new(), work)?.is_empty(), "{device:?}");
    }
    Ok(())
}
