//! Sums of what has run, and the latest stretch of the timeline.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::FxHashMap;

use super::curve::Curve;
use super::{
    Activity, FusedOp, KernelKind, KernelProfile, MemorySample, Site, Span, Subject, Transfers,
    name_of,
};

const MOST_KERNELS: usize = 1000;

/// A device that idles longer than this is waiting for more than a launch.
const LAUNCH_GAP: f64 = 200e-6;

pub(crate) struct Log {
    pub(crate) kernels: Vec<KernelProfile>,
    places: FxHashMap<u64, usize>,
    keys: std::hash::RandomState,
    pub(crate) uploads: Transfers,
    pub(crate) downloads: Transfers,
    pub(crate) timeline: VecDeque<Span>,
    most_spans: usize,
    pub(crate) omitted_spans: u64,
    pub(crate) tuning_time: f64,
    memory: Curve<MemorySample>,
    /// When the latest kernel ended, and which it was.
    latest: Option<(f64, usize)>,
    /// What has happened since then.
    interlude: Interlude,
}

#[derive(Default)]
struct Interlude {
    uploads: Transfers,
    has_read: bool,
}

impl Log {
    pub(super) fn new(most_spans: usize) -> Self {
        let (kernels, places, keys, uploads, downloads, timeline, latest, interlude) =
            Default::default();
        let memory =
            Curve::<MemorySample>::new(|a, b| (a.in_use, a.reserved) > (b.in_use, b.reserved));
        Self {
            kernels,
            places,
            keys,
            uploads,
            downloads,
            timeline,
            most_spans,
            omitted_spans: 0,
            tuning_time: 0.0,
            memory,
            latest,
            interlude,
        }
    }

    /// Counts a run but for its time, and gives its kernel's place.
    pub(super) fn enter(&mut self, subject: &Subject) -> usize {
        let size = subject.cost.bytes.next_power_of_two();
        let Subject { kind, identity, ops, operand, traits, .. } = *subject;
        let key = self.keys.hash_one((kind, identity, ops, operand.map(|it| it.0), size, traits));
        let place = self.places.get(&key).copied().unwrap_or_else(|| {
            if self.kernels.len() < MOST_KERNELS {
                self.places.insert(key, self.kernels.len());
                self.kernels.push(describe(subject));
            } else if self.kernels.len() == MOST_KERNELS {
                let (name, kind) = ("other kernels".into(), KernelKind::Others);
                self.kernels.push(KernelProfile {
                    name,
                    kind,
                    flops: Some(0),
                    ..KernelProfile::default()
                });
            }
            self.kernels.len() - 1
        });
        let kernel = &mut self.kernels[place];
        kernel.launches += subject.launches as u64;
        kernel.bytes = kernel.bytes.saturating_add(subject.cost.bytes);
        kernel.flops = kernel.flops.zip(subject.cost.flops).map(|(a, b)| a.saturating_add(b));
        kernel.builds += u64::from(subject.was_built);
        place
    }

    /// Spans come in the order of their queueing. One that is not `fresh` is a later piece of a copy, or a
    /// kernel that had to be built first.
    pub(super) fn add(&mut self, span: Span, is_fresh: bool) {
        let copy = |bytes| Transfers { count: is_fresh.into(), bytes, total: span.seconds };
        match span.activity {
            Activity::Kernel(place) => self.ran(place, &span, is_fresh),
            Activity::Upload(bytes) => {
                self.uploads.add(copy(bytes));
                self.interlude.uploads.add(copy(bytes));
            }
            Activity::Download(bytes) => {
                self.downloads.add(copy(bytes));
                self.interlude.has_read = true;
            }
            Activity::Tune(_) => {
                self.tuning_time += span.seconds;
            }
            Activity::Compile(_) | Activity::Load(_) => {}
        }
        self.timeline.push_back(span);
        if self.timeline.len() > self.most_spans {
            self.timeline.pop_front();
            self.omitted_spans += 1;
        }
    }

    fn ran(&mut self, place: usize, &Span { start, seconds, .. }: &Span, is_fresh: bool) {
        let (Interlude { uploads, has_read }, kernel) =
            (std::mem::take(&mut self.interlude), &mut self.kernels[place]);
        kernel.min = if kernel.count == 0 { seconds } else { kernel.min.min(seconds) };
        (kernel.count, kernel.total, kernel.max) =
            (kernel.count + 1, kernel.total + seconds, kernel.max.max(seconds));
        kernel.uploads.add(uploads);

        let mut end = start + seconds;
        if let Some((ended, before)) = self.latest {
            let gap = if is_fresh { (start - ended - uploads.total).max(0.0) } else { 0.0 };
            if has_read {
                self.kernels[before].reads += 1;
                self.kernels[before].read_stalls += gap;
            } else if gap < LAUNCH_GAP {
                kernel.launch_gaps += gap;
            }
            end = end.max(ended);
        }
        self.latest = Some((end, place));
    }

    pub(super) fn sample(&mut self, sample: MemorySample) {
        self.memory.push(sample.at, sample);
    }

    pub(crate) fn memory(&self) -> Vec<MemorySample> {
        self.memory.samples()
    }
}

fn describe(subject: &Subject) -> KernelProfile {
    let op = |Site { name, caller }: &Site| FusedOp {
        name: (*name).into(),
        source: Some(format!("{}:{}", caller.file(), caller.line())),
    };
    let name = match subject.kind {
        KernelKind::Replay => format!("replay of {} launches", subject.launches),
        _ => name_of(subject.ops),
    };
    KernelProfile {
        name,
        kind: subject.kind,
        ops: subject.ops.iter().map(op).collect(),
        operand: subject.operand.map(|(dtype, shape)| format!("{dtype} {shape:?}")),
        candidate: subject.candidate.map(ToString::to_string),
        flops: Some(0),
        strided: subject.traits.strided,
        costly_math: subject.traits.costly_math,
        on_matrix_units: subject.traits.on_matrix_units,
        settled: subject.traits.settled,
        ..KernelProfile::default()
    }
}
