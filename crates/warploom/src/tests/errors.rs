//! Bad input is an error that names its cause.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::ErrorKind::{self, *};
use crate::graph::Settings;
use crate::nn::Norm;
use crate::testing::devices;
use crate::{DType as D, Device, DeviceInfo, Random, Result, Slice, Tensor};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.message()), (kind, message));
}

#[test]
fn shapes_axes_and_indices_are_checked_at_the_call() {
    let device = Device::cpu();
    let zeros = |shape: &[usize]| device.zeros(shape, D::F32).unwrap();
    let (a, b) = (zeros(&[3, 17]), zeros(&[19, 2]));
    refused(a.matmul(&b), Shape, "matmul: inner sizes differ: [3, 17] @ [19, 2]");
    refused(a.matmul(zeros(&[])), Shape, "matmul: an operand has no axes: [3, 17] @ []");
    refused(
        zeros(&[2, 1, 1]).matmul(zeros(&[3, 1, 1])),
        Shape,
        "matmul: batch sizes do not broadcast: [2, 1, 1] @ [3, 1, 1]",
    );
    refused(a.try_add(&b), Shape, "add: shapes [3, 17] and [19, 2] do not broadcast");
    refused(a.sum(7), Shape, "sum: axis 7 is out of range for a tensor with 2 axes");
    refused(
        a.softmax(isize::MIN),
        Shape,
        &format!("softmax: axis {} is out of range for a tensor with 2 axes", isize::MIN),
    );
    refused(a.max([1, -1]), Shape, "max: axis 1 is named twice in [1, -1]");
    refused(
        zeros(&[0]).argmax(0),
        Shape,
        "argmax: it needs 1 or more elements, and axes [0] of [0] have 0",
    );
    refused(a.reshape([5, -1]), Shape, "reshape: [3, 17] cannot become [5, -1]");
    refused(a.reshape([-1, -1]), Shape, "reshape: [3, 17] cannot become [-1, -1]");
    refused(a.transpose([0]), Shape, "transpose: the axes [0] do not name each of [3, 17]");
    refused(a.broadcast_to([17]), Shape, "broadcast_to: [3, 17] does not broadcast to [17]");
    refused(a.slice((0, -18)), Index, "slice: index -18 is out of range for axis 1 of size 17");
    refused(a.slice((0, 0, 0)), Index, "slice: 3 indices are too many for the shape [3, 17]");
    refused(a.clone().assign(0, &b), Shape, "assign: [19, 2] does not broadcast to [17]");
    refused(
        a.clone().assign_at(0, 2, &a),
        Index,
        "assign_at: the index puts 3 elements out of range for axis 0 of size 3",
    );
    refused(
        Tensor::concatenate([&a, &b], 0),
        Shape,
        "concatenate: [3, 17] and [19, 2] differ other than along axis 0",
    );
    refused(
        Tensor::from_slice(&[1, 2, 3], [2, 2], &device),
        Shape,
        "from_slice: the shape [2, 2] has 4 elements, not 3",
    );
    refused(a.item::<f32>(), Shape, "item: the shape [3, 17] does not have one element");
    refused(device.zeros([1; 33], D::F32), Shape, "zeros: 33 axes are more than 32");
    assert_eq!(
        a.slice(Slice::Range(Some(isize::MIN), Some(isize::MAX), isize::MAX)).unwrap().shape(),
        [1, 17]
    );
}

#[test]
fn dtypes_and_options_are_checked_at_the_call() {
    let device = Device::cpu();
    let (x, flags) = (device.zeros([2], D::F32).unwrap(), device.zeros([2], D::Bool).unwrap());
    refused(
        x.to_vec::<f64>(),
        DType,
        "to_vec: the tensor holds float32, not float64; convert it with astype",
    );
    refused(x.try_bitand(1), DType, "and: it is not defined for float32");
    refused(flags.try_sub(&flags), DType, "subtract: it is not defined for bool");
    refused(x.take(&x, 0), DType, "take: the indices must be of an integer type, not float32");
    refused(
        device.rand([2], Random::seed(1).dtype(D::I32)),
        DType,
        "rand: the dtype must be a float, not int32",
    );
    refused(
        device.arange(0, 1, 0, D::F32),
        Argument,
        "arange: the bounds must be finite, and the step not zero",
    );
    refused(
        x.layer_norm(Norm::new().eps(-1.0)),
        Argument,
        "layer_norm: eps must not be negative, but is -1",
    );
    assert_eq!(x.try_add(Device::cpu().zeros([2], D::F32).unwrap()).unwrap_err().kind(), Argument);
}

#[test]
fn a_dtype_that_the_device_lacks_is_never_narrowed() {
    let settings = Settings::cpu();
    let device = Device::with(Settings {
        info: DeviceInfo { dtypes: vec![D::F32, D::I32], ..settings.info },
        ..settings
    });
    refused(
        Tensor::from_slice(&[1.0f64], [1], &device),
        Unsupported,
        "from_slice: cpu does not support float64",
    );
    refused(
        device.ones([2], D::F32).unwrap().argmax(0),
        Unsupported,
        "argmax: cpu does not support int64",
    );
}

#[test]
fn a_missing_device_is_not_replaced() {
    assert_eq!(Device::open("cuda:99").unwrap_err().kind(), Unavailable);
    assert_eq!(
        Device::open(if cfg!(windows) { "metal" } else { "dx12" }).unwrap_err().kind(),
        Unavailable
    );
    assert_eq!(Device::open("gpu").unwrap_err().kind(), Argument);
    assert_eq!(Device::open("vulkan:x").unwrap_err().kind(), Argument);
}

#[test]
fn the_best_device_is_real_and_explains_itself() {
    let device = Device::open("auto").unwrap();
    assert_ne!(device.info().kind, crate::DeviceKind::Software);
    for driver in crate::Driver::ALL.iter().take_while(|&&driver| driver != device.info().driver) {
        assert!(
            device.passed_over().iter().any(|reason| reason.message().starts_with(driver.name())),
            "{driver}"
        );
    }
}

#[test]
fn an_operator_panics_with_its_twins_message() {
    let device = Device::cpu();
    let (a, b) = (device.zeros([2], D::F32).unwrap(), device.zeros([3], D::F32).unwrap());
    let panic = catch_unwind(AssertUnwindSafe(|| &a * &b)).unwrap_err();
    assert_eq!(panic.downcast_ref::<String>().unwrap(), a.try_mul(&b).unwrap_err().message());
}

#[test]
fn a_bad_index_fails_what_depends_on_it_and_nothing_else() {
    for device in devices() {
        let x = device.ones([3], D::F32).unwrap();
        let index = |index: i32| Tensor::from_slice(&[index], [1], &device).unwrap();
        let (mut bad, line) = (x.take(&index(3), 0).unwrap(), line!());
        let mut good = x.take(&index(2), 0).unwrap();
        // Enough to be flushed, and to outgrow the list of waiting checks.
        for _ in 0..300 {
            bad = bad + x.take(&index(0), 0).unwrap();
            good = good + x.take(&index(1), 0).unwrap();
        }
        let error = bad.item::<f32>().unwrap_err();
        assert_eq!(
            (error.kind(), error.message()),
            (Index, "take: an index is out of range for axis 0 of size 3")
        );
        assert!(error.to_string().contains(&format!("{}:{line}", file!())), "{error}");
        assert_eq!(good.item::<f32>().unwrap(), 301.0);
    }
}
