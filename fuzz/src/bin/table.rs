//! Any bytes are a table that can be shown, or a refusal. The last byte picks the reader's options.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

use warploom::io::{Csv, Decimal};
use warploom::{Device, ErrorKind};

fn check(bytes: &[u8]) {
    static DEVICE: LazyLock<Device> = LazyLock::new(Device::cpu);
    let Some((choice, text)) = bytes.split_last() else { return };
    let reader = match choice % 12 {
        0 => Csv::new().delimiter(' '),
        1 => Csv::new().decimal(Decimal::Comma),
        2 => Csv::new().header(true),
        3 => Csv::new().header(false),
        4 => Csv::new().skip_rows(1),
        5 => Csv::new().missing(["0"]),
        _ => Csv::new(),
    };
    match reader.parse(text, &DEVICE) {
        Ok(table) => assert!(table.values().size() > 0 && !table.to_string().is_empty()),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
    }
    DEVICE.take_notices();
}

warploom_fuzz::target!(check);
