//! Continues a text with GPT-2.
//!
//! ```sh
//! cargo run --release -p warploom-examples --bin gpt2 -- 'The loom was invented'
//! ```

mod checkpoint;
mod generate;
mod model;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tokenizers::Tokenizer;
use warploom::{DType, Device};
use warploom_examples::{Outcome, hub};

use crate::checkpoint::{Checkpoint, Config};
use crate::generate::{Generator, Sampling};
use crate::model::Gpt2;

/// Continues a text with GPT-2
#[derive(Parser)]
struct Options {
    prompt: String,

    /// A model of Hugging Face, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = "openai-community/gpt2")]
    model: String,

    /// Such as cuda, vulkan:1 or cpu
    #[arg(long, env = "WARPLOOM_DEVICE", default_value = "auto")]
    device: String,

    /// The most tokens to add
    #[arg(long, default_value_t = 64)]
    tokens: usize,

    /// Draw each token at this temperature, instead of taking the likeliest
    #[arg(long, value_parser = positive, allow_negative_numbers = true)]
    temperature: Option<f64>,

    /// Makes the draws repeatable
    #[arg(long, requires = "temperature")]
    seed: Option<u32>,

    /// That of the weights and the caches
    #[arg(long, default_value = "float32", value_parser = ["float32", "float16", "bfloat16"])]
    dtype: String,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 1e-6)
        .ok_or("it must be a number, from 1e-6 up")
}

/// Writes the text to `out` as it comes, and gives the new tokens.
fn run(options: &Options, out: &mut impl Write) -> Outcome<Vec<u32>> {
    let (device, dtype) = (Device::open(&options.device)?, options.dtype.parse::<DType>()?);
    let find = |file| hub::find(&options.model, file);
    let config @ Config { context, .. } = Config::read(&find("config.json")?)?;
    let path = find("tokenizer.json")?;
    let tokenizer =
        Tokenizer::from_file(&path).map_err(|error| format!("{}: {error}", path.display()))?;

    let mut prompt = tokenizer.encode(options.prompt.as_str(), false)?.get_ids().to_vec();
    let length = prompt.len();
    if length > context {
        return Err(format!(
            "the prompt has {length} tokens, and the model's context only {context}"
        )
        .into());
    }
    if prompt.is_empty() {
        prompt.push(config.end_of_text.ok_or("the prompt is empty")?);
    }
    // The last token is never read, and so needs no place.
    let room = context + 1 - prompt.len();

    let model = Gpt2::new(&Checkpoint::read(config, &find("model.safetensors")?, dtype, &device)?)?;
    let seed = options.seed.unwrap_or_else(|| RandomState::new().hash_one(()) as u32);
    let sampling = options.temperature.map(|temperature| Sampling { temperature, seed });
    let mut generator = Generator::new(&model, &prompt, sampling, &device)?;

    write!(out, "{}", options.prompt)?;
    let (mut text, mut tokens, mut times) = (tokenizer.decode_stream(true), Vec::new(), Vec::new());
    while tokens.len() < options.tokens.min(room)
        && tokens.last().is_none_or(|&it| Some(it) != config.end_of_text)
    {
        let token = generator.next()?;
        write!(out, "{}", text.step(token)?.unwrap_or_default())?;
        out.flush()?;
        tokens.push(token);
        times.push(Instant::now());
    }
    writeln!(out)?;

    if tokens.len() == room && room < options.tokens {
        eprintln!("the context of {context} tokens is full");
    }
    // The first token comes with the prompt, so the rate is that of the others.
    let (count, name) = (tokens.len(), &device.info().name);
    match times[..] {
        [first, .., last] => {
            let rate = (count - 1) as f64 / (last - first).as_secs_f64();
            eprintln!("{count} tokens on {name}, at {rate:.1} tokens a second");
        }
        _ => eprintln!("too few tokens to time on {name}"),
    }
    Ok(tokens)
}

fn main() -> ExitCode {
    match run(&Options::parse(), &mut io::stdout().lock()) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
