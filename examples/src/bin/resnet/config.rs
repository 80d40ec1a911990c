//! What timm's `config.json` says of a model, and the names of its classes.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use warploom_examples::{Outcome, hub};

use crate::photo::View;

/// A model whose configuration names ImageNet's classes, which timm's leave out.
const IMAGENET: (&str, usize) = ("microsoft/resnet-50", 1000);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    ResNet18,
    ResNet34,
    ResNet50,
    ResNet101,
    ResNet152,
}

#[derive(Deserialize)]
pub struct Config {
    pub architecture: Architecture,
    #[serde(rename = "num_classes")]
    pub classes: usize,
    #[serde(rename = "pretrained_cfg")]
    pub view: View,
    label_names: Option<Vec<String>>,
}

impl Config {
    pub fn read(path: &Path) -> Outcome<Self> {
        let config: Self =
            parse(path).map_err(|error| format!("{error}; it must describe a ResNet of timm's"))?;
        config.view.check()?;
        Ok(config)
    }

    /// A name for each class. One that has none goes by its number.
    pub fn names(&self) -> Vec<String> {
        let mut names = match &self.label_names {
            Some(names) => names.iter().cloned().enumerate().collect(),
            None if self.classes == IMAGENET.1 => imagenet().unwrap_or_else(|error| {
                eprintln!("the classes go by their numbers, since {error}");
                HashMap::new()
            }),
            None => HashMap::new(),
        };
        (0..self.classes).map(|it| names.remove(&it).unwrap_or(format!("class {it}"))).collect()
    }
}

fn imagenet() -> Outcome<HashMap<usize, String>> {
    #[derive(Deserialize)]
    struct Labels {
        id2label: HashMap<usize, String>,
    }
    Ok(parse::<Labels>(&hub::find(IMAGENET.0, "config.json")?)?.id2label)
}

fn parse<T: DeserializeOwned>(path: &Path) -> Outcome<T> {
    let parse = || -> Outcome<T> { Ok(serde_json::from_slice(&std::fs::read(path)?)?) };
    parse().map_err(|error| format!("{}: {error}", path.display()).into())
}
