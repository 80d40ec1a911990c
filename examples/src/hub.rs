//! A model's files: in a folder, or downloaded from Hugging Face once.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use etcetera::BaseStrategy;
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Outcome;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(300));

/// Where a file of `model` is, which is a folder or a name such as `openai-community/gpt2`.
pub fn find(model: &str, file: &str) -> Outcome<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(file));
    }
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    if !model.split('/').all(is_word) || model.split('/').count() > 2 {
        return Err(format!("{model} is neither a folder nor the name of a model").into());
    }
    let cache = match env::var_os("WARPLOOM_CACHE_DIR").filter(|it| !it.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => etcetera::base_strategy::choose_native_strategy()?.cache_dir().join("warploom"),
    };
    let path = cache.join("models").join(model).join(file);
    if !path.exists() {
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{model}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&url, &path)
            .map_err(|error| format!("{model} is no folder, and {url} failed: {error}"))?;
    }
    Ok(path)
}

/// The file gets its name only once it is whole. A part that is left is overwritten by the next attempt.
fn download(url: &str, path: &Path) -> Outcome<()> {
    // The newer provider is a long build, for a secrecy that public files do not need. This fails only if it is set.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let request = ureq::get(url)
        .config()
        .tls_config(tls)
        .timeout_connect(PATIENCE)
        .timeout_recv_response(PATIENCE);
    let body = request.build().call()?.into_body();

    fs::create_dir_all(path.parent().ok_or("it has no folder")?)?;
    let name = path.with_extension("part");
    let mut part = File::options().write(true).create(true).truncate(false).open(&name)?;
    // Another process may be fetching the same file.
    part.lock()?;
    if path.exists() {
        return Ok(());
    }
    part.set_len(0)?;
    eprintln!("downloading {url}");
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style);
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut part)?;
    bar.finish_and_clear();
    Ok(fs::rename(name, path)?)
}
