//! Each setting of the pool, trimming and defragmenting.

use std::time::{Duration, Instant};

use crate::testing::{devices, devices_with, launches};
use crate::{Config, DType, Device, ErrorKind, Placement, Result, Tensor};

const MIB: usize = 1 << 20;

/// Counts up from `first`, so that a move by any distance shows.
fn counting(device: &Device, bytes: usize, first: usize) -> Result<(Tensor, usize)> {
    let tensor = device.arange(first, first + bytes / 4, 1, DType::I32)?;
    tensor.eval().map(|()| (tensor, first))
}

fn is_whole((tensor, first): &(Tensor, usize)) -> bool {
    tensor.to_vec::<i32>().unwrap().into_iter().eq((*first as i32..).take(tensor.size()))
}

fn splits(device: &Device) -> bool {
    device.engine().settings.memory.splits()
}

/// A few tensors in much memory: left over from many, or sitting in what larger ones left.
fn scattered(device: &Device) -> Vec<(Tensor, usize)> {
    let many = |count, bytes| (0..count).map(move |at| counting(device, bytes, at).unwrap());
    if splits(device) {
        return many(30, 2 * MIB).collect::<Vec<_>>().into_iter().step_by(10).collect();
    }
    drop(many(15, 4 * MIB).collect::<Vec<_>>());
    many(15, 2 * MIB).collect()
}

#[test]
fn the_limit_is_an_error_that_spoils_nothing() {
    for device in devices_with(&Config::new().memory_limit(16 * MIB)) {
        let kept = counting(&device, 10 * MIB, 7).unwrap();
        let error = counting(&device, 8 * MIB, 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        let want = "out of memory for 8.0 MiB, with 10.0 MiB in use: the limit is 16.0 MiB";
        assert!(error.message().contains(want), "{error}");
        assert!(is_whole(&kept) && is_whole(&counting(&device, 6 * MIB, 1).unwrap()));
        assert!(device.memory_stats().peak_reserved <= 16 * MIB);
    }
}

#[test]
fn a_reservation_is_taken_at_once_and_kept() {
    for device in devices_with(&Config::new().reserve(128 * MIB)) {
        let before = device.memory_stats();
        assert_eq!((before.reserved, before.in_use), (128 * MIB, 0));
        drop([100, MIB, 40 * MIB].map(|bytes| counting(&device, bytes, 0).unwrap()));
        assert!(
            !splits(&device)
                || device.memory_stats().driver_allocations == before.driver_allocations
        );
        device.trim();
        assert_eq!(device.memory_stats().reserved, 128 * MIB);
    }
}

#[test]
fn only_the_sizes_named_are_pooled() {
    for (config, pooled) in [
        (Config::new().pooled_sizes(4096..=MIB), [false, true, true, false]),
        (Config::new().pooling(false), [false; 4]),
    ] {
        for device in devices_with(&config) {
            for (bytes, is_pooled) in [4092, 4096, MIB, MIB + 4].into_iter().zip(pooled) {
                drop(counting(&device, bytes, 0).unwrap());
                assert_eq!(device.trim() > 0, is_pooled, "{device:?} {bytes}");
                assert_eq!(device.memory_stats().reserved, 0);
            }
        }
    }
}

#[test]
fn idle_memory_goes_back_by_itself() {
    for device in devices_with(&Config::new().idle_timeout(Duration::from_millis(20))) {
        let (kept, start) = (counting(&device, 12 * MIB, 3).unwrap(), Instant::now());
        drop(counting(&device, 30 * MIB, 0));
        while device.memory_stats().reserved > 12 * MIB {
            assert!(start.elapsed() < Duration::from_secs(120), "{:?}", device.memory_stats());
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(is_whole(&kept));
    }
}

#[test]
fn the_placement_decides_what_is_reserved() {
    let reserved =
        [Placement::BestFit, Placement::Buddy, Placement::SizeClasses].map(|placement| {
            let device = Device::open_with("cpu", Config::new().placement(placement)).unwrap();
            assert!(is_whole(&counting(&device, 33 * MIB, 0).unwrap()));
            device.memory_stats().reserved / MIB
        });
    assert_eq!(reserved, [34, 64, 36]);
}

#[test]
fn defragmenting_frees_sparse_segments_and_keeps_every_value() {
    for device in devices() {
        let (kept, before) = (scattered(&device), device.memory_stats());
        assert!(before.fragmentation() >= 0.5 && device.trim() == 0, "{device:?} {before:?}");
        let (freed, after) = (device.defragment().unwrap(), device.memory_stats());
        assert_eq!((after.reserved, after.in_use), (before.reserved - freed, before.in_use));
        assert!(after.reserved == after.in_use && after.moved > 0, "{device:?} {after:?}");
        assert!(kept.iter().all(is_whole));
    }
}

#[test]
fn the_pool_defragments_past_its_threshold_and_before_it_gives_up() {
    for (config, moves) in [
        (Config::new(), true),
        (Config::new().defragment_above(1.0), false),
        (Config::new().defragment_above(1.0).memory_limit(64 * MIB), true),
    ] {
        for device in devices_with(&config) {
            let (kept, large) = (scattered(&device), counting(&device, 30 * MIB, 5).unwrap());
            assert_eq!(device.memory_stats().moved > 0, moves, "{device:?} {config:?}");
            assert!(kept.iter().chain([&large]).all(is_whole));
        }
    }
}

#[test]
fn a_full_reservation_closes_its_gaps() {
    let config = Config::new().reserve(32 * MIB).memory_limit(32 * MIB);
    for device in devices_with(&config).into_iter().filter(splits) {
        let all = [1, 9, 3, 9, 2, 4].map(|size| counting(&device, size * MIB, size).unwrap());
        let kept: Vec<_> = all.into_iter().skip(1).step_by(2).collect();
        let last = counting(&device, 10 * MIB, 0).unwrap();
        assert!(kept.iter().chain([&last]).all(is_whole));
        assert_eq!(device.memory_stats().driver_allocations, 1);
    }
}

#[test]
fn fusion_can_be_capped_or_switched_off() {
    for (config, kernels) in
        [(Config::new(), 1), (Config::new().max_fused_ops(2), 3), (Config::new().fusion(false), 6)]
    {
        for device in devices_with(&config) {
            let x = Tensor::from_slice(&[1f32, 2.0], [2], &device).unwrap();
            let y = ((&x + 1) * 2 + 1).sum(..).unwrap() * 2 + 1;
            assert_eq!((launches(&device, || y.eval()), y.item::<f32>().unwrap()), (kernels, 25.0));
        }
    }
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn settings_that_cannot_hold_are_refused() {
    let new = Config::new;
    for config in [
        new().reserve(2).memory_limit(1),
        new().reserve(1).pooling(false),
        new().pooled_sizes(2..=1),
        new().defragment_above(f64::NAN),
        new().max_fused_ops(0),
    ] {
        assert_eq!(Device::open_with("cpu", config).unwrap_err().kind(), ErrorKind::Argument);
    }
    assert_eq!(
        Device::open_with("cpu", new().reserve(1 << 50)).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
}

#[test]
fn a_reservation_yields_to_a_larger_tensor_and_comes_back() {
    for device in devices_with(&Config::new().reserve(64 * MIB).memory_limit(100 * MIB)) {
        let small = counting(&device, 16, 9).unwrap();
        assert!(is_whole(&counting(&device, 70 * MIB, 0).unwrap()) && is_whole(&small));
        device.trim();
        assert_eq!(device.memory_stats().reserved, 64 * MIB, "{device:?}");
    }
}
