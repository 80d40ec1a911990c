//! The power that a card draws under a steady load.

use std::time::{Duration, Instant};

use crate::backend::Meter;
use crate::error::{Result, ensure, error};

/// Several steps of the energy counter.
const WINDOW: Duration = Duration::from_millis(500);

/// A reading of power may be the mean of this long.
const SETTLING: Duration = Duration::from_secs(1);

const PATIENCE: Duration = Duration::from_secs(3);

pub(super) fn is_measured(meter: &dyn Meter) -> bool {
    let reading = meter.read();
    reading.joules.or(reading.watts).is_some()
}

/// `load` keeps the card busy, and returns every few milliseconds.
pub(super) fn watts(meter: &dyn Meter, mut load: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, silent) =
        (Instant::now(), || error!(Unavailable, "the card's power cannot be read"));
    load()?;
    let Some(mut latest) = meter.read().joules else {
        while start.elapsed() < SETTLING {
            load()?;
        }
        return meter.read().watts.ok_or_else(silent);
    };
    // From one step of the counter to a later one, so that the window holds nothing but this load.
    let (mut first, mut stepped) = (None, Instant::now());
    loop {
        load()?;
        let (joules, now) = (meter.read().joules.ok_or_else(silent)?, Instant::now());
        if joules == latest {
            ensure!(
                now - stepped < PATIENCE,
                Unavailable,
                "the card's energy counter stands still"
            );
            continue;
        }
        let (before, since) = *first.get_or_insert((joules, now));
        if now - since >= WINDOW {
            return Ok((joules - before) / (now - since).as_secs_f64());
        }
        (latest, stepped) = (joules, now);
    }
}
