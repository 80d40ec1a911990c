//! Tensors past what 32 bits, or one binding, can address.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::testing::{gpu_settings, quick_devices};
use crate::{DType, Device, ErrorKind, Result, Tensor};

/// A stored elementwise result of `count` bytes: its sum, and its last elements.
fn sum_and_end(device: &Device, count: usize) -> Result<(i64, Vec<u8>)> {
    let mut x = device.ones([count], DType::U8)?;
    x.assign(-2, 100)?;
    let y = x * 2 + 1;
    y.eval()?;
    Ok((y.sum(..)?.item()?, y.slice(-3..)?.to_vec()?))
}

#[test]
fn more_than_two_to_the_31_elements_are_right_or_refused() {
    const COUNT: usize = (1 << 31) + 1001;
    for device in quick_devices() {
        match sum_and_end(&device, COUNT) {
            Ok(result) => assert_eq!(result, (3 * COUNT as i64 + 198, vec![3, 201, 3])),
            Err(error) => {
                assert!(!device.engine().settings.limits.wide_index, "{device:?}: {error}");
                assert!(
                    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::OutOfMemory),
                    "{error}"
                );
            }
        }
    }
}

#[test]
fn positions_pass_two_to_the_32() {
    const SIDE: usize = 65_600;
    for device in
        quick_devices().into_iter().filter(|device| device.engine().settings.limits.wide_index)
    {
        let mut line = device.zeros([SIDE], DType::F32).unwrap();
        line.assign(-1, 1).unwrap();
        let square = &line + line.reshape([-1, 1]).unwrap();
        assert_eq!(square.argmax(..).unwrap().item::<i64>().unwrap(), (SIDE * SIDE - 1) as i64);
    }
}

#[test]
fn the_kernels_of_one_op_agree_on_the_width_of_an_index() {
    for settings in
        gpu_settings().into_iter().filter(|settings| settings.info.dtypes.contains(&DType::I64))
    {
        let limits = Limits { narrow_count: 1000, wide_index: true, ..settings.limits };
        let device = Device::with(Settings { limits, ..settings });
        let x = device.arange(0, 200_000, 1, DType::F32).unwrap();
        assert_eq!(x.argmax(..).unwrap().item::<i64>().unwrap(), 199_999);
    }
}

#[test]
fn a_tensor_can_span_bindings_until_they_run_out() {
    for settings in gpu_settings() {
        let limits = Limits { binding_bytes: 4096, bindings: 8, ..settings.limits };
        let device = Device::with(Settings { limits, ..settings });
        assert_eq!(sum_and_end(&device, 10_001).unwrap(), (30_201, vec![3, 201, 3]));

        let table = device.arange(0, 4000, 1, DType::I32).unwrap();
        let picks = Tensor::from_slice(&[3999, 1024, 0], [3], &device).unwrap();
        assert_eq!(table.take(&picks, 0).unwrap().to_vec::<i32>().unwrap(), [3999, 1024, 0]);

        let weight = device.arange(0, 4000, 1, DType::F32).unwrap().reshape([100, 40]).unwrap();
        let rows = device.ones([20, 40], DType::F32).unwrap();
        weight.eval().and(rows.eval()).unwrap();
        let sums: Vec<_> = (0..100).map(|row| (1600 * row + 780) as f32).collect();
        for count in [1, 20] {
            let products = rows.slice(..count).unwrap().linear(&weight, ()).unwrap();
            assert_eq!(products.slice(-1).unwrap().to_vec::<f32>().unwrap(), sums);
        }

        let error = sum_and_end(&device, 100_000).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains("25 bindings"),
            "{error}"
        );
    }
}
