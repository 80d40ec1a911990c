//! Records what a workload asks of the pool and of the kernel cache, for the library's tests of their policies.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::Outcome;

/// A word for each event: `+BYTES` takes a block, `-N` frees the block that was taken N before the latest, and
/// `K:BYTES` launches a kernel.
#[derive(Default)]
struct Trace {
    words: Vec<String>,
    taken: usize,
    blocks: HashMap<u64, usize>,
    kernels: HashMap<u64, usize>,
}

#[derive(Default)]
struct Fields(HashMap<&'static str, u64>);

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name(), value);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

#[derive(Default)]
struct Listener(Mutex<Trace>);

impl Subscriber for Listener {
    fn enabled(&self, about: &Metadata) -> bool {
        about.is_event() && about.target().starts_with("warploom::runtime")
    }

    fn event(&self, event: &Event) {
        let (mut fields, trace) = (Fields::default(), &mut *self.0.lock().unwrap());
        event.record(&mut fields);
        let word = match ["block", "kernel", "bytes"].map(|name| fields.0.get(name).copied()) {
            [Some(block), _, Some(bytes)] => {
                trace.taken += 1;
                trace.blocks.insert(block, trace.taken);
                format!("+{bytes}")
            }
            [Some(block), ..] => format!("-{}", trace.taken - trace.blocks[&block]),
            [_, Some(kernel), Some(bytes)] => {
                let known = trace.kernels.len();
                format!("{}:{bytes}", trace.kernels.entry(kernel).or_insert(known))
            }
            _ => return,
        };
        trace.words.push(word);
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Writes the trace of `work` on Vulkan among the library's tests. It must be all that the process does.
pub fn record(name: &str, work: impl FnOnce(&warploom::Device) -> Outcome<()>) -> Outcome<()> {
    let listener = Arc::new(Listener::default());
    tracing::subscriber::set_global_default(listener.clone())?;
    work(&warploom::Device::open("vulkan")?)?;
    let mut text = String::new();
    for line in listener.0.lock().unwrap().words.chunks(200) {
        writeln!(text, "{}", line.join(" "))?;
    }
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/warploom/src/runtime/tests");
    Ok(std::fs::write(format!("{folder}/{name}.trace"), text)?)
}
