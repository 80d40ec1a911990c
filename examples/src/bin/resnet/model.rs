//! ResNet, as He and others describe it, with the weights' names that torchvision and timm use.

use warploom::nn::{Conv, MaxPool, Norm};
use warploom::{Result, Tensor};
use warploom_examples::{Outcome, Weights};

use crate::config::{Architecture, Config};

pub struct ResNet {
    stem: Layer,
    blocks: Vec<Block>,
    weight: Tensor,
    bias: Tensor,
}

struct Block {
    layers: Vec<Layer>,
    /// Where the block changes the size.
    shortcut: Option<Layer>,
}

/// A convolution and its batch norm.
struct Layer {
    weight: Tensor,
    options: Conv,
    mean: Tensor,
    var: Tensor,
    norm: Norm,
}

impl ResNet {
    /// The logits of `[batch, 3, height, width]`. Each norm, sum and ReLU fuses into the convolution before it.
    pub fn forward(&self, photos: &Tensor) -> Result<Tensor> {
        let mut x =
            self.stem.of(photos)?.relu()?.max_pool2d(MaxPool::size(3).stride(2).padding(1))?;
        for Block { layers, shortcut } in &self.blocks {
            let kept = shortcut.as_ref().map_or(Ok(x.clone()), |it| it.of(&x))?;
            x = layers[0].of(&x)?;
            for layer in &layers[1..] {
                x = layer.of(&x.relu()?)?;
            }
            x = (x + kept).relu()?;
        }
        x.mean([2, 3])?.linear(&self.weight, &self.bias)
    }

    pub fn new(config: &Config, weights: &Weights) -> Outcome<Self> {
        let (depths, has_bottlenecks) = match config.architecture {
            Architecture::ResNet18 => ([2, 2, 2, 2], false),
            Architecture::ResNet34 => ([3, 4, 6, 3], false),
            Architecture::ResNet50 => ([3, 4, 6, 3], true),
            Architecture::ResNet101 => ([3, 4, 23, 3], true),
            Architecture::ResNet152 => ([3, 8, 36, 3], true),
        };
        let stem = Layer::new(weights, ["conv1", "bn1"], 3, [64, 7, 2])?;
        let (mut blocks, mut channels) = (Vec::new(), 64);
        for (stage, depth) in depths.into_iter().enumerate() {
            let name = |block| format!("layer{}.{block}", stage + 1);
            if weights.has(&format!("{}.conv1.weight", name(depth))) {
                return Err(
                    format!("the weights have a {}, and the config does not", name(depth)).into()
                );
            }
            for block in 0..depth {
                let (width, stride) = (64 << stage, if stage > 0 && block == 0 { 2 } else { 1 });
                let shapes = match has_bottlenecks {
                    true => &[[width, 1, 1], [width, 3, stride], [4 * width, 1, 1]][..],
                    false => &[[width, 3, stride], [width, 3, 1]],
                };
                blocks.push(Block::new(weights, &name(block), channels, shapes)?);
                channels = shapes[shapes.len() - 1][0];
            }
        }
        let weight = weights.get("fc.weight", &[config.classes, channels])?;
        Ok(Self { stem, blocks, weight, bias: weights.get("fc.bias", &[config.classes])? })
    }
}

/// A layer's outputs, the side of its filters, and its stride.
type Shape = [usize; 3];

impl Block {
    fn new(weights: &Weights, name: &str, inputs: usize, shapes: &[Shape]) -> Outcome<Self> {
        let layer = |conv: &str, norm: &str, inputs, shape| {
            Layer::new(
                weights,
                [&format!("{name}.{conv}"), &format!("{name}.{norm}")],
                inputs,
                shape,
            )
        };
        let (mut layers, mut channels, mut stride) = (Vec::new(), inputs, 1);
        for (number, &shape @ [outputs, _, step]) in (1..).zip(shapes) {
            layers.push(layer(&format!("conv{number}"), &format!("bn{number}"), channels, shape)?);
            (channels, stride) = (outputs, stride * step);
        }
        let shortcut = (channels != inputs)
            .then(|| layer("downsample.0", "downsample.1", inputs, [channels, 1, stride]));
        Ok(Self { layers, shortcut: shortcut.transpose()? })
    }
}

impl Layer {
    fn new(
        weights: &Weights,
        [conv, norm]: [&str; 2],
        inputs: usize,
        shape: Shape,
    ) -> Outcome<Self> {
        let [outputs, side, stride] = shape;
        let of_norm = |part| weights.get(&format!("{norm}.{part}"), &[outputs]);
        Ok(Self {
            weight: weights.get(&format!("{conv}.weight"), &[outputs, inputs, side, side])?,
            options: Conv::new().stride(stride).padding(side / 2),
            mean: of_norm("running_mean")?,
            var: of_norm("running_var")?,
            norm: Norm::new().weight(of_norm("weight")?).bias(of_norm("bias")?),
        })
    }

    fn of(&self, x: &Tensor) -> Result<Tensor> {
        x.conv2d(&self.weight, &self.options)?.batch_norm(&self.mean, &self.var, &self.norm)
    }
}
