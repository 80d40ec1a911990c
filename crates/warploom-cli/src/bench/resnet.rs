//! ResNet-18 with random weights: the model of the `resnet` example.

use warploom::nn::{Conv, MaxPool, Norm};
use warploom::{DType, Device, Result, Tensor};

use super::cases::{Case, Work, case, random};

const BATCH: usize = 64;
const SIDE: usize = 224;
const CLASSES: usize = 1000;

pub const CASES: &[Case] = &[case("model/resnet18", classify)];

/// A convolution and its batch norm, which is applied on each run and not folded into the weight.
struct Layer {
    weight: Tensor,
    options: Conv,
    mean: Tensor,
    var: Tensor,
    norm: Norm,
}

impl Layer {
    fn apply(&self, x: &Tensor) -> Result<Tensor> {
        x.conv2d(&self.weight, &self.options)?.batch_norm(&self.mean, &self.var, &self.norm)
    }
}

struct Model {
    stem: Layer,
    /// Two layers, and one for the shortcut where the size changes.
    blocks: Vec<(Layer, Layer, Option<Layer>)>,
    head: [Tensor; 2],
}

impl Model {
    /// Weights are the same in any dtype.
    fn new(device: &Device, dtype: DType) -> Result<Self> {
        let mut seed = 0;
        let mut draw = |shape: &[usize], middle: f64, spread: f64| {
            seed += 1;
            let values = random(device, shape, DType::F32, seed)? * spread + middle;
            let values = values.astype(DType::F16)?.astype(dtype)?;
            values.eval().map(|()| values)
        };
        let head = [draw(&[CLASSES, 512], 0.0, 0.05)?, draw(&[CLASSES], 0.0, 0.1)?];
        let mut layer =
            |inputs: usize, outputs: usize, taps: usize, stride: usize| -> Result<Layer> {
                let spread = ((inputs * taps * taps) as f64).sqrt().recip();
                Ok(Layer {
                    weight: draw(&[outputs, inputs, taps, taps], 0.0, spread)?,
                    options: Conv::new().stride(stride).padding(taps / 2),
                    mean: draw(&[outputs], 0.0, 0.1)?,
                    var: draw(&[outputs], 1.0, 0.1)?,
                    norm: Norm::new().weight(draw(&[outputs], 1.0, 0.1)?).bias(draw(
                        &[outputs],
                        0.0,
                        0.1,
                    )?),
                })
            };
        let (stem, mut blocks, mut inputs) = (layer(3, 64, 7, 2)?, Vec::new(), 64);
        for outputs in [64, 64, 128, 128, 256, 256, 512, 512] {
            let stride = outputs / inputs;
            let shortcut = (stride > 1).then(|| layer(inputs, outputs, 1, stride)).transpose()?;
            blocks.push((
                layer(inputs, outputs, 3, stride)?,
                layer(outputs, outputs, 3, 1)?,
                shortcut,
            ));
            inputs = outputs;
        }
        Ok(Self { stem, blocks, head })
    }

    /// Of `[batch, y, x, channel]`.
    fn logits(&self, photos: &Tensor) -> Result<Tensor> {
        let mut x = self.stem.apply(&photos.transpose([0, 3, 1, 2])?)?.relu()?;
        x = x.max_pool2d(MaxPool::size(3).stride(2).padding(1))?;
        for (first, second, shortcut) in &self.blocks {
            let kept = shortcut.as_ref().map_or_else(|| Ok(x.clone()), |it| it.apply(&x))?;
            x = (second.apply(&first.apply(&x)?.relu()?)? + kept).relu()?;
        }
        x.mean([2, 3])?.linear(&self.head[0], &self.head[1])
    }
}

fn classify(device: &Device) -> Result<Work> {
    let model = Model::new(device, DType::F16)?;
    let photos = random(device, &[BATCH, SIDE, SIDE, 3], DType::F16, 0)?;
    let mut step =
        device.record(&[&photos], &[], move |inputs, _| Ok(vec![model.logits(&inputs[0])?]))?;
    let (got, last) = (step.run(&[&photos], &mut [])?.remove(0).slice(-2..)?, photos.slice(-2..)?);
    let is_right = move || {
        let host = Device::cpu();
        let want = Model::new(&host, DType::F32)?.logits(&last.to_device(&host)?)?;
        let error = (got.to_device(&host)? - &want).std(..)? / want.std(..)?;
        Ok(error.item::<f32>()? < 5e-3)
    };
    Ok(Work {
        run: Box::new(move || step.run(&[&photos], &mut []).map(drop)),
        is_right: Box::new(is_right),
        bytes: 0,
        flops: 0,
        repeats: None,
    })
}
