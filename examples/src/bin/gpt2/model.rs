//! GPT-2, as Radford and others describe it.

use warploom::nn::{Attention, Gelu, Norm};
use warploom::{Result, Tensor};
use warploom_examples::Outcome;

use crate::checkpoint::{Checkpoint, Config};

pub struct Gpt2 {
    pub config: Config,
    tokens: Tensor,
    places: Tensor,
    blocks: Vec<Block>,
    norm: Norm,
}

struct Block {
    attention_norm: Norm,
    qkv: Dense,
    out: Dense,
    perceptron_norm: Norm,
    up: Dense,
    down: Dense,
}

struct Dense {
    weight: Tensor,
    bias: Tensor,
}

impl Gpt2 {
    /// The logits of the token that follows `tokens`, the first of which has the position `start`. Each block's keys
    /// and values go into its cache, which holds those of all earlier positions.
    pub fn forward(
        &self,
        tokens: &Tensor,
        start: &Tensor,
        caches: &mut [Tensor],
    ) -> Result<Tensor> {
        let length = tokens.size();
        let positions = start + tokens.device().arange(0, length, 1, start.dtype())?;
        let sight = Attention::new().causal(true).key_lengths(&(start + length));

        let mut x = self.tokens.take(tokens, 0)? + self.places.take(&positions, 0)?;
        for (block, cache) in self.blocks.iter().zip(caches) {
            let Config { heads, width, .. } = self.config;
            let qkv = block.qkv.of(&x.layer_norm(&block.attention_norm)?)?;
            let qkv = qkv.reshape([1, length, 3 * heads, width / heads])?.swapaxes(1, 2)?;
            cache.assign_at(2, start, &qkv.slice((.., heads..))?)?;
            let [keys, values] = cache.split(1)?;
            let mixed = qkv.slice((.., ..heads))?.attention(&keys, &values, &sight)?;
            x = x + block.out.of(&mixed.swapaxes(1, 2)?.reshape([length, width])?)?;

            let hidden = block.up.of(&x.layer_norm(&block.perceptron_norm)?)?.gelu(Gelu::Tanh)?;
            x = x + block.down.of(&hidden)?;
        }
        x.slice(-1..)?.layer_norm(&self.norm)?.linear(&self.tokens, ())
    }

    /// Room for each block's heads of keys, and then its heads of values.
    pub fn caches(&self) -> Result<Vec<Tensor>> {
        let Config { heads, context, width, .. } = self.config;
        let (device, shape) = (self.tokens.device(), [1, 2 * heads, context, width / heads]);
        self.blocks.iter().map(|_| device.empty(shape, self.tokens.dtype())).collect()
    }

    pub fn new(Checkpoint { config, weights }: &Checkpoint) -> Outcome<Self> {
        let config @ Config { layers, width, context, vocabulary, eps, .. } = *config;
        let inner = config.inner.unwrap_or(4 * width);
        let norm = |name: &str| -> Outcome<Norm> {
            let part = |part| weights.get(&format!("{name}.{part}"), &[width]);
            Ok(Norm::new().weight(part("weight")?).bias(part("bias")?).eps(eps))
        };
        let dense = |name: &str, inputs: usize, outputs: usize| -> Outcome<Dense> {
            // The file has a row for each input, and decoding is faster with one for each output.
            let weight =
                weights.get(&format!("{name}.weight"), &[inputs, outputs])?.t().contiguous()?;
            weight.eval()?;
            Ok(Dense { weight, bias: weights.get(&format!("{name}.bias"), &[outputs])? })
        };
        let block = |layer: usize| -> Outcome<Block> {
            Ok(Block {
                attention_norm: norm(&format!("h.{layer}.ln_1"))?,
                qkv: dense(&format!("h.{layer}.attn.c_attn"), width, 3 * width)?,
                out: dense(&format!("h.{layer}.attn.c_proj"), width, width)?,
                perceptron_norm: norm(&format!("h.{layer}.ln_2"))?,
                up: dense(&format!("h.{layer}.mlp.c_fc"), width, inner)?,
                down: dense(&format!("h.{layer}.mlp.c_proj"), inner, width)?,
            })
        };
        Ok(Self {
            config,
            tokens: weights.get("wte.weight", &[vocabulary, width])?,
            places: weights.get("wpe.weight", &[context, width])?,
            blocks: (0..layers).map(block).collect::<Outcome<_>>()?,
            norm: norm("ln_f")?,
        })
    }
}

impl Dense {
    fn of(&self, x: &Tensor) -> Result<Tensor> {
        x.linear(&self.weight, &self.bias)
    }
}
