//! A model's files: in a folder, or downloaded from Hugging Face once.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use etcetera::BaseStrategy;
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Outcome;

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
    let folder = cache.join("models").join(model);
    if !folder.join(file).exists() {
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!("{}/{model}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&url, &folder, file)
            .map_err(|error| format!("{model} is no folder, and {url} failed: {error}"))?;
    }
    Ok(folder.join(file))
}

/// The file gets its name only once it is whole.
fn download(url: &str, folder: &Path, file: &str) -> Outcome<()> {
    // The newer provider is a long build, for a secrecy that public files do not need. This fails only if it is set.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let body = ureq::get(url).config().tls_config(tls).build().call()?.into_body();

    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_message(file.to_owned());
    if bar.is_hidden() {
        eprintln!("downloading {url}");
    }
    fs::create_dir_all(folder)?;
    let mut part = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut part)?;
    part.persist(folder.join(file))?;
    bar.finish_and_clear();
    Ok(())
}
