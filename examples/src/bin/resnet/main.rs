//! Names what is in photos, with a ResNet.
//!
//! ```sh
//! cargo run --release -p warploom-examples --bin resnet -- cat.jpg
//! ```

mod config;
mod model;
mod photo;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use warploom::{DType, Device};
use warploom_examples::{Outcome, Weights, hub};

use crate::config::Config;
use crate::model::ResNet;

const SHOWN: usize = 5;

/// Names what is in photos, with a ResNet
#[derive(Parser)]
struct Options {
    /// PNG, JPEG or TIFF images
    #[arg(required = true, value_name = "PHOTO")]
    photos: Vec<PathBuf>,

    /// A ResNet of timm's on Hugging Face, or a folder with its config.json and model.safetensors
    #[arg(long, default_value = "timm/resnet18.a1_in1k")]
    model: String,

    /// Such as cuda, vulkan:1 or cpu
    #[arg(long, env = "WARPLOOM_DEVICE", default_value = "auto")]
    device: String,

    /// That of the weights and the activations
    #[arg(long, default_value = "float32", value_parser = ["float32", "float16", "bfloat16"])]
    dtype: String,
}

struct Classifier {
    config: Config,
    model: ResNet,
    device: Device,
    dtype: DType,
}

impl Classifier {
    fn load(model: &str, dtype: DType, device: Device) -> Outcome<Self> {
        let config = Config::read(&hub::find(model, "config.json")?)?;
        let weights = Weights::read(&hub::find(model, "model.safetensors")?, "", dtype, &device)?;
        Ok(Self { model: ResNet::new(&config, &weights)?, config, device, dtype })
    }

    /// The classes with their probabilities, the likeliest first.
    fn rank(&self, path: &Path) -> Outcome<Vec<(usize, f32)>> {
        let input = self.config.view.of(&photo::read(path, &self.device)?)?;
        let logits = self.model.forward(&input.astype(self.dtype)?)?;
        let probabilities = logits.astype(DType::F32)?.softmax(-1)?.to_vec::<f32>()?;
        let mut classes: Vec<_> = probabilities.into_iter().enumerate().collect();
        classes.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(classes)
    }
}

/// Tells whether every photo could be read. One that cannot does not stop the others.
fn run(options: &Options, out: &mut impl Write) -> Outcome<bool> {
    let (device, dtype) = (Device::open(&options.device)?, options.dtype.parse()?);
    let classifier = Classifier::load(&options.model, dtype, device)?;
    let names = classifier.config.names();
    let mut are_all_read = true;
    for path in &options.photos {
        match classifier.rank(path) {
            Ok(classes) => {
                writeln!(out, "{}", path.display())?;
                for (class, probability) in classes.into_iter().take(SHOWN) {
                    writeln!(out, "{:7.1}%  {}", 100.0 * probability, names[class])?;
                }
            }
            Err(error) => {
                eprintln!("error: {error}");
                are_all_read = false;
            }
        }
    }
    Ok(are_all_read)
}

fn main() -> ExitCode {
    match run(&Options::parse(), &mut io::stdout().lock()) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}
