//! Tables as people save them.

mod drawn;
mod reading;
mod writing;

use super::Csv;
use crate::{Device, Result};

/// The names, the values and the notices.
fn read(options: &Csv, bytes: impl AsRef<[u8]>) -> Result<(Vec<String>, Vec<f64>, Vec<String>)> {
    let device = Device::cpu();
    let table = options.parse(bytes, &device)?;
    let notices = device.take_notices().iter().map(ToString::to_string).collect();
    Ok((table.columns().to_vec(), table.values().to_vec()?, notices))
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|it| if it.is_nan() { u64::MAX } else { it.to_bits() }).collect()
}
