//! Image processing, with the names and the results of `scipy.ndimage`.
//!
//! `linear`, `order` and `morphology` check their arguments, and compose the kernels of `fold` and `rank`. Those and
//! `custom` all run on the one skeleton in `stencil`.

mod boundary;
mod custom;
mod distance;
mod fold;
mod grid;
mod keys;
mod label;
mod linear;
mod morphology;
mod options;
mod order;
mod rank;
mod resample;
mod stencil;
#[cfg(test)]
mod tests;
mod window;

pub use self::boundary::Boundary;
pub use self::distance::Distance;
pub use self::label::Label;
pub use self::linear::Gaussian;
pub use self::morphology::Morphology;
pub use self::options::Filter;
pub use self::resample::{Affine, Rotate, Shift, Zoom};
pub use self::window::Window;
use super::PerAxis;

/// The most axes of an image. Kernels see all of them, with any that are missing put first.
const AXES: usize = 4;

/// The most pixels along an axis of an image or of a window, so that coordinates stay within `i32`.
const LONGEST: usize = (1 << 30) - 1;

/// A value for each of an image's axes, after as many of `missing` as make four.
fn padded<T: Copy>(values: &[T], missing: T) -> [T; AXES] {
    let mut all = [missing; AXES];
    all[AXES - values.len()..].copy_from_slice(values);
    all
}

/// The coordinates of a row-major position.
fn coordinates(mut position: usize, shape: [usize; AXES]) -> [usize; AXES] {
    let mut at = [0; AXES];
    for axis in (0..AXES).rev() {
        (position, at[axis]) = (position / shape[axis], position % shape[axis]);
    }
    at
}

/// What a step along each axis adds to a row-major position.
fn strides(shape: [usize; AXES]) -> [usize; AXES] {
    std::array::from_fn(|axis| shape[axis + 1..].iter().product())
}

fn dot(a: [usize; AXES], b: [usize; AXES]) -> usize {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
