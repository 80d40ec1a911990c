//! Launches kernels: on the caller's thread as a rule, and on a thread of its own during a burst.
//!
//! The driver takes longer over a launch than we take to prepare one. When launches come back to
//! back, handing them over lets the two overlap, and whatever piles up meanwhile starts in
//! [`Chain`]s. A lone launch is never handed over, since waking a thread would only delay it.

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::api::Object;
use super::graph::Chain;
use super::launch::Launch;
use super::queue::Queue;
use crate::error::Result;

/// Launches this close together are part of a burst.
const GAP: Duration = Duration::from_micros(25);

/// How many launches make a burst.
const BURST: usize = 16;

/// The launches in a chain.
const CHAIN: usize = 32;

/// The launches that may be handed over and not yet issued.
const MOST_OWED: u64 = 1024;

pub(super) struct Launcher {
    shared: Arc<Shared>,
    /// Started by the first burst. With one core there is nothing to overlap, and no thread.
    thread: OnceLock<Option<JoinHandle<()>>>,
}

struct Shared {
    queue: Arc<Queue>,
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<Launch>,
    /// Whether the thread is awake. While it is, every launch goes through it, to keep their order.
    awake: bool,
    closed: bool,
    /// When the last direct launch ended, and how many came close before it.
    streak: Option<(Instant, usize)>,
}

impl Launcher {
    pub(super) fn new(queue: Arc<Queue>) -> Self {
        let shared = Shared { queue, state: Mutex::default(), woken: Condvar::new() };
        Self { shared: Arc::new(shared), thread: OnceLock::new() }
    }

    /// The queue, for anything but a launch. That must wait for the thread, so it ends a burst.
    pub(super) fn interrupt(&self) -> &Queue {
        self.shared.state.lock().streak = None;
        &self.shared.queue
    }

    fn has_thread(&self) -> bool {
        let start = || {
            let (served, builder) =
                (self.shared.clone(), std::thread::Builder::new().name("warploom-launcher".into()));
            let useful = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
            useful.then(|| builder.spawn(move || served.serve()).ok()).flatten()
        };
        self.thread.get_or_init(start).is_some()
    }

    pub(super) fn launch(&self, launch: Launch) -> Result<()> {
        let Shared { queue, state, woken } = &*self.shared;
        let mut locked = state.lock();
        if !locked.awake {
            let streak = locked
                .streak
                .filter(|(end, _)| end.elapsed() < GAP)
                .map_or(0, |(_, length)| length + 1);
            if streak < BURST || !self.has_thread() {
                drop(locked);
                queue.with(|stream| launch.issue(stream))?;
                state.lock().streak = Some((Instant::now(), streak));
                return Ok(());
            }
            (locked.awake, locked.streak) = (true, None);
            woken.notify_one();
        }
        locked.waiting.push(launch);
        queue.owe();
        drop(locked);
        queue.catch_up(MOST_OWED)
    }
}

impl Shared {
    fn serve(&self) {
        let (mut state, mut batch) = (self.state.lock(), Vec::new());
        let mut chain = None;
        while state.awake || !state.closed {
            if !state.awake {
                self.woken.wait(&mut state);
                continue;
            }
            std::mem::swap(&mut state.waiting, &mut batch);
            MutexGuard::unlocked(&mut state, || {
                self.issue(&batch, &mut chain);
                batch.clear();
                let idle = Instant::now();
                while self.queue.owed() == 0 && idle.elapsed() < 2 * GAP {
                    std::hint::spin_loop();
                }
            });
            state.awake = !state.waiting.is_empty();
        }
    }

    /// `chain` is made at first need. Where the driver refuses it, launches go one by one.
    fn issue(&self, batch: &[Launch], chain: &mut Option<Result<Chain>>) {
        let singly = |launches: &[Launch], stream| {
            launches.iter().try_for_each(|launch| launch.issue(stream))
        };
        let (whole, rest) = batch.as_chunks::<CHAIN>();
        let together = |chain: &mut Chain, launches: &[Launch], stream: Object| {
            launches.iter().enumerate().try_for_each(|(at, launch)| chain.replace(at, launch))?;
            chain.start(stream)
        };
        for launches in whole {
            self.queue.repay(launches.len(), |stream| {
                if !launches.iter().all(Launch::is_plain) {
                    return singly(launches, stream);
                }
                match chain.get_or_insert_with(|| Chain::new(self.queue.context(), launches)) {
                    Ok(chain) => {
                        together(chain, launches, stream).or_else(|_| singly(launches, stream))
                    }
                    Err(_) => singly(launches, stream),
                }
            });
        }
        self.queue.repay(rest.len(), |stream| singly(rest, stream));
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.woken.notify_one();
        let _ = self.thread.take().flatten().map(JoinHandle::join);
    }
}
