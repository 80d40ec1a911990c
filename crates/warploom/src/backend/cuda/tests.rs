//! Our declarations against the oldest `cuda.h`, and what needs a card of the backend itself.

use std::mem::offset_of;

use super::api::{CONSTANTS, Driver, EncodedMap, KernelNode, cuda};
use super::driver::query;
use crate::backend::library::tests::{Shape, check};
use crate::testing::devices;
use crate::{DType, Device, ErrorKind, NativeKernel};

impl Shape for KernelNode {}
impl Shape for EncodedMap {}

#[test]
fn every_declaration_is_as_in_the_header() {
    let fields = [
        ("func", offset_of!(KernelNode, function)),
        ("gridDimX", offset_of!(KernelNode, grid)),
        ("blockDimX", offset_of!(KernelNode, workgroup)),
        ("sharedMemBytes", offset_of!(KernelNode, shared_bytes)),
        ("kernelParams", offset_of!(KernelNode, parameters)),
    ];
    let mut facts = vec![("alignof(CUtensorMap)".to_owned(), align_of::<EncodedMap>().to_string())];
    facts.extend(CONSTANTS.iter().map(|it| (it.0.into(), it.1.to_string())));
    let offset = |field| format!("offsetof(CUDA_KERNEL_NODE_PARAMS_v2, {field})");
    facts.extend(fields.map(|it| (offset(it.0), it.1.to_string())));
    check("cuda.h", Driver::declarations(), facts);
}

fn cards() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|device| device.info().driver == crate::Driver::Cuda)
}

/// Other libraries take the current context for their current device.
#[test]
fn a_thread_keeps_the_context_that_it_had() {
    for device in cards() {
        let work = || {
            let x = device.ones([64, 64], DType::F32).unwrap();
            assert_eq!(x.matmul(&x).unwrap().sum(..).unwrap().item::<f32>().unwrap(), 262_144.0);
            drop(x);
            device.trim();
            // SAFETY: it only writes the pointer.
            query(|out| unsafe { (cuda().cuCtxGetCurrent)(out) }).unwrap().is_null()
        };
        assert!(std::thread::scope(|scope| scope.spawn(work).join()).unwrap());
    }
}

#[test]
fn too_many_threads_for_a_kernel_fail_at_its_call() {
    let source = r#"extern "C" __global__ void __launch_bounds__(32) fill(float* x) { x[threadIdx.x] = 2; }"#;
    for device in cards() {
        let fill = NativeKernel::new(crate::Driver::Cuda, source, "fill");
        let mut x = device.zeros([64], DType::F32).unwrap();
        // SAFETY: there is an element for each thread.
        let mut run = |threads| unsafe { fill.call().output(&mut x).run(threads, threads) };
        assert_eq!(run(64).unwrap_err().kind(), ErrorKind::Unsupported);
        run(32).unwrap();
        assert_eq!(x.sum(..).unwrap().item::<f32>().unwrap(), 64.0);
    }
}
