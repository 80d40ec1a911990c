//! Products that between them take every path of every kernel, and their check against `f64`.

use crate::DType::{self, *};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::testing::shapes;
use crate::{Device, Factor, Matmul, Precision, Quantization, Quantized, Result, Tensor};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) factors: [DType; 2],
    /// m, n and k. No tile divides any.
    pub(super) sizes: [usize; 3],
    /// Whether each operand's memory runs along k.
    pub(super) deep: [bool; 2],
    pub(super) batches: [&'static [usize]; 2],
    pub(super) precision: Precision,
    pub(super) quantization: Option<Quantization>,
    /// With this, a bias, a ReLU and a residual follow, and then a cast to it.
    pub(super) finish: Option<DType>,
}

pub(super) fn sample(dtype: DType, sizes: [usize; 3], deep: [bool; 2]) -> Sample {
    let (batches, precision) = ([&[][..]; 2], Precision::Exact);
    Sample {
        factors: [dtype; 2],
        sizes,
        deep,
        batches,
        precision,
        quantization: None,
        finish: None,
    }
}

/// Those that a device can do.
pub(super) fn samples(settings: &Settings) -> Vec<Sample> {
    let ([deep, wide], batches) = ([[true; 2], [false; 2]], [&[2, 1][..], &[3]]);
    let (int4, int8) = (Some(Quantization::int4(64)), Some(Quantization::int8(32)));
    let mut samples = vec![
        sample(BF16, [333, 264, 840], deep),
        Sample { batches, finish: Some(F32), ..sample(F16, [280, 136, 271], wide) },
        Sample { finish: Some(F16), ..sample(F16, [301, 267, 531], [true, false]) },
        Sample { precision: Precision::Tf32, ..sample(F32, [276, 140, 300], [false, true]) },
        Sample { factors: [E4M3, E5M2], finish: Some(BF16), ..sample(E4M3, [270, 200, 656], deep) },
        sample(I8, [290, 148, 777], [true, false]),
        sample(F64, [150, 134, 290], deep),
        Sample { finish: Some(F32), ..sample(F32, [268, 132, 260], [true, false]) },
        Sample { quantization: int4, ..sample(BF16, [3, 150, 2112], deep) },
        Sample {
            quantization: int8,
            finish: Some(F32),
            ..sample(F16, [21, 160, 260], [true, false])
        },
        Sample { quantization: int4, ..sample(F16, [43, 70, 320], deep) },
        Sample { quantization: int8, ..sample(BF16, [140, 70, 384], deep) },
        Sample { batches, ..sample(BF16, [1, 136, 1096], [true, false]) },
        Sample { finish: Some(F32), ..sample(F32, [131, 7, 1101], deep) },
    ];
    let has_tf32 = settings.limits.tensor_cores.is_some_and(|cores| cores.capability >= 80);
    samples.retain(|it| {
        settings.info.dtypes.contains(&it.factors[0])
            && (has_tf32 || it.precision != Precision::Tf32)
    });
    samples
}

/// Values that every dtype of a sample holds, or that tf32 does.
fn values(cpu: &Device, shape: &[usize], dtype: DType, seed: usize) -> Result<Tensor> {
    match dtype {
        I8 => (cpu.rand(shape, seed)? * 256 - 128).floor()?.astype(I8),
        _ => cpu.randn(shape, seed)?.astype(dtype),
    }
}

/// A sample's inputs, on the CPU.
pub(super) struct Inputs {
    sample: Sample,
    /// As they lie in memory.
    factors: [Tensor; 2],
    /// With these, the right factor is words.
    scales: Option<Tensor>,
    bias: Tensor,
    residual: Tensor,
}

impl Inputs {
    pub(super) fn new(sample: Sample) -> Result<Self> {
        let (cpu, [m, n, k]) = (Device::cpu(), sample.sizes);
        let factor = |at: usize| {
            let sides = if sample.deep[at] { [[m, n][at], k] } else { [k, [m, n][at]] };
            let (shape, dtype) = ([sample.batches[at], &sides].concat(), sample.factors[at]);
            let holder = if sample.precision == Precision::Exact { dtype } else { BF16 };
            stored(values(&cpu, &shape, holder, at)?).and_then(|it| stored(it.astype(dtype)?))
        };
        let (mut factors, mut scales) = ([factor(0)?, factor(1)?], None);
        if let Some(quantization) = sample.quantization {
            // Powers of two, so that no weight is rounded.
            let weights = Quantized::new(&factors[1], quantization)?;
            let powers = (cpu.rand(weights.scales().shape(), 2)? * -4).floor()?;
            let powers = cpu.full([], 2.0, F32)?.pow(powers)?.astype(BF16)?;
            scales = Some(stored(stored(powers)?.astype(sample.factors[1])?)?);
            factors[1] = weights.words().clone();
        }
        let (bias, residual) =
            (stored(values(&cpu, &[n], F32, 3)?)?, stored(values(&cpu, &[m, n], F32, 4)?)?);
        Ok(Self { sample, factors, scales, bias, residual })
    }

    fn operands(&self, device: &Device) -> Result<(Tensor, Factor)> {
        let (a, b) = (self.factors[0].to_device(device)?, self.factors[1].to_device(device)?);
        let [a_is_deep, b_is_deep] = self.sample.deep;
        let a = if a_is_deep { a } else { a.swapaxes(-1, -2)? };
        let Some((scales, quantization)) = self.scales.as_ref().zip(self.sample.quantization)
        else {
            return Ok((a, if b_is_deep { b.swapaxes(-1, -2)? } else { b }.into()));
        };
        let b = Quantized::from_parts(&b, &scales.to_device(device)?, quantization)?;
        Ok((a, if b_is_deep { b.t() } else { b }.into()))
    }

    /// The result, not yet computed.
    pub(super) fn product(&self, device: &Device) -> Result<Tensor> {
        let ((a, b), options) = (self.operands(device)?, Matmul::from(self.sample.precision));
        let Some(dtype) = self.sample.finish else { return a.matmul_with(b, options) };
        let sums = a.matmul_with(b, options.bias(self.bias.to_device(device)?).dtype(F32))?;
        (sums.relu()? + self.residual.to_device(device)?).astype(dtype)
    }

    pub(super) fn expected(&self) -> Result<Expected> {
        let (a, b) = self.operands(self.factors[0].device())?;
        let b = match b {
            Factor::Tensor(b) => b,
            Factor::Quantized(b) => b.dequantize()?,
        };
        let (a, b) = (a.astype(F64)?, b.astype(F64)?);
        let (mut want, magnitudes) = (a.matmul(&b)?, a.abs()?.matmul(b.abs()?)?);
        if self.sample.finish.is_some() {
            want = (want + &self.bias).relu()? + &self.residual;
        }
        let summing = match self.sample.factors[0] {
            I8 => 0.0,
            F64 => 1e-15,
            // Hopper keeps 14 bits within each 128 terms.
            E4M3 => 1e-4,
            _ => 1e-6,
        };
        Ok(Expected { want: want.to_vec()?, slack: (magnitudes * summing).to_vec()? })
    }

    pub(super) fn candidates(&self, settings: &Settings, kernel: &str) -> Vec<Candidate> {
        let device = Device::with(settings.clone());
        shapes(device.engine().space("matmul", &self.product(&device).unwrap().view.node), kernel)
    }
}

fn stored(tensor: Tensor) -> Result<Tensor> {
    tensor.eval().map(|()| tensor)
}

pub(super) struct Expected {
    want: Vec<f64>,
    /// What summing may cost each element.
    slack: Vec<f64>,
}

impl Expected {
    /// What is wrong with `got`, which may also have been rounded once.
    pub(super) fn fault(&self, got: &Tensor) -> Result<Option<String>> {
        let dtype = got.dtype();
        let rounding =
            if dtype.is_float() { 0.5f64.powi(dtype.fraction_bits() as i32 + 1) } else { 0.0 };
        let got = got.to_device(&Device::cpu())?.astype(F64)?.to_vec::<f64>()?;
        let is_right = |at: &usize| {
            (got[*at] - self.want[*at]).abs() <= self.slack[*at] + rounding * self.want[*at].abs()
        };
        let wrong: Vec<_> = (0..self.want.len()).filter(|at| !is_right(at)).collect();
        Ok(wrong.first().map(|&at| {
            format!("{} are wrong; {at} is {}, not {}", wrong.len(), got[at], self.want[at])
        }))
    }
}
