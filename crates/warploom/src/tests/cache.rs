//! The kernel cache, in memory and on disk.

use std::fs;
use std::path::Path;

use crate::graph::Settings;
use crate::testing::{gpu_settings, is_slow};
use crate::{DType, Device, DiskCache, Driver};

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
        assert_eq!(cache.usage().unwrap().0, 1);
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
        assert_eq!(DiskCache::under(root.path()).usage().unwrap().0, 1);
        assert_eq!(run(root.path()), (0, 1));
    }
}
