//! `warploom selftest`

use std::io::{IsTerminal, Write};

use crate::{Failure, Outcome, open};

pub fn run(device: &str, out: &mut impl Write) -> Outcome {
    let (device, cases) = (open(device, &[])?, warploom::selftest::cases());
    let (id, watched) = (device.info().id(), std::io::stderr().is_terminal());
    eprintln!("testing {id}: {}", device.info().name);
    let (mut passed, mut failed) = (0, 0);
    for (index, case) in cases.iter().enumerate() {
        if watched {
            eprint!("{index} of {}\r", cases.len());
        }
        match case.run(&device) {
            Ok(true) => passed += 1,
            Ok(false) => eprintln!("skipped {}: {id} lacks a dtype that it needs", case.name()),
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
