//! Convolutions that between them take every path of every kernel, and their check against plain loops.

use crate::DType::{self, *};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::selftest::{Array, Moves, Trial};
use crate::testing::shapes;
use crate::{Device, Precision, Result, Tensor};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) dtype: DType,
    pub(super) input: [usize; 4],
    pub(super) weight: [usize; 4],
    pub(super) moves: Moves,
    pub(super) is_channels_last: bool,
    pub(super) precision: Precision,
    /// Whether a bias, a residual and a ReLU follow.
    pub(super) is_finished: bool,
}

pub(super) fn sample(dtype: DType, input: [usize; 4], weight: [usize; 4], moves: Moves) -> Sample {
    let (is_channels_last, precision) = (true, Precision::Exact);
    Sample { dtype, input, weight, moves, is_channels_last, precision, is_finished: false }
}

/// The implicit products that a device can do. No tile divides any.
pub(super) fn products(settings: &Settings) -> Vec<Sample> {
    let (even, odd) = (Moves::even, Moves { stride: [2, 3], padding: [3, 1], dilation: [2, 1] });
    let mut samples = vec![
        Sample { is_finished: true, ..sample(F16, [3, 88, 15, 13], [136, 88, 3, 3], even(1, 1)) },
        Sample {
            is_channels_last: false,
            ..sample(BF16, [2, 3, 45, 47], [72, 3, 7, 7], even(2, 3))
        },
        Sample { is_finished: true, ..sample(F16, [3, 128, 29, 31], [140, 64, 3, 2], odd) },
        Sample { is_channels_last: false, ..sample(F32, [2, 19, 27, 30], [35, 19, 2, 5], odd) },
        Sample {
            precision: Precision::Tf32,
            ..sample(F32, [5, 40, 21, 17], [68, 40, 1, 1], even(2, 0))
        },
        Sample { is_finished: true, ..sample(F64, [2, 18, 13, 12], [45, 6, 3, 3], even(1, 2)) },
        Sample { is_finished: true, ..sample(F16, [2, 1, 33, 18], [24, 1, 5, 3], even(1, 0)) },
        sample(
            F16,
            [7, 24, 1, 90],
            [40, 24, 1, 9],
            Moves { stride: [1, 1], padding: [0, 16], dilation: [1, 4] },
        ),
        deep(),
    ];
    let has_tf32 = settings.limits.tensor_cores.is_some_and(|cores| cores.capability >= 80);
    samples.retain(|it| {
        settings.info.dtypes.contains(&it.dtype) && (has_tf32 || it.precision != Precision::Tf32)
    });
    samples
}

/// With so few windows there is room to split it.
pub(super) fn deep() -> Sample {
    Sample { is_finished: true, ..sample(F16, [1, 192, 6, 7], [40, 192, 3, 3], Moves::even(1, 1)) }
}

/// Those whose pixels fit in a line, as they are or with their taps merged.
pub(super) fn shallow() -> Vec<Sample> {
    let (even, odd) = (Moves::even, Moves { stride: [2, 1], padding: [3, 1], dilation: [2, 3] });
    vec![
        Sample { is_finished: true, ..sample(F16, [3, 64, 37, 43], [136, 64, 3, 3], even(1, 1)) },
        Sample { is_finished: true, ..sample(F16, [2, 40, 39, 30], [35, 40, 2, 3], odd) },
        sample(BF16, [3, 3, 77, 91], [64, 3, 7, 7], even(2, 3)),
        sample(F16, [2, 3, 53, 31], [32, 3, 3, 3], even(2, 0)),
        sample(BF16, [1, 20, 3, 5], [200, 20, 3, 1], even(1, 1)),
    ]
}

pub(super) fn depthwise() -> Vec<Sample> {
    let (even, odd) = (Moves::even, Moves { stride: [3, 1], padding: [0, 4], dilation: [1, 2] });
    vec![
        Sample { is_finished: true, ..sample(F16, [2, 24, 19, 13], [24, 1, 3, 3], even(1, 1)) },
        sample(BF16, [2, 8, 23, 18], [8, 1, 3, 3], even(2, 1)),
        Sample {
            is_channels_last: false,
            ..sample(F32, [1, 6, 21, 20], [12, 1, 7, 7], even(1, 3))
        },
        sample(F32, [3, 4, 30, 11], [4, 1, 2, 5], odd),
    ]
}

/// A sample's values, and what they must come to.
pub(super) struct Inputs {
    sample: Sample,
    arrays: [Array; 4],
    want: Array,
    /// What summing may cost each element.
    slack: Array,
}

/// `array`, with its channels last in memory or not.
pub(super) fn upload(
    device: &Device,
    array: &Array,
    dtype: DType,
    is_channels_last: bool,
) -> Result<Tensor> {
    let (trial, shape) = (Trial::new(device, 0), &array.shape);
    if !is_channels_last {
        return trial.upload(array, dtype);
    }
    let turned = Array::from_fn(&[shape[0], shape[2], shape[3], shape[1]], |at| {
        array.at(&[at[0], at[3], at[1], at[2]])
    });
    trial.upload(&turned, dtype)?.transpose([0, 3, 1, 2])
}

impl Inputs {
    pub(super) fn new(sample: Sample) -> Self {
        // Values that no precision rounds.
        let holder = if sample.precision == Precision::Exact { sample.dtype } else { BF16 };
        let mut trial = Trial::new(&Device::cpu(), 1);
        let (x, w) = (trial.array(&sample.input, holder), trial.array(&sample.weight, holder));
        let mut want = sample.moves.convolved(&x, &w);
        let (bias, residual) =
            (trial.array(&[want.shape[1], 1, 1], holder), trial.array(&want.shape, holder));
        if sample.is_finished {
            want =
                want.zip(&bias, |y, bias| y + bias).zip(&residual, |y, more| (y + more).max(0.0));
        }
        // A factor's size is about 1.
        let terms = (sample.weight[1..].iter().product::<usize>() + 4) as f64;
        let (summing, rounding) = (
            if sample.dtype == F64 { 1e-15 } else { 1e-6 },
            0.5f64.powi(sample.dtype.fraction_bits() as i32 + 1),
        );
        let slack = want.map(|y| terms * summing + rounding * y.abs());
        Self { sample, arrays: [x, w, bias, residual], want, slack }
    }

    /// Not yet computed.
    pub(super) fn result(&self, device: &Device) -> Result<Tensor> {
        let (Sample { dtype, input, weight, moves, precision, .. }, [x, w, bias, residual]) =
            (self.sample, &self.arrays);
        let upload = |array| upload(device, array, dtype, self.sample.is_channels_last);
        let options = moves.conv().groups(input[1] / weight[1]).precision(precision);
        if !self.sample.is_finished {
            return upload(x)?.conv2d(&upload(w)?, options);
        }
        let bias = Trial::new(device, 0).upload(bias, dtype)?.reshape(-1)?;
        (upload(x)?.conv2d(&upload(w)?, options.bias(&bias))? + upload(residual)?).relu()
    }

    /// What is wrong with the result on a device.
    pub(super) fn fault(&self, device: &Device) -> Result<Option<String>> {
        let result = self.result(device)?;
        result.eval()?;
        let (got, want) =
            (Trial::new(device, 0).download(&result.to_device(&Device::cpu())?)?, &self.want);
        assert_eq!(
            (&got.shape, result.dtype()),
            (&want.shape, self.sample.dtype),
            "{:?}",
            self.sample
        );
        let is_right =
            |at: &usize| (got.values[*at] - want.values[*at]).abs() <= self.slack.values[*at];
        let wrong: Vec<_> = (0..want.values.len()).filter(|at| !is_right(at)).collect();
        Ok(wrong.first().map(|&at| {
            format!(
                "{} are wrong; {at} is {}, not {}",
                wrong.len(),
                got.values[at],
                want.values[at]
            )
        }))
    }

    /// Of one family. The direct kernel has no splits, so all of its members differ.
    pub(super) fn candidates(&self, settings: &Settings, kernel: &str) -> Vec<Candidate> {
        let device = Device::with(settings.clone());
        let space = device.engine().space("conv2d", &self.result(&device).unwrap().view.node);
        if kernel == "direct" { space } else { shapes(space, kernel) }
    }
}
