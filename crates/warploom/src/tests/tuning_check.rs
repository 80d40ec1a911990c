//! The tuner's check, against candidates that are wrong in ways that are easy to miss.

use super::tuning::whole_search;
use crate::profile::Profiling;
use crate::testing::devices;
use crate::tune::{Space, Tuned};
use crate::{DType, Device, Kernel, Result, Tensor};

/// Tunes `statement`, whose second candidate leaves out every other element.
fn tune(statement: &str, x: &Tensor, y: &mut Tensor) -> Result<Vec<Tuned>> {
    let item = if x.dtype() == DType::F32 { "f32" } else { "i32" };
    let source = format!(
        "override EACH = 1u; var<storage> x: array<{item}>; var<storage, read_write> y: array<{item}>;
         @compute @workgroup_size(32)
         fn step(@builtin(global_invocation_id) id: vec3<u32>) {{ let i = id.x * EACH; if i < 64 {{ {statement} }} }}"
    );
    let kernel = Kernel::new(&source)?.tunable(Space::new().parameter("EACH", [1, 2]))?;
    x.device().tune(whole_search(), || kernel.call().input("x", x).output("y", y).run(64))
}

fn ramp(device: &Device, dtype: DType, scale: f64, offset: f64) -> Tensor {
    let values: Vec<f64> = (0..64).map(|it| f64::from(it) * scale + offset).collect();
    let host = Tensor::from_slice(&values, [64], &Device::cpu()).unwrap();
    host.astype(dtype).unwrap().to_device(device).unwrap()
}

#[test]
fn skipped_elements_show_whatever_the_kernel_does() {
    let cases = [
        ("y[i] = max(y[i], 0.0);", DType::F32, [1.0, -32.0]),
        ("y[i] += 1e-5 * x[i];", DType::F32, [0.0, 0.0]),
        ("y[i] += 1e-6 * x[i];", DType::F32, [0.0, 1.0]),
        ("y[i] = x[i];", DType::I32, [1.0, 1.0]),
        // On made-up values this would never end.
        ("while y[i] != 0.0 { y[i] -= 1.0; }", DType::F32, [1.0, 0.0]),
    ];
    for device in devices() {
        for (statement, dtype, [scale, offset]) in cases {
            let (x, mut y) = (ramp(&device, dtype, 1.0, 1.0), ramp(&device, dtype, scale, offset));
            let tuned = tune(statement, &x, &mut y).unwrap();
            assert!(tuned[0].trials[0].cost.is_err(), "{device:?}: {statement}");
        }
    }
}

#[test]
fn values_that_could_tell_nothing_are_refused_and_the_kernel_still_runs() {
    let cases =
        [("y[i] = 2 * x[i];", DType::I32, 0.0), ("y[i] = max(y[i], x[i]);", DType::F32, 5.0)];
    for device in devices() {
        for (statement, dtype, result) in cases {
            let (x, mut y) = (ramp(&device, dtype, 0.0, 0.0), ramp(&device, dtype, 0.0, 5.0));
            let error = tune(statement, &x, &mut y).unwrap_err();
            assert!(
                error.message().starts_with("step is not tuned")
                    && error.message().ends_with("real data"),
                "{error}"
            );
            assert_eq!(y.astype(DType::F32).unwrap().to_vec::<f32>().unwrap(), [result; 64]);
        }
    }
}

#[test]
fn trials_are_no_part_of_a_profile_or_of_a_streams_counts() {
    for device in devices() {
        let (x, mut y) = (ramp(&device, DType::F32, 1.0, 1.0), ramp(&device, DType::F32, 0.0, 0.0));
        let (before, profiler) = (
            device.default_stream().stats(),
            device.profiler(Profiling::new().ceilings(false)).unwrap(),
        );
        tune("y[i] = x[i];", &x, &mut y).unwrap();
        let (profile, after) = (profiler.finish().unwrap(), device.default_stream().stats());
        assert_eq!(
            [profile.uploads.count, profile.downloads.count, profile.kernels[0].count],
            [0, 0, 1]
        );
        assert_eq!([after.uploads, after.downloads, after.launches], [before.uploads, 0, 1]);
        assert!(profile.tuning_time > 0.0 && profile.chrome_trace().contains("tune step"));
    }
}
