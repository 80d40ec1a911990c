//! Runs the Rust of the README and of the manual. Each snippet stands here as it does there, amid what it takes for granted.

#![allow(unused_variables, clippy::undocumented_unsafe_blocks)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use ndarray::Array2;
use warploom::image::{Boundary, Window};
use warploom::nn::{Attention, Conv, Gelu, MaxPool, Norm};
use warploom::stats::Correlation;
use warploom::tune::{Space, Tune};
use warploom::*;

#[test]
fn each_snippet_is_here() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (here, mut count) = (words(include_str!("manual.rs")), 0);
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for page in pages.chain([root.join("README.md")]).filter(|page| page.is_file()) {
        for rest in fs::read_to_string(&page).unwrap().split("```rust\n").skip(1) {
            let snippet = rest.split("```").next().unwrap();
            assert!(here.contains(&words(snippet)), "{}:\n{snippet}", page.display());
            count += 1;
        }
    }
    assert!(count > 15);
}

#[rustfmt::skip]
mod readme {
    use warploom::{Device, Result};

    fn main() -> Result<()> {
        let device = Device::best()?;
        let (x, y) = (device.randn([64, 1000], 1)?, device.randn([64, 1000], 2)?);
        let hidden = (&x + 0.5 * &y).gelu(())?; // nothing runs yet
        let r: Vec<f32> = hidden.pearsonr(&y, 1)?.to_vec()?; // all of it runs here, fused
        println!("{r:?} on {}", device.info().name);
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

struct Model;

impl Model {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        x.softmax(-1)
    }

    fn decode(&self, token: &Tensor, cache: &mut [Tensor]) -> Result<Vec<Tensor>> {
        cache[0] = &cache[0] + token;
        Ok(vec![cache[0].sum(..)?])
    }
}

#[test]
#[rustfmt::skip]
fn networks() -> Result<()> {
    let (device, (batch, length, heads, depth)) = (Device::cpu(), (2, 5, 3, 8));
    let qkv = device.randn([batch, length, 3 * heads * depth], 1)?;
    let [q, k, v] = qkv.reshape([batch, length, 3 * heads, depth])?.swapaxes(1, 2)?.split(1)?; // views
    let y = q.rotary(())?.attention(&k.rotary(())?, &v, Attention::new().causal(true))?;
    assert_eq!(y.shape(), [batch, heads, length, depth]);

    let (x, weight, residual) = (device.randn([1, 3, 16, 16], 1)?, device.randn([4, 3, 3, 3], 2)?, device.ones([8, 8], DType::F32)?);
    let [mean, var, scale, shift] = device.rand([16], 3)?.split(0)?;
    let y = x.conv2d(&weight, Conv::new().stride(2).padding(1))?;
    let y = (y.batch_norm(&mean, &var, Norm::new().weight(&scale).bias(&shift))? + &residual).relu()?; // in the same kernel
    let y = y.max_pool2d(MaxPool::size(3).stride(2).padding(1))?;
    assert_eq!(y.shape(), [1, 4, 4, 4]);

    let (x, weight, w) = (device.randn([3, 128], 1)?, device.randn([128, 128], 2)?, device.randn([128, 5], 3)?);
    let (bias, row_scales) = (device.randn([128], 4)?, device.rand([3], 5)?);
    let (x8, w8) = (x.astype(DType::E4M3)?, weight.astype(DType::E4M3)?);
    let y = (x.linear(&weight, &bias)?.gelu(Gelu::Tanh)? + &x).astype(DType::F16)?; // one pass
    let y = x.matmul_with(&w, Precision::Within(2e-3))?;
    let y = x8.linear(&w8, Matmul::new().scales(&row_scales, 0.25).dtype(DType::F16))?;
    let y = x.linear(Quantized::new(&weight, Quantization::int4(128))?, ())?;
    assert_eq!(y.to_vec::<f32>()?.len(), 3 * 128);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn files() -> Result<()> {
    let (device, folder) = (Device::cpu(), tempfile::tempdir().unwrap());
    std::env::set_current_dir(&folder).unwrap();
    let mut image = device.zeros([40, 40], DType::U8)?;
    image.assign((10..30, 10..30), 255)?;
    ["cells.tif", "slide.tif"].into_iter().try_for_each(|name| io::write(name, &image))?;
    let cells = io::read("cells.tif", &device)?;
    let bright = cells.gaussian_filter(2.0)?.greater(120)?; // one kernel
    let (labels, count) = bright.binary_opening(())?.label(())?;
    assert_eq!(count, 1);
    let range = "
        var low = values[0];
        var high = low;
        for (var i = 1; i < COUNT; i++) { low = min(low, values[i]); high = max(high, values[i]); }
        return high - low;";
    let contrast = image.generic_filter(range, Window::size(5).mode(Boundary::Mirror))?;
    assert_eq!(contrast.max(..)?.item::<f32>()?, 255.0);
    let slide = io::read("slide.tif", &Device::cpu())?;
    let tiles = device.tiles(&[&slide], Some(1 << 30), |tile| tile[0].median_filter(3)?.gaussian_filter(2.0))?;
    let smooth = tiles.run(|done| println!("{done} of {}", tiles.count()))?;
    assert_eq!(smooth.shape(), [40, 40]);

    fs::write("measurements.csv", "a,b\n1,4\n2,2\n3,0\n").unwrap();
    let table = io::Table::read("measurements.csv", &device)?;
    let r = table.values().corrcoef(Correlation::of_columns().omit_nan(true))?;
    io::Table::from(r).with_rows(table.columns())?.with_columns(table.columns())?.write("r.csv")?;
    assert!(fs::read_to_string("r.csv").unwrap().starts_with(",a,b\na,1.0,-"));
    std::env::set_current_dir(std::env::temp_dir()).unwrap();
    Ok(())
}

#[test]
#[rustfmt::skip]
fn kernels() -> Result<()> {
    let device = Device::cpu();
    let mut x = device.full([4], 2, DType::F32)?;
    let square = Kernel::new("
        var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(256)
        fn square(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] *= x[id.x]; }")?;
    square.call().output("x", &mut x).run(64 * 1000)?;
    let (mut y, a, b) = (device.full([4], 3, DType::F32)?, x.clone(), &x * 2);
    let lengths = Tensor::map("length(vec2(x, y))", [("x", &x), ("y", &y)])?;
    let blend = Tensor::map("mix(a, b, t)", [("a", Operand::from(&a)), ("b", (&b).into()), ("t", 0.25.into())])?;
    let saxpy = Kernel::new("
        var<uniform> a: f32;
        var<storage> x: array<f32>;
        var<storage, read_write> y: array<f32>;

        @compute @workgroup_size(256)
        fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
            y[id.x] += a * x[id.x];
        }")?;
    saxpy.call().scalar("a", 2.0).input("x", &x).output("y", &mut y).run(x.size())?;
    assert_eq!([lengths, blend, y].map(|it| it.to_vec::<f32>().unwrap()[0]), [5.0, 5.0, 11.0]);
    let (kernel, array) = (square, Array2::from_elem((2, 3), 3f32));
    let mut x = Tensor::from_ndarray(array.view(), &device)?;
    kernel.call().output("x", &mut x).run(array.len())?;
    let result: Array2<f32> = x.to_ndarray()?;
    assert_eq!(result, array * 3.0);

    let source = r#"extern "C" __global__ void scale(float* x, float by, unsigned count) {
        if (threadIdx.x < count) x[threadIdx.x] *= by;
    }"#;
    let native = |mut x: Tensor, count: usize| {
        let scale = NativeKernel::new(Driver::Cuda, source, "scale").options(["--use_fast_math"]);
        let call = scale.call().output(&mut x).scalar(2.0f32).scalar(count as u32);
        // SAFETY: these are the kernel's parameters, and it stays below `count`.
        unsafe { call.run(count, 256) }?; // the grid, and the threads of a workgroup
        x.sum(..)?.item::<f32>()
    };
    match Device::open("cuda") {
        Ok(card) => assert_eq!(native(x.to_device(&card)?, 6)?, 108.0),
        Err(_) => assert_eq!(native(x, 6).unwrap_err().kind(), ErrorKind::Argument),
    }
    Ok(())
}

#[test]
#[rustfmt::skip]
fn services() -> Result<()> {
    let config = Config::new().memory_limit(8 << 30).idle_timeout(Duration::from_secs(60));
    let device = Device::best_with(config)?;
    let (x, model) = (device.ones([2], DType::F32)?, |x: &Tensor| Model.forward(x));
    let asked = async {
        let urgent = device.stream(Priority::High)?;
        let answer = urgent.run(|| model(&x))?.to_vec_async::<f32>().await?;
        Result::<_>::Ok(answer)
    };
    assert_eq!(pollster::block_on(asked)?, [0.5; 2]);

    let (model, token, mut cache) = (Model, x.clone(), [x.clone()]);
    let mut step = device.record(&[&token], &cache, |inputs, cache| model.decode(&inputs[0], cache))?;
    let logits = step.run(&[&token], &mut cache)?;
    assert_eq!(logits[0].item::<f32>()?, 4.0);
    let batches = [x.clone(), x];
    let profiler = device.profiler(())?;
    for batch in &batches {
        model.forward(batch)?.eval()?;
    }
    let profile = profiler.finish()?;
    println!("{profile}");
    assert_eq!(profile.kernels[0].count, 2);

    let (device, allocation) = (Device::cpu(), vec![0f32; 4096 * 4096]);
    let pointer = allocation.as_ptr().expose_provenance();
    let array = Foreign::new(pointer, DType::F32, [4096, 4096]).owner(allocation);
    let image = unsafe { Tensor::import(array, &device) }?;
    let smooth = image.gaussian_filter(2.0)?;
    let export = unsafe { smooth.export() }?; // export.address() is valid until this is dropped
    assert_ne!(export.address(), pointer);
    Ok(())
}

#[test]
#[rustfmt::skip]
fn tuning() -> Result<()> {
    const SOURCE: &str = "
        override THREADS: u32 = 64;
        override EACH: u32 = 2;
        var<storage> x: array<f32>;
        var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(THREADS)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            for (var at = id.x * EACH; at < (id.x + 1) * EACH; at++) { y[at] = (x[at] + x[at + 1]) / 2; }
        }";
    let (device, model) = (Device::cpu(), Model);
    let (x, mut y, batch) = (device.ones([9], DType::F32)?, device.empty([9], DType::F32)?, device.randn([4], 1)?);
    for tuned in device.tune(Tune::new(), || model.forward(&batch)?.eval())? {
        println!("{}: {:.2} times as fast with {}", tuned.kernel, tuned.before / tuned.after, tuned.best);
    }
    let space = Space::new()
        .parameter("THREADS", [32, 64, 128, 256])
        .parameter("EACH", [1, 2, 4, 8])
        .require(|it| it["THREADS"] * it["EACH"] <= 1024);
    let smooth = Kernel::new(SOURCE)?.tunable(space)?;

    // The grid may depend on the choice.
    let call = smooth.call().input("x", &x).output("y", &mut y);
    call.run_with(|it| x.size().div_ceil(it["EACH"] as usize))?;
    assert_eq!(y.to_vec::<f32>()?, [1.0; 9]);

    // In place of the application's own file.
    macro_rules! include_str {
        ($name:literal) => { std::include_str!("../../crates/warploom/tests/released/tuning-1.json") };
    }
    let device = Device::best_with(Config::new().shipped_tuning(include_str!("../assets/tuning.json")))?;
    assert!(device.take_notices().is_empty());
    Ok(())
}
