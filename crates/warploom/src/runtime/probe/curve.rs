//! Samples over time, which grow coarser instead of more.

const MOST: usize = 2048;

pub(super) struct Curve<T> {
    /// Each with its instant.
    samples: Vec<(f64, T)>,
    /// Samples within one period of this length become one.
    period: f64,
    /// Whether the first of two samples is the one to keep.
    outranks: fn(&T, &T) -> bool,
}

impl<T: Copy> Curve<T> {
    pub(super) fn new(outranks: fn(&T, &T) -> bool) -> Self {
        Self { samples: Vec::new(), period: 1e-9, outranks }
    }

    pub(super) fn push(&mut self, at: f64, sample: T) {
        let period = |at: f64| (at / self.period).floor();
        match self.samples.last_mut().filter(|last| period(last.0) >= period(at)) {
            Some(last) if (self.outranks)(&last.1, &sample) => {}
            Some(last) => *last = (at, sample),
            None => self.samples.push((at, sample)),
        }
        if self.samples.len() > MOST {
            self.period = at / (MOST / 2) as f64;
            std::mem::take(&mut self.samples).into_iter().for_each(|(at, it)| self.push(at, it));
        }
    }

    pub(super) fn samples(&self) -> Vec<T> {
        self.samples.iter().map(|it| it.1).collect()
    }
}
