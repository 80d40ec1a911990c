//! Calls of users' kernels. The self-test's corpus holds what they compute to known values.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::selftest::cases;
use crate::testing::{devices, gpu_settings, launches, settings};
use crate::{
    DType, Device, DeviceInfo, Driver, ErrorKind, Grid, Kernel, NativeKernel, Result, Tensor,
};

const SAXPY: &str = "
    override WIDTH = 64u;
    @group(0) @binding(0) var<uniform> a: f32;
    @group(0) @binding(1) var<storage, read> x: array<f32>;
    @group(1) @binding(0) var<storage, read_write> y: array<f32>;
    var<storage> unused: array<vec4<i32>>;
    @compute @workgroup_size(WIDTH)
    fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) { y[id.x] += a * x[id.x]; }";

fn saxpy(x: &Tensor, y: &mut Tensor) -> Result<()> {
    let count = y.size();
    Kernel::new(SAXPY)?.call().scalar("a", 2).input("x", x).output("y", y).run(count)
}

fn floats(values: &[f32], device: &Device) -> Tensor {
    Tensor::from_slice(values, [values.len()], device).unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<()>, kind: ErrorKind, message: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(message), "{error:?}");
}

#[test]
fn a_kernel_mixes_with_lazy_ops_and_views() {
    for device in devices() {
        let table = device.arange(0, 6, 1, DType::F32).unwrap().reshape([2, 3]).unwrap();
        let mut y = (&table * 100).slice(1).unwrap();
        saxpy(&(table.t() + 1).slice(1..).unwrap(), &mut y).unwrap();
        assert_eq!((y - 1).to_vec::<f32>().unwrap(), [303.0, 409.0, 505.0]);

        let mut broadcast = floats(&[1.0], &device).broadcast_to([3]).unwrap();
        saxpy(&table.slice(1).unwrap(), &mut broadcast).unwrap();
        assert_eq!(broadcast.to_vec::<f32>().unwrap(), [7.0, 9.0, 11.0]);
    }
}

#[test]
fn an_output_changes_in_place_unless_something_else_sees_it() {
    for device in devices() {
        let (x, mut y) = (floats(&[1.0, 2.0], &device), floats(&[10.0, 20.0], &device));
        let allocations = device.memory_stats().allocations;
        assert_eq!(launches(&device, || (0..3).try_for_each(|_| saxpy(&x, &mut y))), 3);
        assert_eq!(
            (device.memory_stats().allocations, device.kernel_stats().compiled <= 1),
            (allocations, true)
        );

        let (clone, pending) = (y.clone(), &y + 1);
        saxpy(&clone, &mut y).unwrap();
        assert_eq!(
            [y, clone, pending].map(|it| it.to_vec::<f32>().unwrap()),
            [[48.0, 96.0], [16.0, 32.0], [17.0, 33.0]]
        );
    }
}

#[test]
fn an_output_inherits_the_fault_of_an_input() {
    for device in devices() {
        let picked = floats(&[1.0], &device)
            .take(&Tensor::from_slice(&[5], [1], &device).unwrap(), 0)
            .unwrap();
        let mut y = floats(&[0.0], &device);
        assert_refused(
            saxpy(&picked, &mut y).and_then(|()| y.eval()),
            ErrorKind::Index,
            "out of range",
        );
    }
}

#[test]
fn a_wild_index_touches_no_other_tensor() {
    let wild = Kernel::new(
        "var<uniform> step: u32;
         var<storage> x: array<f32>;
         var<storage, read_write> y: array<f32>;
         @compute @workgroup_size(64) fn wild(@builtin(global_invocation_id) id: vec3<u32>) {
             y[i32(id.x * step) - 64] = x[id.x * step + 2] + x[100000];
         }",
    )
    .unwrap();
    for device in devices() {
        // Where the pool splits its memory, these lie side by side.
        let [before, x, mut y, after] =
            [[7.0; 3], [1.0, 2.0, 3.0], [0.0; 3], [9.0; 3]].map(|values| floats(&values, &device));
        for step in [1, 4099, 0x7fff_ffff] {
            wild.call()
                .scalar("step", step)
                .input("x", &x)
                .output("y", &mut y)
                .run(1 << 14)
                .unwrap();
        }
        assert_eq!(
            [before, y, after].map(|it| it.to_vec::<f32>().unwrap()),
            [[7.0; 3], [6.0; 3], [9.0; 3]]
        );

        let (mut none, mut one) = (floats(&[], &device), floats(&[5.0], &device));
        wild.call().scalar("step", 1).input("x", &x).output("y", &mut none).run(128).unwrap();
        wild.call().scalar("step", 1).input("x", &none).output("y", &mut one).run(128).unwrap();
        assert_eq!((none.shape(), one.item::<f32>().unwrap()), (&[0][..], 0.0));
    }
}

#[test]
fn a_wrong_call_names_its_cause_and_launches_nothing() {
    use ErrorKind::{Argument, DType as Type, Shape, Source, Unsupported};
    let kernel = Kernel::new(SAXPY).unwrap();
    for device in devices() {
        let (x, y) = (&floats(&[1.0], &device) + 1, &mut floats(&[3.0], &device));
        let (whole, far) = (device.zeros([6], DType::I32).unwrap(), floats(&[1.0], &Device::cpu()));
        let call = || kernel.call().scalar("a", 1.0);
        assert_refused(call().run(1), Argument, "a call needs a tensor");
        assert_refused(
            call().input("x", &x).run(1),
            Argument,
            "kernel saxpy: the tensor y was not given",
        );
        assert_refused(
            kernel.call().input("x", &x).output("y", y).run(1),
            Argument,
            "the parameter a was not given",
        );
        assert_refused(
            call().input("z", &x).run(1),
            Argument,
            "there is no tensor z; it has x, y, unused",
        );
        assert_refused(
            call().input("x", &x).input("x", &x).run(1),
            Argument,
            "the tensor x is given twice",
        );
        assert_refused(
            call().input("x", &x).input("y", &x).run(1),
            Argument,
            "y is read_write; pass it with output",
        );
        assert_refused(
            call().input("x", &whole).run(1),
            Type,
            "x holds f32, so it takes float32 and not int32",
        );
        assert_refused(
            call().input("x", &far).output("y", y).run(1),
            Argument,
            "x and y are on separately opened devices",
        );

        macro_rules! full {
            () => {
                call().input("x", &x).output("y", y)
            };
        }
        assert_refused(
            full!().input("unused", &whole).run(1),
            Shape,
            "each item of unused takes 4 elements",
        );
        assert_refused(
            full!().scalar("b", 1).run(1),
            Argument,
            "there is no parameter b; it has a",
        );
        assert_refused(
            kernel.call().input("x", &x).output("y", y).scalars("a", [1, 2]).run(1),
            Shape,
            "a takes 1 numbers, not 2",
        );
        assert_refused(
            kernel.call().input("x", &x).output("y", y).scalar("a", 1e300).run(1),
            Type,
            "does not hold 1e300",
        );
        assert_refused(
            full!().constant("WIDTH", -1).run(1),
            Type,
            "WIDTH has the type u32, which does not hold -1",
        );
        assert_refused(full!().constant("WIDTH", 0).run(1), Source, "with these constants");
        assert_refused(full!().constant("WIDTH", 8192).run(1), Unsupported, "has 8192 threads");
        assert_refused(full!().run(1 << 32), Unsupported, "2^32 threads or more");
        assert_refused(
            full!().run(Grid::workgroups([1 << 20, 1 << 20])),
            Unsupported,
            "more than 2^31 workgroups",
        );
        full!().run([5, 0]).unwrap();
        assert_eq!((device.kernel_stats().launches, y.item::<f32>().unwrap()), (0, 3.0));
    }
}

#[test]
fn a_mistake_in_the_source_has_a_kind_and_a_place() {
    let new = |source| Kernel::new(source).map(drop);
    assert_refused(
        new("@compute @workgroup_size(1)\nfn main() { let a = b; }"),
        ErrorKind::Source,
        "kernel: 2:21: ",
    );
    let texture = "var t: texture_2d<f32>;\n@compute @workgroup_size(1) fn main() { _ = textureDimensions(t); }";
    assert_refused(new(texture), ErrorKind::Unsupported, "kernel: 1:1: textures");
}

#[test]
fn what_a_device_lacks_is_unsupported() {
    let kernel = |body: &str| {
        Kernel::new(&format!(
            "override SLOTS = 1u; var<workgroup> slots: array<f32, SLOTS>; var<storage, read_write> y: array<f32>;\n\
             @compute @workgroup_size(1) fn main() {{\n{body}\n}}"
        ))
        .unwrap()
    };
    for settings in settings() {
        let info = DeviceInfo { subgroup_sizes: None, dtypes: vec![DType::F32], ..settings.info };
        let limits = Limits { binding_bytes: 1024, variable_bytes: 1024, ..settings.limits };
        let device = Device::with(Settings { info, limits, ..settings });
        let run = |body, slots: u32, count| {
            kernel(body)
                .call()
                .constant("SLOTS", slots)
                .output("y", &mut device.zeros([count], DType::F32)?)
                .run(1)
        };
        let refused = |outcome, message| assert_refused(outcome, ErrorKind::Unsupported, message);
        refused(run("y[0] = subgroupAdd(y[1]);", 1, 1), "does not support subgroups");
        refused(run("y[0] = f32(f64(y[1]) * 3);", 1, 1), "does not support f64");
        refused(run("y[0] = slots[0];", 1 << 20, 1), "4.0 MiB of workgroup memory");
        refused(
            run("var some: array<f32, 512>; y[0] = some[u32(y[1])];", 1, 1),
            "hold 2.0 KiB of variables",
        );
        refused(run("y[0] = 1;", 1, 1000), "binds at most 1.0 KiB");
        refused(
            run("var big: array<f32, 9000>; y[0] = big[u32(y[1])];", 1, 1),
            "would hold 36000 bytes",
        );
    }
}

#[test]
fn f16_is_emulated_where_the_compiler_lacks_it() {
    for settings in gpu_settings().into_iter().filter(|it| !it.limits.unrolls_freely) {
        let device = Device::with(Settings {
            limits: Limits { takes_f16: false, ..settings.limits },
            ..settings
        });
        let with_halves = ["kernel/f16", "kernel/parameter", "kernel/subgroups_barrier"];
        for case in cases()
            .iter()
            .filter(|case| with_halves.iter().any(|name| case.name().starts_with(name)))
        {
            case.run(&device)
                .unwrap_or_else(|error| panic!("{device:?}: {}: {error}", case.name()));
        }
    }
}

#[test]
fn native_source_runs_on_its_own_driver() {
    let c_like = r#"extern "C" __global__ void add(unsigned count, const float* x, short more, float* y) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count) y[i] += FACTOR * x[i] + more;
    }"#;
    let opencl = "kernel void add(uint count, global const float* x, short more, global float* y) {
        size_t i = get_global_id(0);
        if (i < count) y[i] += FACTOR * x[i] + more;
    }";
    for device in devices() {
        let (driver, x, mut y) =
            (device.info().driver, floats(&[1.0, 2.0, 3.0], &device), floats(&[0.5; 3], &device));
        let mut run = |driver, source: &str, entry, option, threads: usize| {
            let kernel = NativeKernel::new(driver, source, entry).options([option]);
            // SAFETY: these are its parameters, and it stays below the count.
            unsafe {
                kernel.call().scalar(3u32).input(&x).scalar(100i16).output(&mut y).run(3, threads)
            }
        };
        let source = match driver {
            Driver::Cuda | Driver::Hip => c_like,
            Driver::OpenCl => opencl,
            _ => {
                assert_refused(
                    run(Driver::Cuda, c_like, "add", "", 2),
                    ErrorKind::Argument,
                    "it is written for cuda",
                );
                assert_refused(
                    run(Driver::Vulkan, "", "add", "", 2),
                    ErrorKind::Unsupported,
                    "vulkan takes no native source",
                );
                continue;
            }
        };
        run(driver, source, "add", "-DFACTOR=2", 2).unwrap();
        run(driver, source, "add", "-DFACTOR=10", 2).unwrap();
        assert!(
            run(driver, "", "add", "-Dsearch", 2).is_err_and(|it| it.kind() == ErrorKind::Source)
        );
        assert_refused(run(driver, source, "add", "-DOTHER", 2), ErrorKind::Source, "FACTOR");
        assert_refused(
            run(driver, source, "sum", "-DFACTOR=2", 2),
            ErrorKind::Source,
            "no kernel of this name",
        );
        assert_refused(
            run(driver, source, "add", "-DFACTOR=2", 1 << 20),
            ErrorKind::Unsupported,
            "threads",
        );
        assert_eq!(y.to_vec::<f32>().unwrap(), [212.5, 224.5, 236.5]);
    }
}
