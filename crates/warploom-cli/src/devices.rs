//! `warploom devices`

use std::io::Write;

use serde_json::{Value, json};
use warploom::{Card, Config, Device, DeviceInfo, MatrixUnit};

use crate::{Outcome, open};

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON object, with "cards" and "unavailable"
    #[arg(long)]
    json: bool,

    /// Also measure each device's bandwidth and peak f32 rate, which takes two seconds each
    #[arg(long)]
    measure: bool,
}

/// Bytes and operations a second, in billions.
struct Speeds {
    bandwidth: f64,
    peak_rate: f64,
}

impl Options {
    fn speeds(&self, info: &DeviceInfo) -> Outcome<Option<Speeds>> {
        if !self.measure {
            return Ok(None);
        }
        let (device, billions) =
            (Device::open(&info.id())?, |rate: f64| (rate / 1e8).round() / 10.0);
        Ok(Some(Speeds {
            bandwidth: billions(device.measure_bandwidth()?),
            peak_rate: billions(device.measure_peak_rate()?),
        }))
    }
}

pub fn run(options: &Options, only: Option<&str>, out: &mut impl Write) -> Outcome {
    let mut found = Device::list();
    if let Some(name) = only {
        let id = open(name, Config::new())?.info().id();
        found.cards.iter_mut().for_each(|card| card.devices.retain(|info| info.id() == id));
        found.cards.retain(|card| !card.devices.is_empty());
        found.unavailable.clear();
    }
    let reasons = found.unavailable.iter().map(ToString::to_string);
    if options.json {
        let card = |card: &Card| {
            let devices = card.devices.iter().map(|info| Ok(to_json(info, options.speeds(info)?)));
            Ok(
                json!({ "name": card.devices[0].name, "devices": devices.collect::<Outcome<Value>>()? }),
            )
        };
        let all = json!({ "cards": found.cards.iter().map(card).collect::<Outcome<Value>>()?, "unavailable": reasons.collect::<Value>() });
        return Ok(writeln!(out, "{all:#}")?);
    }
    for Card { devices, .. } in &found.cards {
        let address = devices.iter().find_map(|info| info.pci_address.clone());
        let notes: Vec<_> = [devices[0].vendor.clone(), Some(kind(&devices[0])), address]
            .into_iter()
            .flatten()
            .collect();
        writeln!(out, "{} ({})", devices[0].name, notes.join(", "))?;
        for info in devices {
            writeln!(out, "  {}", info.id())?;
            for (label, fact) in facts(info, options.speeds(info)?) {
                fact.map_or(Ok(()), |fact| writeln!(out, "    {label:19}{fact}"))?;
            }
        }
        writeln!(out)?;
    }
    if !found.unavailable.is_empty() {
        writeln!(out, "unavailable")?;
    }
    Ok(reasons.into_iter().try_for_each(|reason| writeln!(out, "  {reason}"))?)
}

fn facts(info: &DeviceInfo, speeds: Option<Speeds>) -> [(&'static str, Option<String>); 12] {
    let listed = |items: Vec<String>| Some(items.join(" ")).filter(|list| !list.is_empty());
    let native = [("f16", info.f16), ("bf16", info.bf16), ("f64", info.f64), ("fp8", info.fp8)];
    let native = native.into_iter().filter(|it| it.1 == Some(true)).map(|it| it.0.into());
    let units: Vec<_> = info.matrix_units.iter().flatten().map(MatrixUnit::to_string).collect();
    let rows: Vec<_> = units.chunks(4).map(|row| row.join(", ")).collect();
    let subgroups = info.subgroup_sizes.clone().map(|sizes| match sizes.into_inner() {
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    });
    [
        ("architecture", info.architecture.clone()),
        ("driver", info.driver_version.clone()),
        (
            "memory",
            info.memory.map(|bytes| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))),
        ),
        ("compute units", info.compute_units.map(|units| units.to_string())),
        ("workgroup threads", info.workgroup_threads.map(|threads| threads.to_string())),
        ("workgroup memory", info.workgroup_memory.map(|bytes| format!("{} KiB", bytes >> 10))),
        ("subgroup threads", subgroups),
        ("dtypes", listed(info.dtypes.iter().map(ToString::to_string).collect())),
        ("instructions for", listed(native.collect())),
        ("matrix units", Some(rows.join(&format!(",\n{:23}", ""))).filter(|rows| !rows.is_empty())),
        ("bandwidth", speeds.as_ref().map(|it| format!("{} GB/s, measured", it.bandwidth))),
        ("peak f32 rate", speeds.map(|it| format!("{} GFLOP/s, measured", it.peak_rate))),
    ]
}

fn kind(info: &DeviceInfo) -> String {
    format!("{:?}", info.kind).to_lowercase()
}

fn to_json(info: &DeviceInfo, speeds: Option<Speeds>) -> Value {
    let unit = |unit: &MatrixUnit| json!({ "shape": unit.shape, "input": unit.input.to_string(), "sum": unit.sum.to_string() });
    json!({
        "id": info.id(),
        "driver": info.driver.name(),
        "vendor": info.vendor,
        "name": info.name,
        "kind": kind(info),
        "pci_address": info.pci_address,
        "uuid": info.uuid.map(|uuid| format!("{:032x}", u128::from_be_bytes(uuid))),
        "architecture": info.architecture,
        "driver_version": info.driver_version,
        "memory": info.memory,
        "compute_units": info.compute_units,
        "workgroup_threads": info.workgroup_threads,
        "workgroup_memory": info.workgroup_memory,
        "subgroup_sizes": info.subgroup_sizes.as_ref().map(|sizes| [sizes.start(), sizes.end()]),
        "dtypes": info.dtypes.iter().map(|dtype| dtype.name()).collect::<Value>(),
        "f16": info.f16,
        "bf16": info.bf16,
        "f64": info.f64,
        "fp8": info.fp8,
        "matrix_units": info.matrix_units.as_ref().map(|units| units.iter().map(unit).collect::<Value>()),
        "gb_per_s": speeds.as_ref().map(|it| it.bandwidth),
        "gflop_per_s": speeds.map(|it| it.peak_rate),
    })
}
