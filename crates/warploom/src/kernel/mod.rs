//! Users' own kernels: WGSL for every device, and native source for one driver.

mod arguments;
mod call;
mod grid;
mod native;
mod tensors;

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warploom_wgsl::{Interpreter, Mapping, Program, Specialized};

pub use self::call::Call;
pub use self::grid::Grid;
pub use self::native::{NativeCall, NativeKernel};
use crate::error::{Result, from_wgsl};

/// The sets of constants that a kernel keeps. One that comes back is checked again, not compiled.
const MOST_VARIANTS: usize = 256;

/// A compute shader in WGSL, which runs on every device. A clone shares it.
///
/// Its `storage` variables are tensors, its `uniform` variables scalar parameters, and its overrides
/// compile-time constants. All are given by name, so `@group` and `@binding` can be left out.
///
/// It is safe: an index out of range reads the last element and writes to no tensor, workgroup
/// memory starts as zeros, and a barrier that only some threads could reach is refused. On the CPU
/// it is interpreted, which is slow. `docs/custom-kernels.md` tells the rest.
///
/// ```
/// use warploom::{Device, Kernel, Tensor};
///
/// let saxpy = Kernel::new(
///     "var<uniform> a: f32;
///      var<storage> x: array<f32>;
///      var<storage, read_write> y: array<f32>;
///
///      @compute @workgroup_size(256)
///      fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
///          y[id.x] += a * x[id.x];
///      }",
/// )?;
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&[1.0f32, 2.0, 3.0], [3], &device)?;
/// let mut y = &x * 10;
/// saxpy.call().scalar("a", 2.0).input("x", &x).output("y", &mut y).run(x.size())?;
/// assert_eq!(y.to_vec::<f32>()?, [12.0, 24.0, 36.0]);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(Arc<Parsed>);

struct Parsed {
    program: Program,
    /// Stands for the source and the entry point in a device's cache.
    identity: blake3::Hash,
    variants: Mutex<FxHashMap<Vec<u8>, Arc<Variant>>>,
}

/// A kernel with values for its constants.
struct Variant {
    specialized: Specialized,
    /// Determines the shader in a device's cache, but for how the grid is laid out.
    key: Vec<u8>,
    interpreter: OnceLock<Result<Interpreter>>,
}

impl Kernel {
    /// Checks `source`, which has one `@compute` function. A mistake is reported with its line and
    /// column. Each device compiles the kernel when it first runs it.
    pub fn new(source: &str) -> Result<Self> {
        Self::parse(source, None)
    }

    /// [`Kernel::new`] for the `@compute` function `entry` of a source that may have several.
    pub fn with_entry(source: &str, entry: &str) -> Result<Self> {
        Self::parse(source, Some(entry))
    }

    fn parse(source: &str, entry: Option<&str>) -> Result<Self> {
        let program = Program::parse(source, entry).map_err(|e| from_wgsl(e).of("kernel"))?;
        let identity = blake3::hash(format!("wgsl {}\n{source}", program.name()).as_bytes());
        Ok(Self(Arc::new(Parsed { program, identity, variants: Mutex::default() })))
    }

    /// The name of its `@compute` function.
    pub fn name(&self) -> &str {
        self.0.program.name()
    }

    /// Starts a call, which takes the arguments and is then [run](Call::run).
    pub fn call<'a>(&'a self) -> Call<'a> {
        Call::new(self)
    }

    /// Each constant is given by its place in the interface, in order.
    fn variant(&self, constants: &[(usize, f64)]) -> Result<Arc<Variant>> {
        let values = constants.iter().flat_map(|&(place, value)| [place as u64, value.to_bits()]);
        let key: Vec<u8> = self
            .0
            .identity
            .as_bytes()
            .iter()
            .copied()
            .chain(values.flat_map(u64::to_le_bytes))
            .collect();
        if let Some(known) = self.0.variants.lock().get(&key) {
            return Ok(known.clone());
        }
        let specialized = self.0.program.specialize(constants).map_err(from_wgsl)?;
        let variant = Variant { specialized, key: key.clone(), interpreter: OnceLock::new() };
        let mut variants = self.0.variants.lock();
        if variants.len() >= MOST_VARIANTS {
            variants.clear();
        }
        Ok(variants.entry(key).or_insert(Arc::new(variant)).clone())
    }
}

impl Variant {
    fn interpreter(&self) -> Result<&Interpreter> {
        let build = || {
            self.specialized
                .shader(Mapping::DIRECT)
                .and_then(|shader| Interpreter::new(&shader))
                .map_err(from_wgsl)
        };
        self.interpreter.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.name())
    }
}
