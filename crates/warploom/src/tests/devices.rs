//! What devices say of themselves, and several of them at once.

use crate::graph::Settings;
use crate::testing::{devices, gpu_settings, skip};
use crate::{Config, DType, Device, Driver, ErrorKind, Tensor};

/// `scripts/test` installs a driver of each kind that runs in software.
#[test]
fn both_translators_have_a_driver_to_test() {
    let drivers: Vec<_> = gpu_settings().iter().map(|settings| settings.info.driver).collect();
    let is_chosen = std::env::var_os("WARPLOOM_TEST_DEVICES").is_some();
    for driver in [Driver::Vulkan, Driver::OpenCl]
        .into_iter()
        .filter(|driver| !drivers.contains(driver) && !is_chosen)
    {
        skip(format_args!("there is no {driver} device; scripts/test installs one"));
    }
}

#[test]
fn every_listed_device_opens_as_it_was_described() {
    let found = Device::list();
    assert_eq!(found.cards.last().unwrap().devices[0].driver, Driver::Cpu);
    for listed in found.cards.iter().flat_map(|card| &card.devices) {
        let device = Device::open(&listed.id()).unwrap();
        assert_eq!(format!("{:?}", device.info()), format!("{listed:?}"));
        assert!(
            listed.workgroup_threads >= Some(256) && listed.workgroup_memory >= Some(16 << 10),
            "{listed:?}"
        );
        assert!(
            listed
                .subgroup_sizes
                .iter()
                .all(|sizes| sizes.start().is_power_of_two() && !sizes.is_empty()),
            "{listed:?}"
        );
        assert!(listed.f64 != Some(false) || !listed.dtypes.contains(&DType::F64), "{listed:?}");
    }
}

#[test]
fn a_tensor_moves_between_any_two_devices() {
    let all = devices();
    for (from, to) in all.iter().flat_map(|from| all.iter().map(move |to| (from, to))) {
        let x = Tensor::from_slice(&[1i16, 2, 3, 4, 5, 6], [2, 3], from).unwrap();
        let moved = (&x * 2).t().to_device(to).unwrap();
        assert_eq!(moved.device(), to);
        assert_eq!(moved.to_vec::<i16>().unwrap(), [2, 8, 4, 10, 6, 12]);
        assert_eq!(
            moved.t().try_add(&x).err().map(|e| e.kind()),
            (from != to).then_some(ErrorKind::Argument)
        );
    }
}

#[test]
fn speeds_are_measured_and_leave_no_memory_in_use() {
    for device in devices() {
        for rate in [device.measure_bandwidth().unwrap(), device.measure_peak_rate().unwrap()] {
            assert!(rate.is_normal() && rate > 0.0, "{device:?}: {rate}");
        }
        assert_eq!(device.memory_stats().in_use, 0);
    }
}

#[test]
fn a_device_must_have_the_dtypes_that_are_asked_for() {
    let config = || Config::new().dtypes([DType::F64, DType::U8]);
    assert!(Device::open_with("auto", config()).unwrap().info().dtypes.contains(&DType::F64));
    let mut settings = Settings { config: config(), ..Settings::cpu() };
    settings.info.dtypes.retain(|&dtype| dtype != DType::F64);
    let error = Device::try_with(settings).unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Unsupported, "cpu does not support float64")
    );
}
