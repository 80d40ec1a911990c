//! HIP without an AMD card: our declarations against ROCm's headers, and the backend against a
//! stand-in that is built on them.

mod real;

use std::ffi::{CStr, CString, c_char};
use std::mem::offset_of;
use std::path::PathBuf;
use std::process::Command;

use libloading::Library;

use super::api::{self, Properties, Rtc, Runtime};
use super::describe::find_in;
use crate::backend::library::tests::{HEADER, Shape};
use crate::graph::Settings;
use crate::selftest::cases;
use crate::testing::{is_sampled, skip};
use crate::{DType, Device, Driver, ErrorKind, MatrixType, NativeKernel};

impl Shape for Properties {}

/// A build of the stand-in. Each has its own state.
struct Mock {
    path: PathBuf,
    library: Library,
    folder: tempfile::TempDir,
}

impl Mock {
    fn build() -> Option<Self> {
        let Some(headers) = std::env::var_os("WARPLOOM_TEST_HIP_HEADERS") else {
            skip("ROCm's headers were not found; scripts/test installs them");
            return None;
        };
        let folder = tempfile::tempdir().unwrap();
        let [source, device, path] =
            ["runtime.cpp", "device.h", "libmock.so"].map(|name| folder.path().join(name));
        std::fs::write(&source, include_str!("runtime.cpp")).unwrap();
        std::fs::write(device, include_str!("device.h")).unwrap();
        std::fs::write(folder.path().join("shapes.h"), HEADER).unwrap();
        let mut command = Command::new("c++");
        command.args([
            "-std=c++20",
            "-w",
            "-shared",
            "-fPIC",
            "-Wl,-Bsymbolic",
            "-D__HIP_PLATFORM_AMD__",
        ]);
        command.arg(format!("-DFOLDER={:?}", folder.path())).arg("-I").arg(headers);
        let Ok(built) = command.arg(source).arg("-o").arg(&path).output() else {
            skip("there is no C++ compiler");
            return None;
        };
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        // SAFETY: the library is the one just built.
        Some(Self { library: unsafe { Library::new(&path) }.unwrap(), path, folder })
    }

    fn fact(&self, name: &str) -> String {
        let name = CString::new(name).unwrap();
        // SAFETY: this is the function's type, and it gives a static string.
        unsafe {
            let fact = self
                .library
                .get::<unsafe extern "C" fn(*const c_char) -> *const c_char>("mock_fact")
                .unwrap();
            CStr::from_ptr(fact(name.as_ptr())).to_str().unwrap().into()
        }
    }

    fn live_objects(&self) -> usize {
        // SAFETY: this is the function's type.
        unsafe {
            self.library.get::<unsafe extern "C" fn() -> usize>("mock_live_objects").unwrap()()
        }
    }

    /// The card with wavefronts of 64, and the one with 32.
    fn devices(&self) -> [Device; 2] {
        let found = find_in(Runtime::load(&self.path).unwrap(), || Rtc::load(&self.path)).unwrap();
        let settings =
            found.into_iter().map(|found| Settings::gpu((found.unwrap().open)().unwrap()));
        settings
            .map(|settings| Device::with(Settings { disk: None, ..settings }))
            .collect::<Vec<_>>()
            .try_into()
            .unwrap()
    }
}

#[test]
fn every_declaration_is_as_in_the_headers() {
    let Some(mock) = Mock::build() else { return };
    for (function, shapes) in [Runtime::declarations(), Rtc::declarations()].concat() {
        assert_eq!(shapes, mock.fact(function), "{function}");
    }
    for (constant, value) in [
        ("hipSuccess", 0),
        ("HIPRTC_SUCCESS", 0),
        ("hipErrorOutOfMemory", api::ERROR_OUT_OF_MEMORY),
        ("hipErrorNotFound", api::ERROR_NOT_FOUND),
        ("hipErrorNotReady", api::ERROR_NOT_READY),
        ("hipEventDisableTiming", api::EVENT_DISABLE_TIMING as i32),
        ("hipMemcpyDeviceToDevice", api::DEVICE_TO_DEVICE),
        ("hipStreamNonBlocking", api::STREAM_NON_BLOCKING as i32),
        ("hipMemcpyHostToDevice", api::HOST_TO_DEVICE),
        ("hipMemcpyDeviceToHost", api::DEVICE_TO_HOST),
    ] {
        assert_eq!(value.to_string(), mock.fact(constant), "{constant}");
    }
    fn size<T>(_: fn(Properties) -> T) -> usize {
        size_of::<T>()
    }
    macro_rules! fields {
        ($($ours:ident: $theirs:ident),*) => {$(
            assert_eq!(format!("{}+{}", offset_of!(Properties, $ours), size(|it| it.$ours)), mock.fact(stringify!($theirs)));
        )*};
    }
    fields!(name: name, uuid: uuid, memory: totalGlobalMem, shared_memory: sharedMemPerBlock, wavefront: warpSize);
    fields!(threads: maxThreadsPerBlock, workgroup: maxThreadsDim, grid: maxGridSize, integrated: integrated);
    fields!(compute_units: multiProcessorCount, architecture: gcnArchName);
    fields!(pci_bus: pciBusID, pci_device: pciDeviceID, pci_domain: pciDomainID);
}

#[test]
fn kernels_run_on_wavefronts_of_64_and_32() {
    let Some(mock) = Mock::build() else { return };
    for device in mock.devices() {
        // The stand-in cannot tell which lanes took which branch, and is slow over many workgroups.
        let wanted = |name: &str| {
            let share = if name.contains("subgroups") {
                1
            } else if name.starts_with("kernel/") {
                3
            } else {
                64
            };
            !name.contains("divergent")
                && !name.contains("many")
                && is_sampled(&format!("{device:?} {name}"), share)
        };
        for case in cases().iter().filter(|case| wanted(case.name())) {
            assert_eq!(
                case.run(&device).map_err(|e| e.to_string()),
                Ok(true),
                "{device:?}: {}",
                case.name()
            );
        }
    }
    assert_eq!(mock.live_objects(), 0);
}

#[test]
fn matrix_cores_are_used_only_once_they_match_the_portable_kernel() {
    let Some(mock) = Mock::build() else { return };
    let kernel = |device: &Device| {
        let a = (device.arange(0, 128 * 72, 1, DType::F32)? % 5)
            .astype(DType::F16)?
            .reshape([128, 72])?;
        let (product, host) = (a.matmul(a.t())?, a.to_device(&Device::cpu())?);
        assert_eq!(product.to_bytes()?, host.matmul(host.t())?.to_bytes()?);
        let explained = a.matmul(a.t())?.explain()?;
        Ok::<_, crate::Error>(
            ["cooperative", "tiled"]
                .into_iter()
                .find(|it| explained.contains(&format!("candidate {it}"))),
        )
    };
    for device in mock.devices() {
        assert_eq!(kernel(&device).unwrap(), Some("cooperative"), "{device:?}");
    }
    // A card whose sums lie otherwise than we believe.
    let other =
        include_str!("device.h").replace("2 * i + self % 32 / 16", "i + self % 32 / 16 * 8");
    std::fs::write(mock.folder.path().join("device.h"), other).unwrap();
    assert_eq!(kernel(&mock.devices()[1]).unwrap(), Some("tiled"));
}

#[test]
fn the_host_calls_serve_two_cards_at_once() {
    let Some(mock) = Mock::build() else { return };
    let [wide, narrow] = mock.devices();
    let (info, other) = (wide.info(), narrow.info());
    assert_eq!(
        (info.id(), &*info.name, info.memory),
        ("hip:0".into(), "Mock of 64", Some(512 << 20))
    );
    assert_eq!((info.pci_address.as_deref(), info.compute_units), (Some("0001:20:03.0"), Some(7)));
    assert_eq!(
        (info.subgroup_sizes.clone(), other.subgroup_sizes.clone()),
        (Some(64..=64), Some(32..=32))
    );
    let has_f64_units = |device: &Device| {
        device.info().matrix_units.iter().flatten().any(|unit| unit.input == MatrixType::F64)
    };
    assert_eq!(
        (has_f64_units(&wide), has_f64_units(&narrow), other.bf16, other.fp8),
        (true, false, Some(true), Some(false))
    );

    let x = wide.arange(0, 4, 1, DType::F32).unwrap();
    let mut moved =
        std::thread::scope(|scope| scope.spawn(|| x.to_device(&narrow).unwrap()).join().unwrap());
    assert!(wide.time(|| (&x + 1).eval()).unwrap() > std::time::Duration::ZERO);
    assert_eq!(wide.empty([300 << 20], DType::U8).unwrap_err().kind(), ErrorKind::OutOfMemory);

    let source = r#"extern "C" __global__ void add(char small, float* x, double large) { x[threadIdx.x] += small + large + MORE; }"#;
    let add = NativeKernel::new(Driver::Hip, source, "add").options(["-DMORE=100"]);
    // SAFETY: these are its parameters, and there is a thread for each element.
    unsafe { add.call().scalar(1i8).output(&mut moved).scalar(10f64).run(4, 4) }.unwrap();
    assert_eq!(moved.to_vec::<f32>().unwrap(), [111.0, 112.0, 113.0, 114.0]);

    drop((x, moved, wide, narrow));
    // Other libraries go by the thread's current device.
    let hip = Runtime::load(&mock.path).unwrap();
    // SAFETY: it only writes the number.
    assert_eq!(hip.query(|out| unsafe { (hip.hipGetDevice)(out) }).unwrap(), 0);
    assert_eq!(mock.live_objects(), 0);
}
