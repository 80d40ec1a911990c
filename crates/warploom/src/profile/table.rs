//! A profile as text, and the cells and facts that the page shows too.

use std::fmt::{self, Write};

use super::Profile;
use super::units::{bytes, percent, rate, time};
use crate::runtime::{KernelProfile, Transfers};

pub(super) const COLUMNS: [&str; 10] =
    ["count", "total", "share", "mean", "min", "max", "GB/s", "of peak", "GFLOP/s", "of peak"];

impl Profile {
    pub(super) fn cells(&self, kernel: &KernelProfile) -> [String; COLUMNS.len()] {
        let giga = |rate: f64| format!("{:.*}", usize::from(rate < 1e11), rate / 1e9);
        let computes = |value: Option<f64>| value.filter(|_| kernel.flops != Some(0));
        let share = Some(kernel.total / self.kernel_time()).filter(|it| it.is_finite());
        let cells = [
            Some(kernel.count.to_string()),
            Some(time(kernel.total)),
            share.map(percent),
            Some(time(kernel.mean())),
            Some(time(kernel.min)),
            Some(time(kernel.max)),
            kernel.bandwidth().map(giga),
            self.bandwidth_share(kernel).map(percent),
            computes(kernel.flop_rate()).map(giga),
            computes(self.flop_share(kernel)).map(percent),
        ];
        cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
    }

    pub(super) fn headline(&self) -> String {
        format!("{} in kernels, of {}", time(self.kernel_time()), time(self.seconds))
    }

    /// What holds for the whole profile, each fact with its heading.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let copies = |it: &Transfers| {
            let speed =
                it.bandwidth().map(|speed| format!(", {}", rate(speed, "B/s"))).unwrap_or_default();
            let noun = if it.count == 1 { "copy" } else { "copies" };
            (it.count > 0).then(|| {
                format!("{} in {} {noun} and {}{speed}", bytes(it.bytes), it.count, time(it.total))
            })
        };
        let cache = &self.cache;
        let kernels = cache.hit_rate().map(|hits| {
            let (compiled, loaded, took) = (cache.compiled, cache.loaded, time(cache.compile_time));
            let built = format!("; {compiled} compiled and {loaded} loaded in {took}");
            format!("{} hits{}", percent(hits), if cache.misses > 0 { &built } else { "" })
        });
        let memory = self
            .memory
            .iter()
            .map(|it| (it.in_use, it.reserved))
            .reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)));
        let sensors = self.sensors.as_ref().map(|it| {
            let parts = [
                it.utilization.map(|share| format!("{} busy", percent(share))),
                it.celsius.map(|celsius| format!("{celsius:.0} C")),
                it.watts.map(|watts| format!("{watts:.0} W")),
                it.joules.map(|joules| rate(joules, "J")),
                self.flops_per_joule().map(|flops| rate(flops, "FLOP/J")),
            ];
            let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
            // They average over up to a second, so those of a brief profile are mostly of the time before it.
            if it.joules.is_some() || text.is_empty() {
                text
            } else {
                text + ", in the last second"
            }
        });
        let facts = [
            ("uploads", copies(&self.uploads)),
            ("downloads", copies(&self.downloads)),
            ("kernel cache", kernels),
            ("tuning", (self.tuning_time > 0.0).then(|| time(self.tuning_time))),
            (
                "peak memory",
                memory.map(|(used, reserved)| {
                    format!("{} in use, {} reserved", bytes(used), bytes(reserved))
                }),
            ),
            (
                "ceilings",
                self.ceilings.map(|it| {
                    format!("{}, {}", rate(it.bandwidth, "B/s"), rate(it.flop_rate, "FLOP/s"))
                }),
            ),
            ("sensors", sensors.filter(|text| !text.is_empty())),
        ];
        facts.into_iter().filter_map(|(heading, fact)| Some((heading, fact?))).collect()
    }
}

/// Its operand and its candidate, and each line of source with the ops that it called.
pub(super) fn details(kernel: &KernelProfile) -> impl Iterator<Item = String> {
    let lines = kernel.ops.chunk_by(|a, b| a.source == b.source).filter_map(|ops| {
        let names: Vec<_> = ops.iter().map(|op| op.name.as_str()).collect();
        Some(format!("{} at {}", names.join(", "), ops[0].source.as_ref()?))
    });
    let head: Vec<_> =
        [&kernel.operand, &kernel.candidate].into_iter().flatten().map(String::as_str).collect();
    (!head.is_empty()).then(|| head.join(", ")).into_iter().chain(lines)
}

/// Text that cannot move a terminal's cursor.
fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", plain(&self.device), plain(&self.card), self.headline())?;
        let head = ("kernel".to_owned(), COLUMNS.map(String::from), None);
        let kernels = self.kernels.iter().map(|it| (plain(&it.name), self.cells(it), Some(it)));
        let rows: Vec<_> =
            [head].into_iter().filter(|_| !self.kernels.is_empty()).chain(kernels).collect();
        let names = rows.iter().map(|row| row.0.chars().count()).max().unwrap_or(0);
        for (name, cells, kernel) in &rows {
            write!(f, "{}\n{name:names$}", if kernel.is_none() { "\n" } else { "" })?;
            for (column, cell) in cells.iter().enumerate() {
                let width = rows.iter().map(|row| row.1[column].len()).max().unwrap_or(0);
                write!(f, "  {cell:>width$}")?;
            }
            kernel
                .iter()
                .flat_map(|it| details(it))
                .try_for_each(|line| write!(f, "\n    {}", plain(&line)))?;
        }
        f.write_char('\n')?;
        self.facts().iter().try_for_each(|(heading, fact)| write!(f, "\n{heading:14}{fact}"))?;
        self.advice
            .iter()
            .try_for_each(|advice| write!(f, "\n\nadvice: {}", plain(&advice.to_string())))
    }
}
