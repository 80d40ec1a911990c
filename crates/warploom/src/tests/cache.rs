//! The kernel cache, in memory and on disk.

use std::fs;
use std::path::Path;

use crate::graph::Settings;
use crate::testing::{Mode, Tap, gpu_settings, is_slow};
use crate::{Config, DType, Device, DiskCache, Driver, Eviction, Tensor};

#[test]
fn a_thousand_lengths_compile_a_handful_of_kernels() {
    for device in gpu_settings().into_iter().map(Device::with) {
        for length in 1..=1000 {
            let x = device.full([length], length, DType::F32).unwrap();
            x.eval().unwrap();
            let y = &x * (1.0 / length as f64) + 1;
            y.eval().unwrap();
            assert!((y.mean(..).unwrap().item::<f32>().unwrap() - 2.0).abs() < 1e-5);
        }
        assert!(device.kernel_stats().compiled <= 8, "{device:?}: {:?}", device.kernel_stats());
    }
}

/// For each GPU whose driver gives binaries: a function that opens it anew over a cache, runs one
/// kernel, and tells how many it compiled and loaded.
fn processes() -> impl Iterator<Item = impl Fn(&Path) -> (u64, u64) + Sync> {
    let storing = gpu_settings().into_iter().filter(|settings| {
        ![Driver::Metal, Driver::Dx12].contains(&settings.info.driver) && !is_slow(settings)
    });
    storing.filter_map(|settings| settings.backend).map(|backend| {
        move |root: &Path| {
            let device = Device::with(Settings {
                disk: Some(DiskCache::under(root)),
                ..Settings::gpu(backend.clone())
            });
            assert_eq!(
                device.arange(0, 3, 1, DType::I32).unwrap().to_vec::<i32>().unwrap(),
                [0, 1, 2]
            );
            (device.kernel_stats().compiled, device.kernel_stats().loaded)
        }
    })
}

#[test]
fn a_second_process_compiles_nothing_until_the_cache_is_cleared() {
    for run in processes() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!([run(root.path()), run(root.path())], [(1, 0), (0, 1)]);

        let cache = DiskCache::under(root.path());
        fs::write(cache.path().join("notes.txt"), "not ours").unwrap();
        assert_eq!(cache.usage().unwrap().kernels, 1);
        cache.clear().unwrap();
        assert!(cache.path().join("notes.txt").exists());
        assert_eq!(run(root.path()), (1, 0));
    }
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_mended() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(40), |bytes| *bytes.last_mut().unwrap() ^= 1];
    for run in processes() {
        let root = tempfile::tempdir().unwrap();
        run(root.path());
        let entry = DiskCache::under(root.path())
            .path()
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        for damage in damages {
            let mut bytes = fs::read(&entry).unwrap();
            damage(&mut bytes);
            fs::write(&entry, bytes).unwrap();
            assert_eq!([run(root.path()), run(root.path())], [(1, 0), (0, 1)]);
        }
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_a_miss() {
    for run in processes() {
        // Nothing can be made under a file, whoever the user is.
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!([run(file.path()), run(file.path())], [(1, 0), (1, 0)]);
    }
}

#[test]
fn processes_can_fill_one_cache_together() {
    for run in processes() {
        let root = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| run(root.path())))));
        assert_eq!(DiskCache::under(root.path()).usage().unwrap().kernels, 1);
        assert_eq!(run(root.path()), (0, 1));
    }
}

/// Work that takes one of several kernels, of which the second is by far the largest.
fn kernel(device: &Device, which: usize) -> Tensor {
    let x = Tensor::from_slice(&[1f32], [1], device).unwrap();
    match which {
        0 => x + 1,
        1 => x.sin().unwrap().erf().unwrap().log1p().unwrap(),
        2 => x - 1,
        3 => x * 2,
        _ => -x,
    }
}

#[test]
fn each_policy_evicts_its_own_choice_from_memory_and_from_disk() {
    let stores =
        |it: &Settings| ![Driver::Metal, Driver::Dx12].contains(&it.info.driver) && !is_slow(it);
    for backend in gpu_settings().into_iter().filter(stores).filter_map(|it| it.backend) {
        let open = |config, disk| {
            Device::with(Settings { config, disk, ..Settings::gpu(backend.clone()) })
        };
        // The oldest is 0, the largest 1, the least recent 2, and the least frequent 3.
        let uses = [0, 1, 2, 2, 3, 0, 1];
        let (whole, root) = (open(Config::new(), None), tempfile::tempdir().unwrap());
        (0..5).for_each(|which| kernel(&whole, which).eval().unwrap());
        let policies =
            [Eviction::Oldest, Eviction::Largest, Eviction::LeastRecent, Eviction::LeastFrequent];
        for (victim, eviction) in policies.into_iter().enumerate() {
            let limit = whole.kernel_stats().cached_bytes - 100;
            let device = open(Config::new().eviction(eviction).kernel_cache_limit(limit), None);
            uses.iter().chain(&[4]).for_each(|&which| kernel(&device, which).eval().unwrap());
            let stats = device.kernel_stats();
            assert_eq!((stats.hits, stats.misses, stats.evictions, stats.cached), (3, 5, 1, 4));
            (0..5)
                .filter(|&it| it != victim)
                .for_each(|which| kernel(&device, which).eval().unwrap());
            assert!(
                device.kernel_stats().misses == 5 && stats.cached_bytes <= limit,
                "{eviction:?}"
            );

            let disk = DiskCache::under(root.path());
            let process = |limit, which| {
                let device = open(
                    Config::new().eviction(eviction).disk_cache_limit(limit),
                    Some(disk.clone()),
                );
                kernel(&device, which).eval().map(|()| device.kernel_stats()).unwrap()
            };
            disk.clear().unwrap();
            uses.into_iter().for_each(|which| _ = process(u64::MAX, which));
            let limit = disk.usage().unwrap().bytes;
            assert!(process(limit, 4).disk_evictions >= 1 && disk.usage().unwrap().bytes <= limit);
            // A driver's binaries may all be of one size.
            assert!(
                eviction == Eviction::Largest || process(limit, victim).compiled == 1,
                "{eviction:?}"
            );
            assert_eq!(process(0, 4).loaded, 0);
        }
    }
}

#[test]
fn kernels_compile_ahead_of_their_use_and_again_once_cleared() {
    for device in gpu_settings().into_iter().map(Device::with) {
        let tensors = [0, 2, 0].map(|which| kernel(&device, which));
        device.precompile(&tensors.each_ref()).unwrap();
        assert_eq!((device.kernel_stats().compiled, device.kernel_stats().launches), (2, 0));
        tensors.iter().for_each(|tensor| tensor.eval().unwrap());
        device.clear_kernels();
        let stats = device.kernel_stats();
        assert_eq!((stats.compiled, stats.hits, stats.cached, stats.cached_bytes), (2, 3, 0, 0));
        assert_eq!(
            (kernel(&device, 0).item::<f32>().unwrap(), device.kernel_stats().compiled),
            (2.0, 3)
        );
    }
}

#[test]
fn threads_share_one_compilation_and_hold_up_no_other() {
    for (tap, settings) in gpu_settings().into_iter().map(|it| Tap::on(it, Mode::default())) {
        let device = Device::with(settings);
        tap.compiler.shut(true);
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| kernel(&device, 0).eval().unwrap()));
            while device.kernel_stats().hits < 3 || tap.sources.lock().is_empty() {
                std::thread::yield_now();
            }
            let other = kernel(&device, 3).item::<f32>();
            tap.compiler.shut(false);
            assert_eq!(other.unwrap(), 2.0);
        });
        assert_eq!(device.kernel_stats().compiled, 2);
    }
}
