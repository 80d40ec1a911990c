//! `warploom selftest`

use std::io::{IsTerminal, Write};
use std::time::Duration;

use warploom::Config;

use crate::{Failure, Outcome, open, soak, tune};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names start so, such as reduce/ or kernel/
    #[arg(value_name = "CASE_PREFIX")]
    prefixes: Vec<String>,

    /// Instead run mixed work from eight threads for this long, and check its results and that memory stays flat
    #[arg(long, value_name = "SECONDS", value_parser = tune::seconds, conflicts_with = "prefixes")]
    soak: Option<Duration>,
}

pub fn run(Options { prefixes, soak }: &Options, device: &str, out: &mut impl Write) -> Outcome {
    let mut cases = warploom::selftest::cases();
    if let Some(prefix) =
        prefixes.iter().find(|prefix| !cases.iter().any(|case| case.name().starts_with(*prefix)))
    {
        return Err(Failure::Usage(format!("no case starts with {prefix:?}")));
    }
    cases.retain(|case| {
        prefixes.is_empty() || prefixes.iter().any(|prefix| case.name().starts_with(prefix))
    });
    let device = open(device, Config::new())?;
    let (id, watched) = (device.info().id(), std::io::stderr().is_terminal());
    eprintln!("testing {id}: {}", device.info().name);
    if let Some(duration) = *soak {
        return soak::run(&device, duration, out);
    }
    let (mut passed, mut failed) = (0, 0);
    for (index, case) in cases.iter().enumerate() {
        if watched {
            eprint!("{index} of {}\r", cases.len());
        }
        match case.run(&device) {
            Ok(true) => passed += 1,
            Ok(false) => eprintln!("skipped {}: {id} lacks what it needs", case.name()),
            Err(error) => {
                failed += 1;
                writeln!(out, "FAILED {}: {}", case.name(), error.message())?;
            }
        }
    }
    writeln!(out, "{passed} passed, {failed} failed")?;
    if failed == 0 {
        Ok(())
    } else {
        Err(Failure::Work(format!("{id} fails its self-test").into()))
    }
}
