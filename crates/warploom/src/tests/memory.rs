//! The pool, bounded laziness, and updates in place.

use std::sync::Arc;

use crate::graph::Settings;
use crate::testing::{devices, launches, quick_devices, settings};
use crate::{DType, Device, DeviceInfo, ErrorKind, Tensor};

const MIB: usize = 1 << 20;

/// Each device, as if it had only this much memory.
fn devices_with(memory: usize) -> impl Iterator<Item = Device> {
    let shrink = move |settings: Settings| Settings {
        info: DeviceInfo { memory: Some(memory), ..settings.info },
        ..settings
    };
    settings().into_iter().map(shrink).map(Device::with)
}

fn filled(device: &Device, bytes: usize) -> crate::Result<Tensor> {
    let tensor = device.ones([bytes / 4], DType::F32)?;
    tensor.eval().map(|()| tensor)
}

#[test]
fn freed_memory_is_reused() {
    for device in devices() {
        (0..50).for_each(|_| drop(filled(&device, 3 * MIB).unwrap()));
        let stats = device.memory_stats();
        assert_eq!((stats.in_use, stats.peak, stats.allocations, stats.hits), (0, 3 * MIB, 50, 49));
        assert!(stats.reserved >= stats.peak);
    }
}

#[test]
fn a_million_unread_ops_take_constant_memory() {
    for device in quick_devices() {
        let mut x = device.zeros([4], DType::I32).unwrap();
        let first = Arc::downgrade(&x.view.node);
        for _ in 0..1_000_000 {
            x = x + 1;
        }
        assert!(
            first.upgrade().is_none() && device.memory_stats().peak <= 2048,
            "{:?}",
            device.memory_stats()
        );
        assert_eq!(x.to_vec::<i32>().unwrap(), [1_000_000; 4]);
        assert!(device.kernel_stats().compiled <= 8);
    }
}

#[test]
fn pending_work_does_not_pin_what_its_caller_let_go() {
    for device in devices_with(64 * MIB) {
        let mut sum = filled(&device, MIB).unwrap();
        for _ in 0..200 {
            sum = sum + filled(&device, MIB).unwrap();
        }
        assert_eq!(sum.max(..).unwrap().item::<f32>().unwrap(), 201.0);
        assert!(device.memory_stats().peak <= 16 * MIB, "{:?}", device.memory_stats());
    }
}

#[test]
fn intermediate_results_are_freed_as_the_passes_run() {
    for device in devices() {
        let mut x = filled(&device, MIB).unwrap().reshape([-1, 64]).unwrap();
        for _ in 0..20 {
            x = x.softmax(-1).unwrap();
        }
        x.eval().unwrap();
        assert_eq!((device.memory_stats().in_use, device.memory_stats().peak), (MIB, 2 * MIB));
    }
}

#[test]
fn the_device_works_after_running_out_of_memory() {
    for device in devices_with(64 * MIB) {
        let hog = filled(&device, 40 * MIB).unwrap();
        let (late, line) = (device.ones([8 * MIB], DType::F32).unwrap().sqrt().unwrap(), line!());
        let error = late.eval().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(error.message().starts_with("sqrt: out of memory for 32.0 MiB"), "{error}");
        assert!(error.to_string().contains(&format!("{}:{line}", file!())), "{error}");

        // Only by trimming can the pool turn the idle block into one of another size.
        drop(hog);
        assert_eq!(late.to_vec::<f32>().unwrap()[8 * MIB - 1], 1.0);
        drop(late);
        filled(&device, 60 * MIB).unwrap();
    }
}

#[test]
fn work_that_could_not_be_flushed_waits_for_room_but_not_for_ever() {
    for device in devices_with(64 * MIB) {
        let hog = filled(&device, 60 * MIB).unwrap();
        let chain =
            |length| (0..length).fold(device.zeros([2 * MIB], DType::F32).unwrap(), |x, _| x + 1);
        let (waiting, abandoned) = (chain(300), chain(600));
        drop(hog);
        assert_eq!(waiting.max(..).unwrap().item::<f32>().unwrap(), 300.0);
        assert_eq!(abandoned.eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}

#[test]
fn a_result_beyond_any_memory_is_refused() {
    for device in devices() {
        let line = device.ones([1 << 22], DType::F32).unwrap();
        let square = &line * line.reshape([-1, 1]).unwrap();
        assert_eq!(square.eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(
            device.zeros([usize::MAX, 2], DType::U8).unwrap_err().kind(),
            ErrorKind::OutOfMemory
        );
        assert_eq!(line.sum(..).unwrap().item::<f32>().unwrap(), 4_194_304.0);
    }
}

#[test]
fn an_update_of_an_unshared_tensor_copies_nothing() {
    for device in devices() {
        let (mut cache, row) = (
            filled(&device, MIB).unwrap().reshape([-1, 64]).unwrap(),
            filled(&device, 256).unwrap(),
        );
        let allocations = device.memory_stats().allocations;
        assert_eq!(launches(&device, || cache.assign(7, &row * 2)), 1);
        assert_eq!(device.memory_stats().allocations, allocations);

        // Work that reads the tensor itself is stored first, and still nothing of the whole is.
        let tripled = cache.slice(7).unwrap() * 3;
        cache.assign(8, tripled).unwrap();
        assert!(device.memory_stats().peak < MIB + 4096);
        assert_eq!(cache.slice((6..10, 0)).unwrap().to_vec::<f32>().unwrap(), [1.0, 2.0, 6.0, 1.0]);
    }
}

#[test]
fn an_update_never_changes_another_tensor() {
    for device in devices() {
        let mut x = Tensor::from_slice(&[1, 2, 3], [3], &device).unwrap();
        let (clone, view, pending) = (x.clone(), x.slice(1..).unwrap(), &x * 10);
        x.assign(1.., x.slice(..2).unwrap()).unwrap();
        let all = [&x, &clone, &view, &pending].map(|tensor| tensor.to_vec::<i32>().unwrap());
        assert_eq!(all, [&[1, 1, 2][..], &[1, 2, 3], &[2, 3], &[10, 20, 30]]);

        let mut repeated =
            Tensor::from_slice(&[5], [1], &device).unwrap().broadcast_to([3]).unwrap();
        repeated.assign(0, 9).unwrap();
        assert_eq!(repeated.to_vec::<i32>().unwrap(), [9, 5, 5]);
    }
}

#[test]
fn large_transfers_arrive_whole() {
    let bytes: Vec<u8> = (0..40 * MIB + 3).map(|at| (at % 251) as u8).collect();
    for device in devices() {
        let x = Tensor::from_slice(&bytes, [bytes.len()], &device).unwrap();
        assert!(x.slice(1..).unwrap().to_vec::<u8>().unwrap() == bytes[1..]);
    }
}
