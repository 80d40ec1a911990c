//! A model's weights, by name.

use std::collections::HashMap;
use std::path::Path;

use warploom::{DType, Device, Tensor, io};

use crate::Outcome;

/// The tensors of a safetensors file.
pub struct Weights {
    tensors: HashMap<String, Tensor>,
    dtype: DType,
}

impl Weights {
    /// Any name that starts with `prefix` goes without it.
    pub fn read(path: &Path, prefix: &str, dtype: DType, device: &Device) -> Outcome<Self> {
        let bare = |(name, weight): (String, _)| (name.trim_start_matches(prefix).into(), weight);
        Ok(Self { tensors: io::read_all(path, device)?.into_iter().map(bare).collect(), dtype })
    }

    /// Whether the file has it.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// It in the model's dtype, if it has that shape.
    pub fn get(&self, name: &str, shape: &[usize]) -> Outcome<Tensor> {
        let weight =
            self.tensors.get(name).ok_or_else(|| format!("the weight {name} is missing"))?;
        if weight.shape() != shape {
            let found = weight.shape();
            return Err(format!(
                "the weight {name} is {found:?}, and the config calls for {shape:?}"
            )
            .into());
        }
        let weight = weight.astype(self.dtype)?;
        weight.eval()?;
        Ok(weight)
    }
}
