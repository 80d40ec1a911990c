//! Profiles a loop that is written badly, tunes a kernel of its own and the library's, and profiles the loop
//! written well. With a file's name, it writes the second profile there as a web page.

use std::error::Error;
use std::time::Duration;

use warploom::profile::Profile;
use warploom::tune::{Space, Tune};
use warploom::{Device, Kernel, Result, Tensor};

/// A thread averages `EACH` elements with their neighbours. They are a workgroup apart, so that
/// neighbouring threads read neighbouring elements.
const SMOOTH: &str = "
    override THREADS = 32u;
    override EACH = 1u;
    var<storage> x: array<f32>;
    var<storage, read_write> y: array<f32>;

    @compute @workgroup_size(THREADS)
    fn smoothen(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
        for (var step = 0u; step < EACH; step++) {
            let i = (group.x * EACH + step) * THREADS + thread;
            y[i] = (x[max(i, 1) - 1] + x[i] + x[i + 1]) / 3;
        }
    }";

const STEPS: usize = 50;

fn step(smooth: &Kernel, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let mut y = x.device().empty(x.shape(), x.dtype())?;
    let call = smooth.call().input("x", x).output("y", &mut y).flops(3 * x.size() as u64);
    call.run_with(|choice| x.size().div_ceil(choice["EACH"] as usize))?;
    y.matmul(weights)?.softmax(-1)?.max(..)
}

fn profile(device: &Device, mut turn: impl FnMut() -> Result<()>) -> Result<Profile> {
    turn()?;
    let profiler = device.profiler(())?;
    (0..STEPS).try_for_each(|_| turn())?;
    profiler.finish()
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let side = if device.info().kind == warploom::DeviceKind::Discrete { 1024 } else { 128 };
    let space =
        Space::new().parameter("THREADS", [32, 64, 128, 256]).parameter("EACH", [1, 2, 4, 8]);
    let smooth =
        Kernel::new(SMOOTH)?.tunable(space.require(|it| it["THREADS"] * it["EACH"] <= 1024))?;
    let (x, weights) = (device.randn([side, side], 1)?, device.randn([side, side], 2)?);
    let on_host: Vec<f32> = weights.to_vec()?;
    x.eval()?;

    let careless = profile(&device, || {
        let weights = Tensor::from_slice(&on_host, [side, side], &device)?;
        step(&smooth, &x, &weights)?.item::<f32>().map(drop)
    })?;
    println!("{careless}\n");

    let options = Tune::new().budget(Duration::from_secs(3));
    for tuned in device.tune(options, || step(&smooth, &x, &weights)?.eval())? {
        println!(
            "{}: {:.2} times as fast with {}",
            tuned.kernel,
            tuned.before / tuned.after,
            tuned.best
        );
    }

    let careful = profile(&device, || step(&smooth, &x, &weights)?.eval())?;
    println!("\n{careful}");
    if let Some(file) = std::env::args_os().nth(1) {
        std::fs::write(file, careful.html())?;
    }
    Ok(())
}
