//! A profile in Chrome's trace event format.

use serde_json::{Value, json};

use super::Profile;
use super::lanes::Bar;
use super::table::details;
use crate::runtime::Activity;

/// To whole nanoseconds, so that a bar's end is its neighbour's start.
fn micros(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e3
}

impl Profile {
    /// The timeline as JSON for Perfetto or `chrome://tracing`: a lane for each stream, with those of its
    /// copies, and counters for the memory and the sensors.
    pub fn chrome_trace(&self) -> String {
        let mut text = String::from("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
        let name = format!("{} ({})", self.device, self.card);
        text += &json!({ "ph": "M", "pid": 1, "name": "process_name", "args": { "name": name } })
            .to_string();
        let mut add = |event: Value| text += &format!(",\n{event}");
        for (lane, id) in self.lanes().iter().zip(1..) {
            add(
                json!({ "ph": "M", "pid": 1, "tid": id, "name": "thread_name", "args": { "name": lane.name } }),
            );
            add(
                json!({ "ph": "M", "pid": 1, "tid": id, "name": "thread_sort_index", "args": { "sort_index": id } }),
            );
            lane.bars.iter().for_each(|bar| add(self.event(bar, id)));
        }
        let mut count = |name, at, args: Value| {
            add(json!({ "ph": "C", "pid": 1, "name": name, "ts": micros(at), "args": args }))
        };
        for it in &self.memory {
            count(
                "memory",
                it.at,
                json!({ "in use": it.in_use, "idle": it.reserved.saturating_sub(it.in_use) }),
            );
        }
        for it in self.sensors.iter().flat_map(|sensors| &sensors.samples) {
            let readings =
                [("utilization", it.utilization), ("celsius", it.celsius), ("watts", it.watts)];
            for (name, value) in readings.into_iter().filter(|it| it.1.is_some()) {
                count(name, it.at, json!({ name: value }));
            }
        }
        text + "\n]}\n"
    }

    fn event(&self, Bar { span, start, end }: &Bar, lane: usize) -> Value {
        let (category, args) = match &span.activity {
            Activity::Kernel(place) => {
                let lines: Vec<_> =
                    self.kernels.get(*place).into_iter().flat_map(details).collect();
                ("kernel", json!({ "details": lines }))
            }
            Activity::Upload(bytes) | Activity::Download(bytes) => {
                ("transfer", json!({ "bytes": bytes }))
            }
            Activity::Compile(_) | Activity::Load(_) | Activity::Tune(_) => ("host", json!({})),
        };
        let (name, start, length) = (
            self.title(&span.activity),
            micros(*start),
            micros((micros(*end) - micros(*start)) / 1e6),
        );
        json!({ "ph": "X", "pid": 1, "tid": lane, "name": name, "cat": category, "ts": start, "dur": length, "args": args })
    }
}
