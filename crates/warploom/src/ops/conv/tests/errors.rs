//! Bad input names its cause.

use crate::DType::*;
use crate::ErrorKind::{self, *};
use crate::nn::{AvgPool, Conv, MaxPool, Norm};
use crate::{Device, Precision, Result, Tensor};

#[track_caller]
fn refused(result: Result<Tensor>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.message()), (kind, message));
}

#[test]
fn convolutions_name_the_cause() {
    let device = Device::cpu();
    let zeros = |shape: &[usize]| device.zeros(shape, F32).unwrap();
    let (x, w, new) = (zeros(&[1, 6, 8, 9]), zeros(&[4, 6, 3, 3]), Conv::new);
    #[rustfmt::skip]
    let cases = [
        (x.conv2d(&zeros(&[4, 5, 3, 3]), ()), Shape, "the weight [4, 5, 3, 3] takes 5 channels, and the input [1, 6, 8, 9] has 6"),
        (x.conv2d(&w, new().groups(2)), Shape, "the weight [4, 6, 3, 3] takes 6 channels in each of 2 groups, and the input [1, 6, 8, 9] has 3"),
        (x.conv2d(&w, new().groups(4)), Shape, "4 groups do not divide the 6 channels of the input [1, 6, 8, 9]"),
        (x.conv2d(&w, new().groups(3)), Shape, "3 groups do not divide the 4 outputs of the weight [4, 6, 3, 3]"),
        (x.conv2d(&w, new().groups(0)), Argument, "groups must be 1 or more"),
        (x.conv2d(&w, new().stride([1, 0])), Argument, "the stride must be 1 or more, not [1, 0]"),
        (x.conv2d(&w, new().dilation(0)), Argument, "the dilation must be 1 or more, not [0, 0]"),
        (x.conv2d(&w, new().stride([1, 2, 3])), Argument, "stride has 3 values for 2 axes; give one value, or one for each axis"),
        (x.conv2d(&w, new().stride(2).same_padding()), Argument, "same padding needs a stride of 1, not [2, 2]"),
        (x.conv2d(&zeros(&[4, 6, 11, 3]), new().padding(1)), Shape, "the filter [11, 3] is larger than the padded input [10, 11]"),
        (x.conv2d(&w, new().dilation(4)), Shape, "the filter [3, 3], dilated to [9, 9], is larger than the padded input [8, 9]"),
        (x.conv2d(&zeros(&[4, 6, 0, 3]), ()), Shape, "the filter [0, 3] is empty"),
        (x.conv2d(&w, new().padding([1 << 29, 0])), Unsupported, "an axis has at most 1073741824 pixels, and the padded input is [1073741832, 9]"),
        (x.conv2d(&w, &zeros(&[5])), Shape, "the bias must have a value for each of the 4 outputs, and is [5]"),
        (x.conv2d(&zeros(&[4, 6, 3]), ()), Shape, "the weight must be [outputs, channels / groups, rows, columns], not [4, 6, 3]"),
        (zeros(&[8, 9]).conv2d(&w, ()), Shape, "the input must be [batch, channels, height, width] or [channels, height, width], not [8, 9]"),
        (x.astype(I32).unwrap().conv2d(&w.astype(U8).unwrap(), ()), DType, "it takes floats of 16 bits or more, not int32; convert an operand with astype"),
    ];
    cases
        .into_iter()
        .for_each(|(result, kind, cause)| refused(result, kind, &format!("conv2d: {cause}")));
    refused(
        x.conv1d(&w, ()),
        Shape,
        "conv1d: the input must be [batch, channels, length] or [channels, length], not [1, 6, 8, 9]",
    );
    assert_eq!(x.conv2d(&w, new().precision(Precision::Tf32)).unwrap_err().kind(), Unsupported);
    assert_eq!(
        x.conv2d(&w, new().dilation(usize::MAX).padding(usize::MAX)).unwrap_err().kind(),
        Unsupported
    );
    assert_eq!(x.conv2d(&w, new().stride(usize::MAX)).unwrap().shape(), [1, 4, 1, 1]);
}

#[test]
fn pools_and_batch_norm_name_the_cause() {
    let device = Device::cpu();
    let (x, line) = (device.zeros([1, 2, 4, 5], F32).unwrap(), device.zeros([2], F32).unwrap());
    refused(
        x.max_pool2d(0),
        Argument,
        "max_pool2d: the window's size must be 1 or more, not [0, 0]",
    );
    refused(
        x.max_pool2d(MaxPool::size(2).stride(0)),
        Argument,
        "max_pool2d: the stride must be 1 or more, not [0, 0]",
    );
    refused(
        x.avg_pool2d(5),
        Shape,
        "avg_pool2d: the window [5, 5] is larger than the padded input [4, 5]",
    );
    refused(
        x.avg_pool2d(AvgPool::size(3).padding(2)),
        Argument,
        "avg_pool2d: the padding [2, 2] is more than half of the window [3, 3]",
    );
    refused(
        x.avg_pool2d(AvgPool::size(1000).ceil_mode(true)),
        Unsupported,
        "avg_pool2d: the window [1000, 1000] is more than 9 times as large as the images of [1, 2, 4, 5]",
    );
    refused(
        line.batch_norm(&line, &line, ()),
        Shape,
        "batch_norm: the input must be [batch, channels, ..], not [2]",
    );
    refused(
        x.batch_norm(&line, &line, Norm::new().bias(&x)),
        Shape,
        "batch_norm: the bias must have a value for each of the 2 channels of [1, 2, 4, 5], and is [1, 2, 4, 5]",
    );
}
