//! Which kernels a filter takes, and how much memory.

use crate::backend::Limits;
use crate::testing::{kernels, planning, shared_bytes};
use crate::{DType, Device, Result, Tensor};

fn planner(limits: Limits) -> Device {
    Device::with(planning(limits))
}

fn image(device: &Device, shape: &[usize], dtype: DType) -> Tensor {
    device.empty(shape, dtype).unwrap()
}

#[test]
fn a_plane_takes_one_kernel_with_the_work_around_it() -> Result<()> {
    let device = planner(Limits::POINTERS);
    let x = image(&device, &[256, 256], DType::U8);
    assert_eq!(kernels((&x / 255).sqrt()?.gaussian_filter(2.0)?.greater(0.5)), "separable");
    assert_eq!(kernels((&x + 1).median_filter(5)?.astype(DType::F32)), "network");
    assert_eq!(kernels(x.greater(9)?.binary_erosion(())), "dense");
    let (photo, volume) =
        (image(&device, &[256, 256, 3], DType::U8), image(&device, &[64; 3], DType::F32));
    assert_eq!(kernels(photo.gaussian_filter([2.0, 2.0, 0.0])), "separable");
    assert_eq!(kernels(volume.gaussian_filter(2.0)), "separable separable");
    Ok(())
}

#[test]
fn the_window_decides_the_method() {
    let device = planner(Limits::POINTERS);
    let [bytes, floats] = [DType::U8, DType::F32].map(|it| image(&device, &[256, 256], it));
    assert_eq!(kernels(bytes.median_filter(7)), "network");
    assert_eq!(kernels(bytes.median_filter(11)), "histogram");
    assert_eq!(kernels(floats.median_filter(15)), "bisect");
    assert_eq!(kernels(floats.maximum_filter(31)), "separable");
    assert_eq!(kernels(floats.maximum_filter(101)), kernels(floats.maximum_filter(1001)));
}

#[test]
fn every_tile_fits_the_least_workgroup_memory() {
    let device = planner(Limits { shared_bytes: 16 << 10, ..Limits::POINTERS });
    for (shape, dtype) in [(&[256, 256][..], DType::F64), (&[40, 40, 40], DType::U8)] {
        let x = image(&device, shape, dtype);
        let weights = image(&device, &vec![13; shape.len()], DType::F32);
        let results = [
            x.gaussian_filter(4.0),
            x.median_filter(3),
            x.median_filter(9),
            x.correlate(&weights, ()),
        ];
        for source in
            results.iter().flat_map(|it| device.engine().sources(&it.as_ref().unwrap().view.node))
        {
            assert!(shared_bytes(&source) <= 16 << 10, "{} of {shape:?}", source.name);
        }
    }
}

#[test]
fn a_separable_filter_holds_at_most_one_temporary() -> Result<()> {
    type Filter = fn(&Tensor) -> Result<Tensor>;
    let filters: [Filter; 3] =
        [|x| x.gaussian_filter(5.0), |x| x.uniform_filter(3), |x| x.maximum_filter(67)];
    for filter in filters {
        let device = Device::cpu();
        let x = device.rand([16; 4], 1)?;
        x.eval()?;
        filter(&x)?.eval()?;
        // The image, the result, the temporary, and some weights.
        assert!(
            device.memory_stats().peak < 3 * 4 * x.size() + 4096,
            "{:?}",
            device.memory_stats()
        );
    }
    Ok(())
}
