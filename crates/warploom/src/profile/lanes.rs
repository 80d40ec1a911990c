//! The timeline as rows in which nothing overlaps: one for each stream's kernels, one for each direction
//! of its copies, and one for compiling and tuning. Work of several threads at once takes further rows.

use std::collections::BTreeMap;

use super::Profile;
use crate::runtime::{Activity, Span};

/// Neighbours that overlap by less than this only seem to, since timestamps are rounded.
const JITTER: f64 = 2e-6;

pub(super) struct Lane<'a> {
    pub(super) name: String,
    pub(super) bars: Vec<Bar<'a>>,
}

pub(super) struct Bar<'a> {
    pub(super) span: &'a Span,
    pub(super) start: f64,
    pub(super) end: f64,
}

impl Profile {
    pub(super) fn lanes(&self) -> Vec<Lane<'_>> {
        let mut groups = BTreeMap::<_, Vec<Vec<Bar>>>::new();
        for span in &self.timeline {
            let role = match span.activity {
                Activity::Upload(_) => (1, " uploads"),
                Activity::Download(_) => (2, " downloads"),
                _ => (0, ""),
            };
            let rows = groups.entry((span.stream.unwrap_or(usize::MAX), role)).or_default();
            let free = |row: &Vec<Bar>| row.last().map_or(0.0, |last| last.end);
            let place =
                rows.iter().position(|row| free(row) <= span.start + JITTER).unwrap_or(rows.len());
            rows.resize_with(rows.len().max(place + 1), Vec::new);
            let start = span.start.max(free(&rows[place]));
            rows[place].push(Bar { span, start, end: (span.start + span.seconds).max(start) });
        }
        let lanes = groups.into_iter().flat_map(|((stream, (_, role)), rows)| {
            let name =
                if stream == usize::MAX { "host".into() } else { format!("stream {stream}{role}") };
            rows.into_iter().zip(1..).map(move |(bars, number)| Lane {
                name: if number == 1 { name.clone() } else { format!("{name} ({number})") },
                bars,
            })
        });
        lanes.collect()
    }

    pub(super) fn title(&self, activity: &Activity) -> String {
        match activity {
            Activity::Kernel(place) => {
                self.kernels.get(*place).map_or("kernel", |it| &it.name).into()
            }
            Activity::Upload(_) => "upload".into(),
            Activity::Download(_) => "download".into(),
            Activity::Compile(name) => format!("compile {name}"),
            Activity::Tune(name) => format!("tune {name}"),
            Activity::Load(name) => format!("load {name}"),
        }
    }
}
