//! Streams, futures and pools of streams, on the drivers and behind lazy taps.

use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::Memory;
use crate::testing::{Random, devices, devices_with, lazy_devices};
use crate::{
    Config, DType, Device, ErrorKind, Job, MemoryStats, Priority, Schedule, Stream, StreamPool,
    StreamState, Tensor,
};

const MIB: usize = 1 << 20;

fn all_devices(config: &Config) -> impl Iterator<Item = Device> {
    devices_with(config).into_iter().chain(lazy_devices(config).into_iter().map(|it| it.1))
}

fn filled(device: &Device, count: usize, value: i32) -> Tensor {
    Tensor::from_slice(&vec![value; count], [count], device).unwrap()
}

fn evaluated(tensor: Tensor) -> Tensor {
    tensor.eval().map(|()| tensor).unwrap()
}

/// An executor that polls only when it is woken.
fn block_on<F: Future>(future: F) -> F::Output {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let ((sender, woken), mut future) = (mpsc::channel(), std::pin::pin!(future));
    let waker = Arc::new(Signal(sender)).into();
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.recv().unwrap(),
        }
    }
}

#[test]
fn streams_wait_for_the_tensors_that_they_share_and_the_memory_that_they_reuse() {
    let tight = Config::new().memory_limit(4 << 18).reserve(4 << 18);
    for device in all_devices(&Config::new()).chain(all_devices(&tight)) {
        let [a, b] = [Priority::Low, Priority::High].map(|it| device.stream(it).unwrap());
        let mut x = a.run(|| evaluated(filled(&device, 1 << 16, 1) + 1));
        let read = b.run(|| evaluated(&x * 10));
        a.run(|| x.assign(.., 3)).unwrap();
        assert_eq!(x.to_vec::<i32>().unwrap(), [3; 1 << 16]);

        let last = b.run(|| evaluated(&x * 10));
        drop(x);
        let reused = [7, 8].map(|value| a.run(|| filled(&device, 1 << 16, value)));
        for (tensor, want) in reused.iter().chain([&last, &read]).zip([7, 8, 30, 20]) {
            assert!(tensor.to_vec::<i32>().unwrap() == [want; 1 << 16], "{device:?}: {want}");
        }
        assert_eq!((a.stats().launches, b.stats().launches, a.stats().uploads), (2, 2, 3));
    }
}

#[test]
fn urgent_work_and_copies_do_not_wait_for_unrelated_work() {
    for (_, device) in
        [Config::new(), Config::new().reserve(64 << 20)].iter().flat_map(lazy_devices)
    {
        let [bulk, urgent] = [Priority::Low, Priority::High].map(|it| device.stream(it).unwrap());
        let weight = bulk.run(|| evaluated(filled(&device, 1 << 16, 1) + 1));
        (0..8).for_each(|_| drop(bulk.run(|| evaluated(&weight + 1))));
        assert_eq!(urgent.run(|| (&weight + 1).to_vec::<i32>()).unwrap()[5], 3);
        assert_eq!(bulk.run(|| weight.to_vec::<i32>()).unwrap()[5], 2);
        assert!(matches!((bulk.state(), urgent.state()), (StreamState::Busy, StreamState::Idle)));
        assert_eq!((urgent.stats().dependencies, urgent.stats().downloaded_bytes), (1, 4 << 16));
        bulk.synchronize().unwrap();
        assert!(matches!(bulk.state(), StreamState::Idle));
    }
}

/// Each stream makes a tensor and drops it, and so finds the others' memory free but still busy.
fn overlap(streams: &[Stream], bytes: usize) -> MemoryStats {
    let device = streams[0].device();
    let make = || evaluated(device.rand([bytes / 4], 0).unwrap());
    streams.iter().for_each(|stream| drop(stream.run(make)));
    device.synchronize().unwrap();
    device.memory_stats()
}

/// Enough allocations that whatever is idle counts as unused.
fn age(device: &Device) {
    (0..4096).for_each(|_| drop(device.empty([1], DType::F32).unwrap()));
}

#[test]
fn whole_buffers_that_spared_streams_a_wait_go_back_once_they_are_unused() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let streams = [(); 6].map(|()| device.stream(Priority::Normal).unwrap());
        // No size is new after this, which would have the pool tidy in any case.
        overlap(&streams[..1], 4);
        overlap(&streams[..1], MIB);
        let large = overlap(&streams[..4], 20 * MIB);
        assert!(large.reserved > 80 * MIB && large.peak < 21 * MIB, "{device:?}: {large:?}");

        let soon = overlap(&streams[..3], MIB);
        assert!(soon.reserved > large.reserved && soon.driver_frees == 0, "{device:?}: {soon:?}");

        age(&device);
        let later = overlap(&streams, MIB);
        match tap.splits() {
            true => assert_eq!(later.driver_frees, 0, "{device:?}"),
            false => assert!(later.reserved <= later.peak + 32 * MIB, "{device:?}: {later:?}"),
        }
    }
}

#[test]
fn a_long_loop_of_streams_stops_calling_the_driver() {
    for (_, device) in lazy_devices(&Config::new()) {
        let streams = [(); 6].map(|()| device.stream(Priority::Normal).unwrap());
        let calls = [(); 16].map(|()| {
            for bytes in [8 * MIB, MIB] {
                overlap(&streams, bytes);
                age(&device);
            }
            device.memory_stats().driver_allocations
        });
        assert_eq!(calls[12], calls[15], "{device:?}: {calls:?}");
    }
}

#[test]
fn a_pending_tensor_runs_on_the_stream_that_made_it() {
    for device in devices() {
        let (stream, x) = (device.stream(Priority::Normal).unwrap(), filled(&device, 4, 1));
        assert_eq!(stream.run(|| &x + 1).to_vec::<i32>().unwrap(), [2; 4]);
        assert_eq!((stream.stats().launches, device.default_stream().stats().launches), (1, 0));
    }
}

#[test]
fn futures_give_the_values_as_they_were_at_the_call() {
    for device in all_devices(&Config::new()) {
        let mut buffer = device.host_buffer::<i32>(1 << 16).unwrap();
        buffer.fill(1);
        let mut x = Tensor::from_host(&buffer, [1 << 16]).unwrap() + 1;
        buffer.fill(5);
        let (ended, values, pinned) =
            (x.eval_async(), x.to_vec_async::<i32>(), x.to_host_async(buffer));
        x.assign(.., 9).unwrap();
        let (values, pinned) = block_on(async { (ended.await.and(values.await), pinned.await) });
        assert!(values.unwrap() == [2; 1 << 16] && *pinned.unwrap() == [2; 1 << 16], "{device:?}");

        assert_eq!(x.to_vec_async::<f32>().wait().unwrap_err().kind(), ErrorKind::DType);
        let stray = x.take(&filled(&device, 1, 1 << 20), 0).unwrap();
        assert_eq!(block_on(stray.eval_async()).unwrap_err().kind(), ErrorKind::Index);
    }
}

#[test]
fn a_copy_of_more_pieces_than_a_ring_has_comes_back_whole() {
    let values: Vec<i32> = (1..(9 << 20) + 77).map(|value| value | 1).collect();
    for device in all_devices(&Config::new()) {
        let x = Tensor::from_slice(&values, [values.len()], &device).unwrap();
        assert!(x.to_vec::<i32>().unwrap() == values, "{device:?}");
    }
}

#[test]
fn a_wait_that_times_out_can_be_tried_again() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let x = filled(&device, 4, 1) + 1;
        tap.waits.shut(true);
        let (mut values, mut all) = (x.to_vec_async::<i32>(), device.synchronize_async());
        assert_eq!(
            values.wait_timeout(Duration::from_millis(5)).unwrap_err().kind(),
            ErrorKind::Timeout
        );
        assert_eq!(all.wait_timeout(Duration::ZERO).unwrap_err().kind(), ErrorKind::Timeout);
        tap.waits.shut(false);
        all.wait().unwrap();
        assert!(values.is_ready() && values.wait().unwrap() == [2; 4]);
    }
}

#[test]
fn rayons_own_threads_can_wait_for_futures() {
    use rayon::prelude::*;
    let x = Device::cpu().ones([1 << 20], DType::I32).unwrap();
    let sum = |scale: i64| (&x * scale).sum(..).unwrap().to_vec_async::<i64>().wait().unwrap()[0];
    assert_eq!((0..16i64).into_par_iter().map(sum).sum::<i64>(), 120 << 20);
}

#[test]
fn a_pool_starts_jobs_in_the_order_of_its_schedule() {
    for (schedule, want) in [(Schedule::FirstCome, [0, 1, 2]), (Schedule::Priority, [2, 1, 0])] {
        let pool = StreamPool::new(&Device::cpu(), 1, schedule).unwrap();
        let (order, gate) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Barrier::new(2)));
        let blocker = gate.clone();
        drop(pool.submit(move || Ok([blocker.wait(), blocker.wait()])));
        gate.wait();
        for (number, priority) in (0..).zip([Priority::Low, Priority::Normal, Priority::High]) {
            let order = order.clone();
            drop(pool.submit_with(priority, move || {
                order.lock().push(number);
                Ok(())
            }));
        }
        assert_eq!(pool.waiting(), 3);
        gate.wait();
        drop(pool);
        assert_eq!(*order.lock(), want);
    }
}

#[test]
fn the_least_load_is_learned_from_measured_times() {
    use crate::runtime::{Scheduler, Ticket};
    let ticket = |kind, size| Ticket { kind, size, priority: Priority::Normal };
    let mut scheduler = Scheduler::new(Schedule::LeastLoad, 2);
    for (kind, seconds) in [(0, 10), (1, 1)] {
        scheduler.submit(ticket(kind, 1.0), "lesson");
        scheduler.start(0).unwrap();
        scheduler.finish(0, Duration::from_secs(seconds));
    }
    for (kind, size, name) in
        [(0, 1.0, "slow"), (1, 1.0, "a"), (1, 1.0, "b"), (1, 20.0, "big"), (1, 1.0, "c")]
    {
        scheduler.submit(ticket(kind, size), name);
    }
    let dealt =
        [0, 1].map(|stream| std::iter::from_fn(|| scheduler.start(stream)).collect::<Vec<_>>());
    assert_eq!(dealt, [&["slow", "c"][..], &["a", "b", "big"]]);
}

#[test]
fn a_pool_runs_every_job_and_outlives_one_that_panics() {
    for device in devices() {
        let pool = StreamPool::new(&device, 3, Schedule::RoundRobin).unwrap();
        let error = pool.submit::<()>(|| panic!("on purpose")).wait().unwrap_err();
        assert_eq!(
            (error.kind(), error.message()),
            (ErrorKind::Panicked, "the job panicked: on purpose")
        );
        let jobs = (0..8).map(|value| {
            let x = filled(&device, 4, value);
            pool.submit_with(Job::new().kind("add").size(4), move || (x + 1).to_vec::<i32>())
        });
        for (job, value) in jobs.collect::<Vec<_>>().into_iter().zip(1..) {
            assert_eq!(job.wait().unwrap(), [value; 4]);
        }
        assert!(pool.streams().iter().all(|stream| stream.stats().jobs == 3));
    }
}

#[test]
fn eight_threads_on_three_streams_survive_trimming_and_defragmenting() {
    for device in all_devices(&Config::new().idle_timeout(Duration::from_millis(20))) {
        let streams =
            [Priority::Low, Priority::Normal, Priority::High].map(|it| device.stream(it).unwrap());
        // Each tensor counts up from the number beside it.
        let shelf = Mutex::new(Vec::<(Tensor, i32)>::new());
        let is_right =
            |values: Vec<i32>, first: i32| values.iter().copied().eq((first..).take(values.len()));
        let turn = |random: &mut Random| {
            let mut shelved = shelf.lock();
            let place = random.below(24);
            let taken = (place < shelved.len()).then(|| shelved.swap_remove(place));
            drop(shelved);
            let (mut x, mut first) = taken.unwrap_or_else(|| {
                let (octave, first) = (10 + random.below(11), random.below(1000) as i32);
                let values: Vec<i32> =
                    (first..).take(4 * (1 + random.below(1 << octave) / 4)).collect();
                (Tensor::from_slice(&values, [values.len()], &device).unwrap(), first)
            });
            match random.below(8) {
                0 => return assert!(is_right(x.to_vec().unwrap(), first), "{device:?}"),
                1 => assert!(is_right(x.to_vec_async().wait().unwrap(), first), "{device:?}"),
                2 => shelf.lock().push((x.clone(), first)),
                3 => _ = device.trim(),
                4 => _ = device.defragment().unwrap(),
                5 => (_, first) = (x.assign(.., &x + 1).unwrap(), first + 1),
                _ => (x, first) = (evaluated(x + 1), first + 1),
            }
            shelf.lock().push((x, first));
        };
        std::thread::scope(|scope| {
            for seed in 0..8 {
                let (mut random, streams, turn) = (Random::new(seed), &streams, &turn);
                scope.spawn(move || {
                    (0..250).for_each(|_| streams[random.below(3)].run(|| turn(&mut random)))
                });
            }
        });
        assert!(
            shelf.into_inner().into_iter().all(|(x, first)| is_right(x.to_vec().unwrap(), first))
        );
        device.trim();
        let stats = device.memory_stats();
        assert_eq!((stats.in_use, stats.blocks, stats.reserved), (0, 0, 0));
        assert!(stats.moved > 0, "{device:?}: {stats:?}");
    }
}
