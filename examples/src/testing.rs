//! For the examples' tests.

use std::io::Write;

use warploom::{Device, Driver};

/// Says that a test cannot run here. Under CI that is a failure.
pub fn skip(why: impl std::fmt::Display) {
    assert!(std::env::var_os("CI").is_none(), "CI may skip nothing: {why}");
    let _ = writeln!(std::io::stderr(), "SKIPPED: {why}");
}

/// Whether drivers in software, which are slow to compile, get everything.
pub fn is_full() -> bool {
    std::env::var_os("WARPLOOM_TEST_FULL").is_some()
}

/// Those that `WARPLOOM_TEST_DEVICES` names between commas, or else the first of each driver.
pub fn gpus() -> Vec<String> {
    let gpus: Vec<_> = match std::env::var("WARPLOOM_TEST_DEVICES") {
        Ok(names) => names.split(',').map(String::from).collect(),
        Err(_) => {
            let names = Driver::ALL.iter().filter(|it| **it != Driver::Cpu).map(|it| it.name());
            names.filter(|name| Device::open(name).is_ok()).map(String::from).collect()
        }
    };
    if gpus.is_empty() {
        skip("no GPU driver was found");
    }
    gpus
}
