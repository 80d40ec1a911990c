//! Tensors shared between threads.

use std::sync::Barrier;

use crate::testing::devices;
use crate::{DType, Device, Priority, Tensor};

#[test]
fn eight_threads_share_pending_tensors() {
    for device in devices() {
        let x = device.arange(0, 64 * 64, 1, DType::I32).unwrap().reshape([64, 64]).unwrap();
        let identity = (&x % 65).equal(0).unwrap().astype(DType::I32).unwrap();
        let shared: Vec<Tensor> =
            (0..20).map(|round| (&x + round).matmul(&identity).unwrap()).collect();
        let barrier = Barrier::new(8);
        let work = |thread: i32| {
            for (round, product) in (0..).zip(&shared) {
                barrier.wait();
                let mut own = product + Tensor::from_slice(&[thread], [1], &device).unwrap();
                own.assign((0, 0), -1).unwrap();
                let mut copy = product.clone();
                copy.assign(1, thread).unwrap();
                let want: Vec<i32> =
                    [-1].into_iter().chain((1..64 * 64).map(|at| at + round + thread)).collect();
                assert_eq!(own.to_vec::<i32>().unwrap(), want);
                assert_eq!(
                    copy.slice((..3, 0)).unwrap().to_vec::<i32>().unwrap(),
                    [round, thread, 128 + round]
                );
            }
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|thread| drop(scope.spawn(move || work(thread))))
        });
        drop((x, identity, shared));
        assert_eq!(device.memory_stats().in_use, 0);
    }
}

#[test]
fn bursts_of_small_launches_keep_their_order() {
    for device in devices() {
        let work = |thread: i32| {
            let mut x = Tensor::from_slice(&[thread], [1], &device).unwrap();
            for step in 1..=2000 {
                // Three kernels in turn, so that no two batches are alike.
                x = match step % 3 {
                    0 => x + 1,
                    1 => x - -1,
                    _ => {
                        x.sum(crate::Reduce::over(0).keepdims(true))
                            .unwrap()
                            .astype(DType::I32)
                            .unwrap()
                            + 1
                    }
                };
                x.eval().unwrap();
                if step % 500 == 0 {
                    x = Tensor::from_slice(&x.to_vec::<i32>().unwrap(), [1], &device).unwrap();
                }
            }
            assert_eq!(x.item::<i32>().unwrap(), thread + 2000);
        };
        work(0);
        std::thread::scope(|scope| {
            (0..8).for_each(|thread| drop(scope.spawn(move || work(thread))))
        });
    }
}

#[test]
fn ops_can_be_called_from_rayons_own_threads() {
    use rayon::prelude::*;
    for device in devices() {
        let shared = device
            .ones([300_000], DType::F32)
            .unwrap()
            .exp()
            .unwrap()
            .log()
            .unwrap()
            .round()
            .unwrap();
        let sums: Vec<f32> = (0..16)
            .into_par_iter()
            .map(|scale| (&shared * scale).sum(..).unwrap().item().unwrap())
            .collect();
        assert_eq!(sums, (0..16).map(|scale| scale as f32 * 300_000.0).collect::<Vec<_>>());
    }
}

#[test]
fn threads_open_and_close_devices_side_by_side() {
    let work = |thread: i32| {
        for _ in 0..3 {
            for known in devices() {
                let device = Device::open(&known.info().id()).unwrap();
                let stream = device.stream(Priority::Normal).unwrap();
                let sent = stream.run(|| Tensor::from_slice(&[thread; 5], [5], &device).unwrap());
                assert_eq!(sent.to_vec::<i32>().unwrap(), [thread; 5]);
            }
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|thread| _ = scope.spawn(move || work(thread))));
}
