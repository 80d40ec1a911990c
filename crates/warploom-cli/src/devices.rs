//! `warploom devices`

use std::io::Write;

use serde_json::{Value, json};
use warploom::{Device, DeviceInfo};

use crate::Outcome;

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON object, with "devices" and "unavailable"
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, out: &mut impl Write) -> Outcome {
    let list = Device::list();
    let devices = list.iter().flatten();
    let reasons = list.iter().filter_map(|entry| entry.as_ref().err().map(ToString::to_string));
    if options.json {
        let all = json!({ "devices": devices.map(to_json).collect::<Value>(), "unavailable": reasons.collect::<Value>() });
        return Ok(writeln!(out, "{all:#}")?);
    }
    for info in devices {
        writeln!(out, "{}: {} ({})", info.id(), info.name, kind(info))?;
        let dtypes: Vec<_> = info.dtypes.iter().map(|dtype| dtype.name()).collect();
        let facts = [
            ("architecture", info.architecture.clone()),
            ("driver", info.driver_version.clone()),
            (
                "memory",
                info.memory.map(|bytes| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))),
            ),
            ("compute units", info.compute_units.map(|units| units.to_string())),
            ("workgroup threads", info.workgroup_threads.map(|threads| threads.to_string())),
            ("workgroup memory", info.workgroup_memory.map(|bytes| format!("{} KiB", bytes >> 10))),
            ("dtypes", Some(dtypes.join(" "))),
        ];
        for (label, fact) in facts {
            fact.map_or(Ok(()), |fact| writeln!(out, "  {label:19}{fact}"))?;
        }
    }
    writeln!(out, "\nunavailable")?;
    Ok(reasons.into_iter().try_for_each(|reason| writeln!(out, "  {reason}"))?)
}

fn kind(info: &DeviceInfo) -> String {
    format!("{:?}", info.kind).to_lowercase()
}

fn to_json(info: &DeviceInfo) -> Value {
    json!({
        "id": info.id(),
        "driver": info.driver.name(),
        "name": info.name,
        "kind": kind(info),
        "architecture": info.architecture,
        "driver_version": info.driver_version,
        "memory": info.memory,
        "compute_units": info.compute_units,
        "workgroup_threads": info.workgroup_threads,
        "workgroup_memory": info.workgroup_memory,
        "dtypes": info.dtypes.iter().map(|dtype| dtype.name()).collect::<Value>(),
    })
}
