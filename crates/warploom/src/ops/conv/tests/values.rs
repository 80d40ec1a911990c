//! Results that can be worked out by hand.

use super::sample::{Inputs, sample};
use crate::DType::*;
use crate::nn::{AvgPool, Conv, MaxPool};
use crate::selftest::Moves;
use crate::testing::{card, quick_devices};
use crate::{Device, Precision, Result, Tensor};

/// 1, 2, 3 and so on.
fn counting(device: &Device, shape: &[usize]) -> Tensor {
    let values: Vec<_> = (1..=shape.iter().product::<usize>()).map(|it| it as f32).collect();
    Tensor::from_slice(&values, shape, device).unwrap()
}

fn values(result: Result<Tensor>) -> (Vec<usize>, Vec<f32>) {
    let result = result.unwrap();
    (result.shape().to_vec(), result.astype(F32).unwrap().to_vec().unwrap())
}

#[test]
fn same_padding_puts_an_odd_pixel_last() {
    for device in quick_devices() {
        let (x, w) = (counting(&device, &[1, 4]), counting(&device, &[1, 1, 2]));
        assert_eq!(
            values(x.conv1d(&w, Conv::new().same_padding())),
            (vec![1, 4], vec![5.0, 8.0, 11.0, 4.0])
        );
    }
}

#[test]
fn ceil_mode_keeps_a_last_window_that_starts_in_the_image() {
    for device in quick_devices() {
        let x = counting(&device, &[1, 1, 5]);
        let (most, mean) =
            (MaxPool::size([1, 2]).ceil_mode(true), AvgPool::size([1, 3]).ceil_mode(true));
        assert_eq!(values(x.max_pool2d([1, 2])).1, [2.0, 4.0]);
        assert_eq!(values(x.max_pool2d(&most)).1, [2.0, 4.0, 5.0]);
        assert_eq!(values(x.max_pool2d(most.padding([0, 1]))).1, [1.0, 3.0, 5.0]);
        assert_eq!(values(x.avg_pool2d(&mean)).1, [2.0, 4.5]);
        let (x, padded) = (counting(&device, &[1, 1, 6]) * 3, mean.padding([0, 1]).stride([1, 2]));
        assert_eq!(values(x.avg_pool2d(&padded)).1, [3.0, 9.0, 15.0, 9.0]);
        assert_eq!(values(x.avg_pool2d(padded.count_include_pad(false))).1, [4.5, 9.0, 15.0, 18.0]);
    }
}

#[test]
fn empty_operands_give_nothing_or_the_bias() {
    for device in quick_devices() {
        let (empty, bias) =
            (|shape: [usize; 4]| device.zeros(shape, F32).unwrap(), counting(&device, &[2]));
        assert_eq!(values(empty([0, 3, 5, 5]).conv2d(&empty([2, 3, 3, 3]), &bias)).0, [0, 2, 3, 3]);
        assert_eq!(values(empty([1, 3, 5, 5]).conv2d(&empty([0, 3, 3, 3]), ())).0, [1, 0, 3, 3]);
        assert_eq!(
            values(empty([1, 0, 1, 2]).conv2d(&empty([2, 0, 1, 1]), &bias)).1,
            [1.0, 1.0, 2.0, 2.0]
        );
        assert_eq!(values(empty([0, 3, 4, 4]).max_pool2d(2)).0, [0, 3, 2, 2]);
        assert_eq!(values(empty([2, 0, 4, 4]).avg_pool2d(2)).0, [2, 0, 2, 2]);
    }
}

/// Zeros that align an operand must never meet a value of the other.
#[test]
fn a_nan_reaches_only_the_windows_that_see_it() {
    for device in quick_devices().into_iter().chain([Device::with(card(90))]) {
        let mut x = device.ones([1, 3, 96, 96], F16).unwrap();
        x.assign((0, 1, 40, 41), f32::NAN).unwrap();
        let y = x.conv2d(&device.ones([16, 3, 7, 7], F16).unwrap(), Conv::new().stride(2)).unwrap();
        // Four rows of windows and three columns.
        assert_eq!(
            values(Ok(y)).1.iter().filter(|it| it.is_nan()).count(),
            16 * 4 * 3,
            "{device:?}"
        );
    }
}

#[test]
fn dtypes_meet_as_in_a_product() {
    let device = Device::cpu();
    let (x, w) = (counting(&device, &[1, 2, 1]) + 255, counting(&device, &[1, 2, 1]));
    let [bytes, halves] = [U8, F16].map(|dtype| w.astype(dtype).unwrap());
    assert_eq!(bytes.conv1d(&halves, ()).unwrap().dtype(), F16);
    assert_eq!(halves.conv1d(&w, ()).unwrap().dtype(), F32);
    assert_eq!(halves.conv1d(&halves, &counting(&device, &[1])).unwrap().dtype(), F16);
    assert_eq!(values(x.conv1d(&w, ())).1, [770.0]);
    // 257 rounds to 256.
    assert_eq!(values(x.conv1d(&w, Conv::new().precision(Precision::BF16))).1, [768.0]);
}

#[test]
fn a_sum_is_not_rounded_before_its_bias() -> Result<()> {
    for device in quick_devices() {
        let full = |shape: &[usize], value: f32| (device.ones(shape, F16)? * value).astype(F16);
        let (x, bias) = (full(&[2, 2, 2], 60000.0)?, full(&[2], -60000.0)?);
        for (groups, taps) in [(1, 1), (2, 2)] {
            let options = Conv::new().groups(groups).bias(&bias);
            let y = x.conv2d(&full(&[2, 2 / groups, 1, taps], 1.0)?, options)?;
            assert_eq!(values(Ok(y)).1, vec![60000.0; 8 / taps], "{device:?}");
        }
    }
    Ok(())
}

#[test]
fn the_cpu_joins_its_tiles() {
    let odd = Moves { stride: [1, 2], padding: [2, 700], dilation: [2, 650] };
    for sample in [
        sample(F32, [2, 8, 70, 61], [24, 8, 3, 3], Moves::even(1, 1)),
        sample(F32, [1, 96, 5, 2100], [96, 1, 2, 3], odd),
    ] {
        assert_eq!(Inputs::new(sample).fault(&Device::cpu()).unwrap(), None, "{sample:?}");
    }
}
