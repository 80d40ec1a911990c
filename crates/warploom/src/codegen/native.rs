//! The part of a launch that is written by hand, in CUDA C.
//!
//! Such a kernel has the launch's name. Before its body stand the launch's constants as macros, `T`, `Index`,
//! and the translated ports; see [`Shader::to_ports`]. Its parameters are `PORT_PARAMETERS`, and then a
//! pointer or a tensor map for each [`Window`].

use std::fmt::Write;

use smallvec::SmallVec;
use warploom_wgsl::Shader;

use super::{Launch, emit};
use crate::backend::{Code, Limits, Parameter, Signature, Source, TensorMap, Unit};
use crate::error::{Result, from_wgsl};

pub(crate) struct Native {
    pub(crate) body: &'static str,
    /// The WGSL functions that it calls.
    pub(crate) calls: SmallVec<[&'static str; 2]>,
    /// Its `extern __shared__` memory.
    pub(crate) shared_bytes: usize,
    /// Whether it uses instructions that only Hopper has.
    pub(crate) is_for_hopper: bool,
    pub(crate) windows: SmallVec<[Window; 3]>,
}

/// One of the task's buffers, which the kernel reaches without a port.
pub(crate) struct Window {
    pub(crate) buffer: usize,
    pub(crate) bytes: usize,
    pub(crate) map: Option<TensorMap>,
}

impl Launch {
    /// The hand-written text, with the definitions that it expects.
    pub(super) fn cuda(&self, native: &Native, limits: &Limits) -> String {
        let mut text = String::new();
        emit!(text, "typedef {} Index;\ntypedef {} T;", self.index_type(limits), self.value);
        self.constants.iter().for_each(|(name, value)| emit!(text, "#define {name} {value}"));
        emit!(text, "#define SHARED_BYTES {}\n\n{}", native.shared_bytes, native.body);
        text
    }

    pub(super) fn native_source(
        &self,
        native: &Native,
        ports: &Shader,
        limits: &Limits,
    ) -> Result<Source> {
        let text = ports.to_ports(&native.calls).map_err(from_wgsl)? + &self.cuda(native, limits);
        let options = native.is_for_hopper.then(|| "--gpu-architecture=sm_90a".into());

        let mut signature = Signature::of(ports, [self.threads(), 1, 1]);
        let mut end = ports.argument_bytes().next_multiple_of(8);
        signature.parameters.extend(native.windows.iter().map(|window| match window.map {
            Some(_) => {
                end += TensorMap::BYTES;
                Parameter::TensorMap(end - TensorMap::BYTES..end)
            }
            None => Parameter::Buffer { writes: false },
        }));
        signature.shared_bytes = native.shared_bytes;
        let code = Code::Native(Unit { text, options: options.into_iter().collect() });
        Ok(Source { name: self.name.into(), code, signature, starts_early: false })
    }

    fn threads(&self) -> u32 {
        let threads = self.constants.iter().find(|constant| constant.0 == "THREADS");
        threads.expect("every launch has THREADS").1
    }
}
