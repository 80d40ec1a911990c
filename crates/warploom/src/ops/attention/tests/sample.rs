//! Cases that between them take every path of every kernel, and their check against `f64`.

use crate::DType::{self, *};
use crate::graph::Settings;
use crate::nn::Attention;
use crate::op::Candidate;
use crate::selftest::{Array, Trial, attended};
use crate::testing::shapes;
use crate::{Device, Result, Tensor};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) dtype: DType,
    /// The batch, and the heads of queries and of keys.
    heads: [usize; 3],
    /// Of the queries and the keys.
    lengths: [usize; 2],
    /// Of the keys and the values.
    depths: [usize; 2],
    scale: f64,
    causal: bool,
    window: Option<usize>,
    mask: Option<DType>,
    /// With these, the rest of the keys and values are NaN.
    key_lengths: &'static [i32],
    /// Whether heads lie side by side in memory, and a residual is added to them there.
    is_joined: bool,
}

fn sample(dtype: DType, heads: [usize; 3], lengths: [usize; 2], depths: [usize; 2]) -> Sample {
    let scale = (depths[0] as f64).powf(-0.5);
    Sample {
        dtype,
        heads,
        lengths,
        depths,
        scale,
        causal: false,
        window: None,
        mask: None,
        key_lengths: &[],
        is_joined: false,
    }
}

/// Those that a device can do.
pub(super) fn samples(settings: &Settings) -> Vec<Sample> {
    let (causal, is_joined) = (true, true);
    let mut samples = vec![
        Sample { causal, ..sample(BF16, [1, 3, 3], [403, 467], [64, 64]) },
        Sample { key_lengths: &[333, 0, 71], ..sample(F16, [3, 4, 2], [1, 400], [128, 128]) },
        Sample {
            causal,
            is_joined,
            key_lengths: &[290, 101],
            ..sample(F16, [2, 4, 2], [141, 300], [128, 128])
        },
        Sample {
            mask: Some(Bool),
            window: Some(150),
            ..sample(F32, [2, 2, 1], [131, 277], [59, 21])
        },
        Sample { mask: Some(F32), ..sample(F16, [2, 1, 1], [200, 171], [59, 37]) },
        Sample { causal, window: Some(130), ..sample(BF16, [1, 2, 1], [270, 200], [256, 256]) },
        Sample { mask: Some(Bool), is_joined, ..sample(BF16, [2, 6, 3], [3, 532], [64, 64]) },
        Sample {
            causal,
            window: Some(171),
            mask: Some(F32),
            ..sample(BF16, [2, 2, 2], [205, 332], [64, 64])
        },
        Sample { scale: -0.2, ..sample(F16, [1, 2, 2], [70, 150], [80, 192]) },
        Sample { causal, ..sample(F64, [1, 2, 2], [67, 140], [32, 136]) },
        Sample { causal, mask: Some(F32), ..sample(F32, [2, 1, 1], [2, 700], [255, 3]) },
    ];
    samples.retain(|it| settings.info.dtypes.contains(&it.dtype));
    samples
}

/// A sample's inputs, on the CPU, and what they should give.
pub(super) struct Inputs {
    sample: Sample,
    operands: [Tensor; 3],
    mask: Option<Tensor>,
    residual: Tensor,
    arrays: [Array; 3],
    entries: Array,
}

impl Inputs {
    pub(super) fn new(sample: Sample) -> Result<Self> {
        let Sample {
            dtype,
            heads: [batch, heads, key_heads],
            lengths: [queries, keys],
            depths,
            ..
        } = sample;
        let mut trial = Trial::new(&Device::cpu(), 7);
        let shapes = [
            [heads, queries, depths[0]],
            [key_heads, keys, depths[0]],
            [key_heads, keys, depths[1]],
        ];
        let arrays = shapes.map(|shape| trial.array(&[&[batch], &shape[..]].concat(), dtype));
        let operand = |at: usize| {
            let is_unset = |index: &[usize]| {
                at > 0
                    && sample.key_lengths.get(index[0]).is_some_and(|&it| index[2] >= it as usize)
            };
            let array = Array::from_fn(&arrays[at].shape, |index| {
                if is_unset(index) { f64::NAN } else { arrays[at].at(index) }
            });
            let tensor = trial.upload(&array, dtype)?;
            if sample.is_joined { tensor.swapaxes(1, 2)?.contiguous() } else { Ok(tensor) }
        };
        let operands = [operand(0)?, operand(1)?, operand(2)?];

        // One query sees no key, and an additive mask hides others in two ways.
        let mut entries = trial.array(&[batch, 1, queries, keys], sample.mask.unwrap_or(Bool));
        let hidden = if sample.mask == Some(F32) { f64::NEG_INFINITY } else { 0.0 };
        entries.values[..keys + keys / 2].fill(hidden);
        if sample.mask == Some(F32) {
            entries.values[keys..keys + 20].fill(f32::MIN.into());
        }
        let mask = sample.mask.map(|dtype| trial.upload(&entries, dtype)).transpose()?;
        let residual = trial.input(&[batch, queries, heads * depths[1]], dtype)?.0 / 8;
        Ok(Self { sample, operands, mask, residual, arrays, entries })
    }

    /// The result, not yet computed.
    pub(super) fn result(&self, device: &Device) -> Result<Tensor> {
        let Sample { scale, causal, window, key_lengths, is_joined, .. } = self.sample;
        let operand = |at: usize| {
            self.operands[at].to_device(device)?.swapaxes(1, if is_joined { 2 } else { 1 })
        };
        let mut options = window
            .into_iter()
            .fold(Attention::new().scale(scale).causal(causal), Attention::window);
        if let Some(mask) = &self.mask {
            options = options.mask(&mask.to_device(device)?);
        }
        if !key_lengths.is_empty() {
            options =
                options.key_lengths(&Tensor::from_slice(key_lengths, [key_lengths.len()], device)?);
        }
        let result = operand(0)?.attention(&operand(1)?, &operand(2)?, options)?;
        self.finished(result)
    }

    fn finished(&self, result: Tensor) -> Result<Tensor> {
        if !self.sample.is_joined {
            return Ok(result);
        }
        Ok(result.swapaxes(1, 2)?.reshape(self.residual.shape())?
            + self.residual.to_device(result.device())?)
    }

    fn bias(&self, [batch, _, query, key]: [usize; 4]) -> Option<f64> {
        let Sample { lengths: [queries, keys], causal, window, mask, key_lengths, .. } =
            self.sample;
        let count = key_lengths.get(batch).map_or(keys, |&it| it as usize);
        let distance = (query + count) as isize - (queries + key) as isize;
        let entry = self.entries.values[(batch * queries + query) * keys + key];
        let is_seen = key < count
            && (!causal || distance >= 0)
            && window.is_none_or(|it| distance.unsigned_abs() < it)
            && (mask != Some(Bool) || entry != 0.0);
        is_seen.then_some(if mask == Some(F32) { entry } else { 0.0 })
    }

    /// The plain formula, with each step rounded to the sample's dtype.
    fn plain(&self) -> Result<Tensor> {
        let (trial, Sample { dtype, heads: [batch, heads, key_heads], lengths, .. }) =
            (Trial::new(&Device::cpu(), 0), self.sample);
        let rounded = |x: Tensor| x.astype(dtype)?.astype(F64);
        let shared = Tensor::from_slice(
            &(0..heads).map(|it| (it * key_heads / heads) as u32).collect::<Vec<_>>(),
            [heads],
            &trial.device,
        )?;
        let operand = |at: usize| trial.upload(&self.arrays[at], F64);
        let bias = |at: &[usize]| self.bias([at[0], 0, at[2], at[3]]).unwrap_or(f64::NEG_INFINITY);
        let bias = trial.upload(&Array::from_fn(&[batch, 1, lengths[0], lengths[1]], bias), F64)?;
        let products = rounded(operand(0)?.matmul(operand(1)?.take(&shared, 1)?.swapaxes(2, 3)?)?)?;
        let weights = rounded((rounded(products * self.sample.scale)? + bias).softmax(-1)?)?;
        let weights = weights.isnan()?.where_(0, &weights)?;
        self.finished(weights.matmul(operand(2)?.take(&shared, 1)?)?.astype(dtype)?)
    }

    pub(super) fn expected(&self) -> Result<Expected> {
        let want = attended(self.arrays.each_ref(), self.sample.scale, |at| self.bias(at));
        let want = self.finished(Trial::new(&Device::cpu(), 0).upload(&want, F64)?)?.to_vec()?;
        let mut expected = Expected { want, allowed: 0.0 };
        expected.allowed = match self.sample.dtype {
            F64 => 1e-13,
            F32 => 2e-6,
            _ => 2.0 * expected.errors(&self.plain()?)?.into_iter().fold(0.0, f64::max),
        };
        Ok(expected)
    }

    pub(super) fn candidates(&self, settings: &Settings, kernel: &str) -> Vec<Candidate> {
        let device = Device::with(settings.clone());
        shapes(device.engine().space("attention", &self.result(&device).unwrap().view.node), kernel)
    }
}

pub(super) struct Expected {
    want: Vec<f64>,
    /// For halves, twice the greatest error of the plain formula.
    allowed: f64,
}

impl Expected {
    fn errors(&self, got: &Tensor) -> Result<Vec<f64>> {
        let got = got.to_device(&Device::cpu())?.astype(F64)?.to_vec::<f64>()?;
        assert_eq!(got.len(), self.want.len());
        Ok(got.iter().zip(&self.want).map(|(got, want)| (got - want).abs()).collect())
    }

    /// What is wrong with `got`.
    pub(super) fn fault(&self, got: &Tensor) -> Result<Option<String>> {
        let errors = self.errors(got)?;
        let mut wrong =
            errors.iter().enumerate().filter(|(_, error)| error.is_nan() || **error > self.allowed);
        Ok(wrong.next().map(|(at, error)| {
            format!("{} are wrong; {at} is off by {error}, not {}", 1 + wrong.count(), self.allowed)
        }))
    }
}
