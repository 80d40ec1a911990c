//! A model's sizes and weights, from the files that Hugging Face keeps them in.

use std::path::Path;

use serde::Deserialize;
use warploom::{DType, Device};
use warploom_examples::{Outcome, Weights};

#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    #[serde(rename = "n_layer")]
    pub layers: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    #[serde(rename = "n_embd")]
    pub width: usize,
    #[serde(rename = "n_inner")]
    pub inner: Option<usize>,
    #[serde(rename = "n_positions")]
    pub context: usize,
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "layer_norm_epsilon")]
    pub eps: f64,
    #[serde(rename = "eos_token_id")]
    pub end_of_text: Option<u32>,
}

impl Config {
    pub fn read(path: &Path) -> Outcome<Self> {
        let parse = || -> Outcome<Self> {
            let json: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
            // What would make it another model than the one that is written here.
            let usual = serde_json::json!({
                "model_type": "gpt2", "activation_function": "gelu_new", "tie_word_embeddings": true,
                "scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false,
            });
            for (key, want) in usual.as_object().into_iter().flatten() {
                if let Some(other) = json.get(key).filter(|it| *it != want) {
                    return Err(format!("its {key} is {other}, and GPT-2's is {want}").into());
                }
            }
            let config @ Self { heads, width, .. } = Self::deserialize(json)?;
            if heads == 0 || !width.is_multiple_of(heads) {
                return Err(format!("a width of {width} does not make {heads} heads").into());
            }
            Ok(config)
        };
        parse().map_err(|error| format!("{}: {error}", path.display()).into())
    }
}

pub struct Checkpoint {
    pub config: Config,
    pub weights: Weights,
}

impl Checkpoint {
    pub fn read(config: Config, path: &Path, dtype: DType, device: &Device) -> Outcome<Self> {
        // Some files have the names within a model that also has a head.
        let weights = Weights::read(path, "transformer.", dtype, device)?;
        if weights.has(&format!("h.{}.ln_1.weight", config.layers)) {
            return Err(format!(
                "the weights have more layers than the config's {}",
                config.layers
            )
            .into());
        }
        Ok(Self { config, weights })
    }
}
