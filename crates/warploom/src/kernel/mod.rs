//! Users' own kernels: WGSL for every device, and native source for one driver.

mod arguments;
mod call;
mod grid;
mod native;
mod prepared;
mod tensors;
mod tunable;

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
use self::tunable::Tunable;
use crate::error::{Result, from_wgsl};
use crate::search::Space;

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
pub struct Kernel(Arc<Parsed>, Option<Arc<Tunable>>);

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
        Ok(Self(Arc::new(Parsed { program, identity, variants: Mutex::default() }), None))
    }

    /// The same kernel, with overrides that the [tuner](crate::Device::tune) chooses from `space`.
    ///
    /// Until it is tuned, each has its default in the source, if that is a plain whole number, and else its first
    /// value. Every
    /// choice must compute the same as that. A call that gives one of them as a [constant](Call::constant)
    /// is not tuned. If the grid depends on the choice, use [`Call::run_with`].
    ///
    /// ```
    /// use warploom::tune::{Space, Tune};
    /// use warploom::{Device, Kernel};
    ///
    /// let double = Kernel::new(
    ///     "override THREADS = 64u;
    ///      var<storage, read_write> x: array<f32>;
    ///      @compute @workgroup_size(THREADS)
    ///      fn double(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] *= 2; }",
    /// )?
    /// .tunable(Space::new().parameter("THREADS", [32, 64, 128, 256]))?;
    ///
    /// let device = Device::best()?;
    /// let mut x = device.ones([1000], warploom::DType::F32)?;
    /// let tuned = device.tune(Tune::new(), || double.call().output("x", &mut x).run(1000))?;
    /// println!("{}", tuned[0].best);
    /// assert_eq!(x.to_vec::<f32>()?, [2.0; 1000]); // doubled just once
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn tunable(self, space: Space) -> Result<Self> {
        let constants = &self.0.program.interface().constants;
        let tunable = || {
            let usual = |name: &str| constants.iter().find(|it| it.name == name)?.default;
            let tunable = Tunable::new(self.name(), &space, usual)?;
            let declared = constants.iter().map(|it| it.name.as_str());
            arguments::by_name("constant", declared, tunable.default().iter().collect())?;
            Ok(Arc::new(tunable))
        };
        let tunable: Result<_> = tunable();
        let tunable = tunable.map_err(|e| e.of(format_args!("kernel {}", self.name())))?;
        Ok(Self(self.0, Some(tunable)))
    }

    /// The name of its `@compute` function.
    pub fn name(&self) -> &str {
        self.0.program.name()
    }

    /// Starts a call, which takes the arguments and is then [run](Call::run).
    pub fn call<'a>(&'a self) -> Call<'a> {
        Call::new(self)
    }

    /// Stands for the kernel with these constants, each given by its place in the interface, in order.
    fn key(&self, constants: &[(usize, f64)]) -> Vec<u8> {
        let values = constants.iter().flat_map(|&(place, value)| [place as u64, value.to_bits()]);
        self.0
            .identity
            .as_bytes()
            .iter()
            .copied()
            .chain(values.flat_map(u64::to_le_bytes))
            .collect()
    }

    fn variant(&self, constants: &[(usize, f64)]) -> Result<Arc<Variant>> {
        let key = self.key(constants);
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
