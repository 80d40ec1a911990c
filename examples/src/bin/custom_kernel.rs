//! Runs WGSL of its own on the best device, in each of three ways, and checks the results.
//!
//! `WARPLOOM_DEVICE` chooses another device, such as `opencl` or `cpu`.

use std::error::Error;

use ndarray::{Array2, Zip};
use warploom::{DType, Device, Grid, Kernel, Tensor};

/// Each thread changes one element. The grid is rounded up to whole workgroups, and the threads
/// that are left over write nothing.
const GAMMA: &str = "
    var<uniform> gamma: f32;
    var<storage, read_write> pixels: array<f32>;

    @compute @workgroup_size(256)
    fn correct(@builtin(global_invocation_id) id: vec3<u32>) {
        pixels[id.x] = pow(pixels[id.x], gamma);
    }";

/// Each workgroup counts its share in its own memory, which starts as zeros and is sized at launch.
const HISTOGRAM: &str = "
    override BINS: u32;
    var<storage> values: array<f32>;
    var<storage, read_write> counts: array<atomic<u32>>;
    var<workgroup> own: array<atomic<u32>, BINS>;

    @compute @workgroup_size(256)
    fn histogram(
        @builtin(global_invocation_id) id: vec3<u32>,
        @builtin(local_invocation_index) thread: u32,
        @builtin(num_workgroups) groups: vec3<u32>,
    ) {
        for (var at = id.x; at < arrayLength(&values); at += 256 * groups.x) {
            atomicAdd(&own[min(u32(values[at] * f32(BINS)), BINS - 1)], 1);
        }
        workgroupBarrier();
        for (var bin = thread; bin < BINS; bin += 256) {
            atomicAdd(&counts[bin], atomicLoad(&own[bin]));
        }
    }";

const BINS: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    println!("on {}: {}", device.info().id(), device.info().name);
    let photo =
        Array2::from_shape_fn((600, 801), |(y, x)| (1 + (x * x + 3 * y) % 255) as f32 / 256.0);

    // A kernel on an array, here a transposed view of one.
    let mut pixels = Tensor::from_ndarray(photo.t(), &device)?;
    Kernel::new(GAMMA)?
        .call()
        .scalar("gamma", 2.2)
        .output("pixels", &mut pixels)
        .run(photo.len())?;
    let corrected: Array2<f32> = pixels.to_ndarray()?;
    verify(
        "gamma",
        Zip::from(&corrected).and(photo.t()).all(|got, raw| (got - raw.powf(2.2)).abs() < 1e-5),
    )?;

    // A kernel between built-in ops: the halving runs before it, and the sum after.
    let mut counts = device.zeros([BINS], DType::U32)?;
    let histogram = Kernel::new(HISTOGRAM)?;
    let call = histogram.call().constant("BINS", BINS).input("values", &(&pixels * 0.5));
    call.output("counts", &mut counts).run(Grid::workgroups(64))?;
    let mut expected = [0u32; BINS];
    corrected.iter().for_each(|value| expected[(value * 0.5 * BINS as f32) as usize] += 1);
    verify(
        "histogram",
        counts.to_vec::<u32>()? == expected && counts.sum(..)?.item::<i64>()? == photo.len() as i64,
    )?;

    // An expression over inputs that broadcast.
    let edges = device.arange(0, 600, 1, DType::F32)? / 600;
    let mask = Tensor::map("step(edge, value)", [("edge", &edges), ("value", &pixels)])?;
    let (mask, edges): (Array2<f32>, _) = (mask.to_ndarray()?, edges.to_vec::<f32>()?);
    verify(
        "map",
        mask.indexed_iter().all(|(at, &lit)| (lit == 1.0) == (edges[at.1] <= corrected[at])),
    )
}

fn verify(what: &str, is_right: bool) -> Result<(), Box<dyn Error>> {
    if !is_right {
        return Err(format!("{what}: the result differs from the host's").into());
    }
    println!("{what}: right");
    Ok(())
}

#[test]
fn the_example_checks_out() {
    main().unwrap();
}
