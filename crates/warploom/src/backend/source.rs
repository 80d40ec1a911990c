//! A kernel to compile, and how it takes its arguments.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use warploom_wgsl::{Dialect, ENTRY, Feature, Shader};

use super::Limits;
use crate::error::{Error, ErrorKind, Result, error, from_wgsl};

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) code: Code,
    pub(crate) signature: Signature,
    /// Whether it may be started while the kernel before it runs, since it first waits for that one's end. That hides
    /// the time that a start takes. Only CUDA can, and only with WGSL.
    pub(crate) starts_early: bool,
}

#[derive(Clone)]
pub(crate) enum Code {
    Wgsl(Arc<Shader>),
    /// In the driver's own language, with the source's name as its entry point.
    Native(Unit),
}

/// What a C compiler is given.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub(crate) text: String,
    pub(crate) options: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(crate) workgroup: [u32; 3],
    /// In the order of a C kernel's. wgpu binds all of the arguments first, and then the buffers.
    pub(crate) parameters: Vec<Parameter>,
    /// The shared memory that a CUDA kernel is given at its launch.
    pub(crate) shared_bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Parameter {
    /// These bytes of a launch's arguments.
    Value(Range<usize>),
    /// The next of a launch's buffers.
    Buffer { writes: bool },
    /// The next buffer, through the [`TensorMap`](super::TensorMap) in these bytes. Only CUDA has such.
    TensorMap(Range<usize>),
}

impl Source {
    pub(crate) fn wgsl(name: &str, mut shader: Shader, limits: &Limits) -> Result<Self> {
        if shader.needs(Feature::F16) && !limits.takes_f16 {
            shader = shader.without_f16().map_err(from_wgsl)?;
        }
        let signature = Signature::of(&shader, shader.workgroup_size());
        Ok(Self {
            name: name.into(),
            code: Code::Wgsl(Arc::new(shader)),
            signature,
            starts_early: false,
        })
    }

    /// One that starts early, if it can.
    pub(crate) fn early(self) -> Self {
        Self { starts_early: matches!(self.code, Code::Wgsl(_)), ..self }
    }

    /// The code for a driver that speaks `dialect`.
    pub(super) fn unit(&self, dialect: Dialect) -> Result<Unit> {
        match &self.code {
            Code::Wgsl(shader) => {
                let options =
                    self.starts_early.then(|| "-DSTARTS_EARLY".into()).into_iter().collect();
                Ok(Unit { text: shader.to_c(dialect).map_err(from_wgsl)?, options })
            }
            Code::Native(unit) => Ok(unit.clone()),
        }
    }

    /// The kernel's name in its [unit](Self::unit).
    pub(super) fn entry(&self) -> &str {
        if let Code::Native(_) = self.code { &self.name } else { ENTRY }
    }

    /// That `compiler` does not take it, which is the source's fault only if nothing has checked it.
    pub(super) fn refusal(&self, compiler: &str, log: &str) -> Error {
        let kind =
            if let Code::Native(_) = self.code { ErrorKind::Source } else { ErrorKind::Driver };
        Error::new(kind, format!("{compiler} does not compile it: {log}"))
    }

    pub(super) fn missing_entry(&self) -> Error {
        error!(Source, "the source has no kernel of this name; in C++ one needs extern \"C\"")
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{}", self.options, self.text)
    }
}

impl Signature {
    /// That of a kernel that takes a shader's bindings.
    pub(crate) fn of(shader: &Shader, workgroup: [u32; 3]) -> Self {
        let buffers = shader.writes().into_iter().map(|writes| Parameter::Buffer { writes });
        let parameters =
            [Parameter::Value(0..shader.argument_bytes())].into_iter().chain(buffers).collect();
        Self { workgroup, parameters, shared_bytes: 0 }
    }

    /// For each buffer, whether the kernel may write it.
    pub(super) fn writes(&self) -> impl Iterator<Item = bool> {
        self.parameters.iter().filter_map(|parameter| match *parameter {
            Parameter::Buffer { writes } => Some(writes),
            Parameter::TensorMap(_) => Some(true),
            Parameter::Value(_) => None,
        })
    }

    /// Where each parameter's value is, as a C driver wants to be told. For a tensor map it is the buffer.
    pub(super) fn pointers<B>(
        &self,
        arguments: &[u8],
        buffers: &[B],
    ) -> SmallVec<[*const c_void; 8]> {
        let mut buffers = buffers.iter();
        let pointer = |parameter: &Parameter| match parameter {
            Parameter::Value(bytes) => arguments[bytes.clone()].as_ptr().cast(),
            Parameter::Buffer { .. } | Parameter::TensorMap(_) => {
                std::ptr::from_ref(buffers.next().expect("a launch has each buffer")).cast()
            }
        };
        self.parameters.iter().map(pointer).collect()
    }
}
