//! Failures that a tap injects beneath the runtime.

use std::sync::atomic::Ordering::SeqCst;

use crate::testing::lazy_devices;
use crate::{Config, ErrorKind, Priority, Schedule, StreamPool, StreamState, Tensor};

#[test]
fn a_refused_launch_is_reported_to_what_needs_it_and_can_be_tried_again() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let x = Tensor::from_slice(&[1, 2], [2], &device).unwrap() + 1;
        tap.refused_launch.store(1, SeqCst);
        let error = x.to_vec_async::<i32>().wait().unwrap_err();
        assert!(
            error.message().starts_with("add: ") && error.message().ends_with("refused"),
            "{error}"
        );
        assert_eq!(x.to_vec::<i32>().unwrap(), [2, 3]);
    }
}

#[test]
fn a_launch_that_fails_later_reaches_every_tensor_stream_and_job() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let [a, b] = [Priority::Low, Priority::High].map(|it| device.stream(it).unwrap());
        let pool = StreamPool::new(&device, 1, Schedule::FirstCome).unwrap();
        let x = Tensor::from_slice(&[1, 2], [2], &device).unwrap() + 1;
        tap.failed_launch.store(1, SeqCst);
        a.run(|| x.eval()).unwrap();
        let (y, z) = (&x + 1, &x + 2);
        b.run(|| y.eval()).unwrap();

        // Nobody looks at the future whose thread meets the failure first.
        drop(b.run(|| y.eval_async()));
        let outcomes = [
            b.synchronize(),
            x.eval(),
            y.to_vec::<i32>().map(drop),
            z.to_vec_async::<i32>().wait().map(drop),
            pool.submit(|| Ok(())).wait(),
            device.synchronize(),
        ];
        assert_eq!(
            outcomes.map(|it| it.map_err(|error| error.kind())),
            [Err(ErrorKind::Driver); 6]
        );
        assert!(matches!(a.state(), StreamState::Failed(_)));
        drop((x, y, z));
        assert_eq!(device.memory_stats().in_use, 0);
    }
}

#[test]
fn a_lost_device_fails_the_waits_under_way_for_good() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let x = Tensor::from_slice(&[1; 1 << 16], [1 << 16], &device).unwrap();
        tap.waits.shut(true);
        let futures = [x.to_vec_async::<i32>(), (&x + 1).to_vec_async()];
        tap.is_lost.store(true, SeqCst);
        tap.waits.shut(false);
        assert!(futures.into_iter().all(|it| it.wait().unwrap_err().message().contains("lost")));
        tap.is_lost.store(false, SeqCst);
        assert!(x.to_vec::<i32>().unwrap_err().message().contains("lost"));
    }
}

#[test]
fn a_replay_that_stops_halfway_spoils_its_state_alone() {
    for (tap, device) in lazy_devices(&Config::new()) {
        let x = Tensor::from_slice(&[1, 2], [2], &device).unwrap();
        let mut state = [x.copy().unwrap()];
        state[0].eval().unwrap();
        let twice = |_: &[Tensor], state: &mut [Tensor]| {
            state[0].assign(0, 5).and(state[0].assign(1, 6)).map(|()| vec![])
        };
        let mut step = device.record(&[], &state, twice).unwrap();
        tap.refused_launch.store(2, SeqCst);
        assert_eq!(step.run(&[], &mut state).unwrap_err().kind(), ErrorKind::Driver);
        assert_eq!((&state[0] + 1).to_vec::<i32>().unwrap_err().kind(), ErrorKind::Driver);
        assert_eq!(x.to_vec::<i32>().unwrap(), [1, 2]);
    }
}
