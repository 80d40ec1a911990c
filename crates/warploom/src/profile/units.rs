//! Numbers as people read them.

/// To three digits.
fn short(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().take_while(|&&bound| value.abs() < bound).count();
    format!("{value:.decimals$}")
}

pub(super) fn time(seconds: f64) -> String {
    match seconds.abs() {
        0.9995.. => format!("{} s", short(seconds)),
        0.9995e-3.. => format!("{} ms", short(seconds * 1e3)),
        _ => format!("{} us", short(seconds * 1e6)),
    }
}

/// With a decimal prefix, as in `4.21 TB/s`.
pub(super) fn rate(value: f64, unit: &str) -> String {
    let power = ((value / 0.9995).log10() / 3.0).clamp(0.0, 5.0) as usize;
    format!(
        "{} {}{unit}",
        short(value / 1e3f64.powi(power as i32)),
        ["", "k", "M", "G", "T", "P"][power]
    )
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) fn bytes(count: impl TryInto<usize>) -> String {
    crate::error::Bytes(count.try_into().unwrap_or(usize::MAX)).to_string()
}
