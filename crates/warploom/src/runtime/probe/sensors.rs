//! A thread that reads the card's sensors while a profile is taken.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::curve::Curve;
use super::{SensorSample, Sensors};
use crate::backend::{Meter, Reading};

const PERIOD: Duration = Duration::from_millis(50);

/// The seconds from which the steps of the energy counter are small against its rise.
const LONG_ENOUGH: f64 = 1.0;

/// Its thread ends when it is dropped.
pub(crate) struct Sampler {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Sensors>,
}

#[derive(Default)]
struct Mean(f64, u32);

impl Mean {
    fn add(&mut self, value: Option<f64>) {
        value.into_iter().for_each(|value| *self = Self(self.0 + value, self.1 + 1));
    }

    fn get(&self) -> Option<f64> {
        (self.1 > 0).then(|| self.0 / f64::from(self.1))
    }
}

impl Sampler {
    pub(crate) fn start(meter: Arc<dyn Meter>, origin: Instant) -> Option<Self> {
        let ((stop, stopped), builder) = (mpsc::channel(), std::thread::Builder::new());
        let thread = builder
            .name("warploom-sensors".into())
            .spawn(move || sample(&*meter, origin, &stopped));
        Some(Self { stop, thread: thread.ok()? })
    }

    pub(crate) fn finish(self) -> Option<Sensors> {
        drop(self.stop);
        self.thread.join().ok()
    }
}

fn sample(meter: &dyn Meter, origin: Instant, stopped: &mpsc::Receiver<()>) -> Sensors {
    let (mut curve, mut hottest, mut first) = (Curve::new(|_, _| false), None::<f64>, None);
    let (mut utilizations, mut powers, mut is_last) = (Mean::default(), Mean::default(), false);
    loop {
        let (at, Reading { utilization, celsius, watts, joules }) =
            (origin.elapsed().as_secs_f64(), meter.read());
        curve.push(at, SensorSample { at, utilization, celsius, watts });
        utilizations.add(utilization);
        powers.add(watts);
        hottest = hottest.into_iter().chain(celsius).reduce(f64::max);
        let before = *first.get_or_insert(joules);
        if is_last {
            let counted = joules.zip(before).map(|(after, before)| after - before);
            let joules =
                counted.or(powers.get().map(|watts| watts * at)).filter(|_| at >= LONG_ENOUGH);
            return Sensors {
                utilization: utilizations.get(),
                celsius: hottest,
                watts: joules.map(|joules| joules / at).or(powers.get()),
                joules,
                samples: curve.samples(),
            };
        }
        is_last = stopped.recv_timeout(PERIOD) != Err(mpsc::RecvTimeoutError::Timeout);
    }
}
