//! Times every candidate of three kernels at several sizes, and writes a table for each into the folder
//! that is named. The tests compare the tuner's strategies on such tables.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use warploom::tune::{Strategy, Tune, Tuned};
use warploom::{Config, Device, Result, Tensor};

type Work = fn(&Device, &[usize]) -> Result<Tensor>;

const PRODUCTS: &[&[usize]] = &[
    &[256, 256, 256],
    &[512, 512, 512],
    &[1024, 1024, 1024],
    &[2048, 2048, 2048],
    &[4096, 4096, 1024],
    &[2048, 2048, 256],
    &[512, 2048, 1024],
    &[1024, 4096, 512],
    &[4096, 1024, 2048],
    &[1024, 512, 2048],
    &[128, 4096, 1024],
    &[4096, 128, 512],
];

const MATRICES: &[&[usize]] = &[
    &[1 << 20, 1 << 5],
    &[1 << 20, 1 << 7],
    &[1 << 18, 1 << 6],
    &[1 << 18, 1 << 8],
    &[1 << 16, 1 << 9],
    &[1 << 16, 1 << 11],
    &[1 << 14, 1 << 10],
    &[1 << 14, 1 << 12],
    &[1 << 12, 1 << 13],
    &[1 << 12, 1 << 15],
    &[1 << 10, 1 << 14],
    &[1 << 10, 1 << 16],
];

fn random(device: &Device, shape: [usize; 2], seed: usize) -> Result<Tensor> {
    let tensor = device.randn(shape, seed)?;
    tensor.eval().map(|()| tensor)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: timing_tables FOLDER")?);
    // An empty tuning file, so that no candidate counts as tried.
    let scratch = tempfile::tempdir()?;
    let device = Device::best_with(Config::new().tuning_file(scratch.path().join("tuning.json")))?;
    let kernels: [(&str, &[&[usize]], Work); 3] = [
        ("matmul", PRODUCTS, |it, s| {
            random(it, [s[0], s[2]], 1)?.matmul(&random(it, [s[2], s[1]], 2)?)
        }),
        ("sum-rows", MATRICES, |it, s| random(it, [s[0], s[1]], 1)?.sum(1)),
        ("var-columns", MATRICES, |it, s| random(it, [s[0], s[1]], 1)?.var(0)),
    ];
    for (name, sizes, work) in kernels {
        let pending = sizes.iter().map(|sizes| work(&device, sizes)).collect::<Result<Vec<_>>>()?;
        let options = Tune::new().strategy(Strategy::Exhaustive).budget(Duration::MAX);
        let tuned = device.tune(options, || pending.iter().try_for_each(Tensor::eval))?;
        let info = device.info();
        let head = format!(
            "# {name} on {}, {}",
            info.name,
            info.driver_version.as_deref().unwrap_or_default()
        );
        std::fs::write(folder.join(format!("{name}.tsv")), table(&head, &tuned)?)?;
    }
    Ok(())
}

/// A row for each candidate and a column for each size, in nanoseconds. A star marks the default, `x` a
/// failure, and `-` a candidate that cannot do that size.
fn table(head: &str, tuned: &[Tuned]) -> Result<String, std::fmt::Error> {
    let (mut text, mut rows) = (format!("{head}\ncandidate"), BTreeMap::new());
    for (column, it) in tuned.iter().enumerate() {
        write!(text, "\t{}", it.sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))?;
        let trials = it.trials.iter().map(|trial| {
            (
                &trial.choice,
                trial.cost.as_ref().map_or("x".into(), |cost| format!("{:.0}", cost * 1e9)),
            )
        });
        for (choice, cell) in trials.chain([(&it.default, format!("{:.0}*", it.before * 1e9))]) {
            let values: Vec<u32> = choice.iter().map(|it| it.1).collect();
            rows.entry((values, choice.to_string()))
                .or_insert_with(|| vec!["-".into(); tuned.len()])[column] = cell;
        }
    }
    rows.iter()
        .try_for_each(|((_, choice), cells)| write!(text, "\n{choice}\t{}", cells.join("\t")))?;
    Ok(text + "\n")
}
