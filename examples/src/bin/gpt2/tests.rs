//! The example against Hugging Face's transformers, and on a small model with random weights.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use warploom::{Driver, Tensor, io};
use warploom_examples::testing::{gpus, is_full, skip};

use super::*;

/// Prompts, and the 32 tokens that transformers 5.27 decodes greedily with distilgpt2 in `float32`.
#[rustfmt::skip]
const CONTINUATIONS: [(&str, [u32; 32]); 3] = [
    ("The loom was invented in", [
        262, 2739, 678, 400, 4289, 416, 257, 1448, 286, 5519, 508, 547, 11065, 262, 3048, 286,
        262, 4252, 319, 262, 3632, 13, 383, 2126, 373, 284, 2050, 262, 3048, 286, 262, 4252,
    ]),
    ("def fibonacci(n): return", [
        12900, 261, 44456, 7, 77, 2599, 1441, 12900, 261, 44456, 7, 77, 2599, 1441, 12900, 261,
        44456, 7, 77, 2599, 1441, 12900, 261, 44456, 7, 77, 2599, 1441, 12900, 261, 44456, 7,
    ]),
    ("Once upon a time, in a village at the foot of the mountains, there lived an old weaver whose cloth was so fine that \
     kings and merchants came from far away to see it. One morning, a stranger at her door said", [
        11, 366, 40, 423, 1775, 257, 582, 508, 550, 587, 287, 262, 7404, 329, 257, 890,
        640, 11, 290, 339, 550, 587, 287, 262, 7404, 329, 257, 890, 640, 11, 290, 339,
    ]),
];

fn tokens(model: &str, arguments: &[&str]) -> Outcome<Vec<u32>> {
    run(
        &Options::try_parse_from([&["gpt2", "--model", model], arguments].concat())?,
        &mut Vec::new(),
    )
}

fn matches_transformers(device: &str, prompts: usize) {
    const MODEL: &str = "distilbert/distilgpt2";
    let files = ["config.json", "tokenizer.json", "model.safetensors"];
    let found = files.into_iter().try_for_each(|file| hub::find(MODEL, file).map(drop));
    if let Err(why) = found.and_then(|()| Ok(Device::open(device)?)) {
        return skip(why);
    }
    for (prompt, want) in CONTINUATIONS.into_iter().take(prompts) {
        assert_eq!(
            tokens(MODEL, &["--device", device, "--tokens", "32", prompt]).unwrap(),
            want,
            "{prompt}"
        );
    }
}

#[test]
fn distilgpt2_matches_transformers_on_the_cpu() {
    matches_transformers("cpu", 3);
}

/// Its embedding is larger than lavapipe can bind.
#[test]
fn distilgpt2_matches_transformers_on_vulkan() {
    matches_transformers("vulkan", if is_full() { 3 } else { 1 });
}

const WORDS: usize = 50;
const CONTEXT: usize = 96;
const WIDTH: usize = 64;

/// A folder with a model whose words are numbers. `change` may alter its weights.
fn small_model(change: impl Fn(&mut Vec<(String, Tensor)>)) -> TempDir {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), Device::cpu());
    let write = |file: &str, json: serde_json::Value| {
        fs::write(folder.path().join(file), json.to_string()).unwrap()
    };
    write(
        "config.json",
        json!({"n_layer": 2, "n_head": 2, "n_embd": WIDTH, "n_positions": CONTEXT, "vocab_size": WORDS, "layer_norm_epsilon": 1e-5}),
    );
    let words: serde_json::Map<_, _> =
        (0..WORDS).map(|word| (word.to_string(), word.into())).collect();
    write(
        "tokenizer.json",
        json!({"pre_tokenizer": {"type": "Whitespace"}, "model": {"type": "WordLevel", "vocab": words, "unk_token": "0"}}),
    );

    let mut shapes = vec![
        ("wte.weight".to_owned(), vec![WORDS, WIDTH]),
        ("wpe.weight".into(), vec![CONTEXT, WIDTH]),
    ];
    let parts: [(_, &[usize]); 6] = [
        ("ln_1", &[WIDTH]),
        ("attn.c_attn", &[WIDTH, 3 * WIDTH]),
        ("attn.c_proj", &[WIDTH, WIDTH]),
        ("ln_2", &[WIDTH]),
        ("mlp.c_fc", &[WIDTH, 4 * WIDTH]),
        ("mlp.c_proj", &[4 * WIDTH, WIDTH]),
    ];
    let in_blocks =
        (0..2).flat_map(|layer| parts.map(|(part, shape)| (format!("h.{layer}.{part}"), shape)));
    for (name, shape) in in_blocks.chain([("ln_f".into(), &[WIDTH][..])]) {
        shapes.push((format!("{name}.weight"), shape.to_vec()));
        shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
    }
    let draw = |(seed, (name, shape)): (usize, (String, Vec<usize>))| {
        let size = if name.contains("ln_") && name.ends_with("weight") { 1.0 } else { 0.15 };
        (name, cpu.randn(shape, seed).unwrap() * size)
    };
    let mut weights = shapes.into_iter().enumerate().map(draw).collect();
    change(&mut weights);
    io::write_all(
        folder.path().join("model.safetensors"),
        weights.iter().map(|it| (&*it.0, &it.1)),
    )
    .unwrap();
    folder
}

fn prompt(length: usize) -> String {
    (0..length).map(|at| format!("{} ", at * 7 % WORDS)).collect()
}

#[test]
fn every_driver_agrees_with_the_cpu() -> Outcome<()> {
    let folder = small_model(|_| ());
    let (config, words) = (
        Config::read(&folder.path().join("config.json"))?,
        (0..70).map(|at| at * 7 % 50).collect::<Vec<_>>(),
    );
    // The logits after those words, which are read in these pieces.
    let logits = |device: &Device, dtype, pieces: &[usize]| -> Outcome<Tensor> {
        let model = Gpt2::new(&Checkpoint::read(
            config,
            &folder.path().join("model.safetensors"),
            dtype,
            device,
        )?)?;
        let (mut caches, mut logits) = (model.caches()?, Vec::new());
        for piece in pieces.windows(2) {
            let tokens = Tensor::from_slice::<i64>(
                &words[piece[0]..piece[1]],
                [piece[1] - piece[0]],
                device,
            )?;
            let start = Tensor::from_slice(&[piece[0] as i64], [1], device)?;
            logits.push(model.forward(&tokens, &start, &mut caches)?.to_device(&Device::cpu())?);
        }
        let last = logits.pop().unwrap().astype(DType::F32)?;
        Ok(Tensor::from_slice(&last.to_vec::<f32>()?, [WORDS], &HOST)?)
    };
    static HOST: std::sync::LazyLock<Device> = std::sync::LazyLock::new(Device::cpu);
    let want = logits(&HOST, DType::F32, &[0, 70])?;
    let model = folder.path().to_str().unwrap();
    let text = |device: &str| tokens(model, &["--device", device, "--tokens", "24", &prompt(40)]);
    for name in gpus().iter().map(String::as_str).chain(["cpu"]) {
        let device = Device::open(name)?;
        let is_real = device.info().kind != warploom::DeviceKind::Software;
        if !is_real && !is_full() && device.info().driver == Driver::OpenCl {
            continue;
        }
        let precisions = [(DType::F32, 1e-5), (DType::F16, 1e-2), (DType::BF16, 8e-2)];
        for (dtype, tolerance) in precisions.into_iter().take(if is_real { 3 } else { 1 }) {
            let error = (logits(&device, dtype, &[0, 69, 70])? - &want).abs()?.max(..)?
                / want.abs()?.max(..)?;
            assert!(error.item::<f32>()? < tolerance, "{name}, {dtype}: {error}");
        }
        assert_eq!(text(name)?, text("cpu")?, "{name}");
    }
    Ok(())
}

#[test]
fn a_temperature_draws_and_a_seed_repeats() -> Outcome<()> {
    let folder = small_model(|_| ());
    let text = |options: &[&str]| {
        tokens(folder.path().to_str().unwrap(), &[options, &["--device", "cpu", "1 2 3"]].concat())
    };
    let drawn = |temperature, seed| text(&["--temperature", temperature, "--seed", seed]);
    assert_eq!(drawn("2", "1")?, drawn("2", "1")?);
    assert_ne!(drawn("2", "1")?, drawn("2", "2")?);
    assert_eq!(drawn("1e-6", "1")?, text(&[])?);
    Ok(())
}

#[test]
fn the_text_ends_with_the_context() -> Outcome<()> {
    let folder = small_model(|_| ());
    let text =
        |length| tokens(folder.path().to_str().unwrap(), &["--device", "cpu", &prompt(length)]);
    assert_eq!((text(CONTEXT - 3)?.len(), text(CONTEXT)?.len()), (4, 1));
    let refusal = text(CONTEXT + 1).unwrap_err().to_string();
    assert_eq!(refusal, "the prompt has 97 tokens, and the model's context only 96");
    Ok(())
}

#[test]
fn a_bad_weight_is_named() {
    let refusal = |folder: TempDir| {
        tokens(folder.path().to_str().unwrap(), &["--device", "cpu", "1"]).unwrap_err().to_string()
    };
    let missing = small_model(|weights| weights.retain(|it| it.0 != "h.1.ln_2.bias"));
    assert_eq!(refusal(missing), "the weight h.1.ln_2.bias is missing");
    let turned = small_model(|weights| weights[1].1 = weights[1].1.t());
    assert_eq!(
        refusal(turned),
        "the weight wpe.weight is [64, 96], and the config calls for [96, 64]"
    );
}

/// A service that continues prompts of many lengths.
#[test]
#[ignore = "it writes a file for the library's tests"]
fn trace() -> Outcome<()> {
    warploom_examples::trace::record("gpt2", |device| {
        let find = |file| hub::find("distilbert/distilgpt2", file);
        let config = Config::read(&find("config.json")?)?;
        let model =
            Gpt2::new(&Checkpoint::read(config, &find("model.safetensors")?, DType::F32, device)?)?;
        for length in [12, 90, 5, 33, 200, 17, 64, 8, 120, 41, 3, 26] {
            let mut generator = Generator::new(&model, &Vec::from_iter(0..length), None, device)?;
            (0..3).try_for_each(|_| generator.next().map(drop))?;
        }
        Ok(())
    })
}
