//! One step of GPT-2 small with random weights: the model of the `gpt2` example, with the argmax.

use warploom::nn::{Attention, Gelu, Norm};
use warploom::{DType, Device, Result, Tensor};

use super::cases::{Case, Work, case, random};

const WIDTH: usize = 768;
const HEADS: usize = 12;
const LAYERS: usize = 12;
const CONTEXT: usize = 1024;
const VOCABULARY: usize = 50257;
const POSITION: i32 = 512;

pub const CASES: &[Case] = &[case("model/gpt2-decode", decode)];

/// A weight and a bias.
type Affine = [Tensor; 2];

struct Model {
    tokens: Tensor,
    places: Tensor,
    /// A norm and two dense layers for attention, and the same for the perceptron.
    layers: Vec<[Affine; 6]>,
    norm: Affine,
}

impl Model {
    /// With its caches. `draw` gives a tensor of small numbers.
    fn new(mut draw: impl FnMut(&[usize]) -> Result<Tensor>) -> Result<(Self, Vec<Tensor>)> {
        let caches = (0..LAYERS).map(|_| draw(&[1, 2 * HEADS, CONTEXT, WIDTH / HEADS]));
        let caches = caches.collect::<Result<_>>()?;
        let (tokens, places) = (draw(&[VOCABULARY, WIDTH])?, draw(&[CONTEXT, WIDTH])?);
        let mut affine = |shape: &[usize]| -> Result<Affine> {
            let weight = if shape.len() == 1 { draw(shape)? + 1 } else { draw(shape)? };
            weight.eval()?;
            Ok([weight, draw(&shape[..1])?])
        };
        let mut layers = Vec::new();
        for _ in 0..LAYERS {
            layers.push([
                affine(&[WIDTH])?,
                affine(&[3 * WIDTH, WIDTH])?,
                affine(&[WIDTH, WIDTH])?,
                affine(&[WIDTH])?,
                affine(&[4 * WIDTH, WIDTH])?,
                affine(&[WIDTH, 4 * WIDTH])?,
            ]);
        }
        Ok((Self { tokens, places, layers, norm: affine(&[WIDTH])? }, caches))
    }

    fn logits(&self, token: &Tensor, position: &Tensor, caches: &mut [Tensor]) -> Result<Tensor> {
        let norm = |x: &Tensor, [weight, bias]: &Affine| {
            x.layer_norm(Norm::new().weight(weight).bias(bias))
        };
        let dense = |x: Tensor, [weight, bias]: &Affine| x.linear(weight, bias);
        let seen = Attention::new().key_lengths(&(position + 1));
        let mut x = self.tokens.take(token, 0)? + self.places.take(position, 0)?;
        for ([first, qkv, out, second, up, down], cache) in self.layers.iter().zip(caches) {
            let heads = dense(norm(&x, first)?, qkv)?.reshape([1, 3 * HEADS, 1, WIDTH / HEADS])?;
            cache.assign_at(2, position, &heads.slice((.., HEADS..))?)?;
            let [keys, values] = cache.split(1)?;
            let mixed = heads.slice((.., ..HEADS))?.attention(&keys, &values, &seen)?;
            x = x + dense(mixed.reshape([1, WIDTH])?, out)?;
            x = &x + dense(dense(norm(&x, second)?, up)?.gelu(Gelu::Tanh)?, down)?;
        }
        norm(&x, &self.norm)?.linear(&self.tokens, ())
    }
}

/// The model, its caches, and a token with its position. Weights are the same in any dtype.
fn prepare(device: &Device, dtype: DType) -> Result<(Model, Vec<Tensor>, [Tensor; 2])> {
    let mut seed = 0;
    let (model, caches) = Model::new(|shape| {
        seed += 1;
        let weight = (random(device, shape, DType::BF16, seed)? / 64).astype(dtype)?;
        weight.eval().map(|()| weight)
    })?;
    let number = |value: i32| Tensor::from_slice(&[value], [1], device);
    Ok((model, caches, [number(7)?, number(POSITION)?]))
}

fn decode(device: &Device) -> Result<Work> {
    let (model, mut caches, inputs) = prepare(device, DType::BF16)?;
    let mut step = device.record(&inputs.each_ref(), &caches, move |inputs, caches| {
        let logits = model.logits(&inputs[0], &inputs[1], caches)?;
        Ok(vec![logits.argmax(-1)?, logits])
    })?;
    let got = step.run(&inputs.each_ref(), &mut caches)?.remove(1);
    let is_right = move || {
        let host = Device::cpu();
        let (model, mut caches, [token, position]) = prepare(&host, DType::F32)?;
        let want = model.logits(&token, &position, &mut caches)?;
        let error = (got.to_device(&host)? - &want).std(..)? / want.std(..)?;
        Ok(error.item::<f32>()? < 0.03)
    };
    Ok(Work {
        run: Box::new(move || step.run(&inputs.each_ref(), &mut caches).map(drop)),
        is_right: Box::new(is_right),
        bytes: 0,
        flops: 0,
        repeats: None,
    })
}
