//! Geometric transforms. Each is an affine map from the result's places to the image's. An image of integers gives `f32`.

mod cpu;
mod spline;
mod warp;

use self::spline::{Map, Spline};
use super::options::chosen;
use super::{Boundary, PerAxis};
use crate::error::{Result, ensure, error};
use crate::ops::Axes;
use crate::options::conversions;
use crate::tensor::Tensor;

/// Gives options the setters of their `spline` and their `axes`.
macro_rules! interpolation {
    ($axes:literal) => {
        /// The order of the spline: 0 for the nearest pixel, 1 for linear, or else 3.
        pub fn order(mut self, order: usize) -> Self {
            self.spline.order = order;
            self
        }

        /// What lies past the edges, instead of a constant.
        pub fn mode(mut self, mode: Boundary) -> Self {
            self.spline.mode = mode;
            self
        }

        /// The value of a constant boundary, instead of zero.
        pub fn cval(mut self, cval: f64) -> Self {
            self.spline.cval = cval;
            self
        }

        /// Whether a cubic spline passes through the pixels, as it does by default. If not, it smooths them.
        pub fn prefilter(mut self, prefilter: bool) -> Self {
            self.spline.prefilter = prefilter;
            self
        }

        #[doc = $axes]
        pub fn axes(self, axes: impl Into<Axes>) -> Self {
            Self { axes: Some(axes.into()), ..self }
        }
    };
}

/// Has options convert from what their `by` takes.
macro_rules! from_amounts {
    ($($Options:ty),*) => {$(
        impl<A: Into<PerAxis<f64>>> From<A> for $Options {
            fn from(amount: A) -> Self {
                Self::by(amount)
            }
        }
    )*};
}

from_amounts!(Shift, Zoom);
conversions!(Affine, ());
conversions!(Shift);
conversions!(Zoom);
conversions!(Rotate);

/// The options of [`Tensor::affine_transform`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Affine {
    offset: PerAxis<f64>,
    output_shape: Option<Vec<usize>>,
    axes: Option<Axes>,
    spline: Spline,
}

impl Affine {
    /// No offset, and the image's own shape.
    pub fn new() -> Self {
        Self::default()
    }

    /// The place in the image of the result's first pixel.
    pub fn offset(self, offset: impl Into<PerAxis<f64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// The result's sizes along the chosen axes.
    pub fn output_shape(self, shape: impl AsRef<[usize]>) -> Self {
        Self { output_shape: Some(shape.as_ref().to_vec()), ..self }
    }

    interpolation!("The axes that the matrix is for, instead of all.");

    #[track_caller]
    fn map(&self, image: &Tensor, matrix: &Tensor) -> Result<Map> {
        let axes = chosen(self.axes.as_ref(), image)?;
        let (n, shape) = (axes.len(), matrix.shape());
        let (rows, columns) = match *shape {
            [rows] if rows == n => (n, 0),
            [rows, columns]
                if rows == n && columns == n || (n..=n + 1).contains(&rows) && columns == n + 1 =>
            {
                (rows, columns)
            }
            _ => {
                let m = n + 1;
                return Err(error!(
                    Shape,
                    "for {n} axes the matrix is [{n}], [{n}, {n}], [{n}, {m}] or [{m}, {m}], not {shape:?}"
                ));
            }
        };
        let values = matrix.on_host()?;
        let is_affine = rows == n
            || values[n * columns..].iter().enumerate().all(|it| *it.1 == f64::from(it.0 == n));
        ensure!(
            is_affine,
            Argument,
            "the last row of a homogeneous matrix must be zeros and a one"
        );
        let offsets = self.offset.each("offset", n)?;
        ensure!(
            columns <= n || offsets.iter().all(|&offset| offset == 0.0),
            Argument,
            "the matrix holds an offset already"
        );
        let own = || axes.iter().map(|&axis| image.shape()[axis]).collect();
        let sizes = PerAxis::<usize>::from(self.output_shape.clone().unwrap_or_else(own))
            .each("output_shape", n)?;
        let mut map = Map::identity(image);
        for (at, &axis) in axes.iter().enumerate() {
            let row = &values[at * columns..][..columns];
            let steps: Vec<_> = match columns {
                0 => vec![(axis, values[at])],
                _ => axes.iter().copied().zip(row.iter().copied()).collect(),
            };
            map.set(axis, sizes[at], &steps, row.get(n).copied().unwrap_or(offsets[at]));
        }
        Ok(map)
    }
}

/// The options of [`Tensor::shift`]. A distance converts to them, and so do distances for each axis.
#[derive(Clone, Debug)]
#[must_use]
pub struct Shift {
    distance: PerAxis<f64>,
    axes: Option<Axes>,
    spline: Spline,
}

impl Shift {
    /// So many pixels towards the end of each axis.
    pub fn by(distance: impl Into<PerAxis<f64>>) -> Self {
        Self { distance: distance.into(), axes: None, spline: Spline::default() }
    }

    interpolation!("The axes to shift along, instead of all.");

    fn map(&self, image: &Tensor) -> Result<Map> {
        let axes = chosen(self.axes.as_ref(), image)?;
        let mut map = Map::identity(image);
        for (&axis, distance) in axes.iter().zip(self.distance.each("shift", axes.len())?) {
            map.set(axis, image.shape()[axis], &[(axis, 1.0)], -distance);
        }
        Ok(map)
    }
}

/// The options of [`Tensor::zoom`]. A factor converts to them, and so do factors for each axis.
#[derive(Clone, Debug)]
#[must_use]
pub struct Zoom {
    factor: PerAxis<f64>,
    grid_mode: bool,
    axes: Option<Axes>,
    spline: Spline,
}

impl Zoom {
    /// So many times as many pixels along each axis, rounded.
    pub fn by(factor: impl Into<PerAxis<f64>>) -> Self {
        Self { factor: factor.into(), grid_mode: false, axes: None, spline: Spline::default() }
    }

    /// Whether the outer edges of the first and the last pixel stay in place, instead of their centres.
    pub fn grid_mode(self, grid_mode: bool) -> Self {
        Self { grid_mode, ..self }
    }

    interpolation!("The axes to zoom along, instead of all.");

    fn map(&self, image: &Tensor) -> Result<Map> {
        let axes = chosen(self.axes.as_ref(), image)?;
        let mut map = Map::identity(image);
        for (&axis, factor) in axes.iter().zip(self.factor.each("zoom", axes.len())?) {
            let is_valid = factor >= 0.0 && factor.is_finite();
            ensure!(is_valid, Argument, "the zoom must be finite and not negative, not {factor}");
            let (old, ends) = (image.shape()[axis] as f64, f64::from(!self.grid_mode));
            let new = (old * factor).round_ties_even();
            let step = if new > ends { (old - ends) / (new - ends) } else { 1.0 };
            map.set(
                axis,
                new as usize,
                &[(axis, step)],
                if self.grid_mode { (step - 1.0) / 2.0 } else { 0.0 },
            );
        }
        Ok(map)
    }
}

/// The options of [`Tensor::rotate`]. An angle converts to them.
///
/// ```
/// use warploom::image::Rotate;
/// # let device = warploom::Device::cpu();
///
/// let photo = device.rand([30, 40, 3], 1)?;
/// assert_eq!(photo.rotate(90.0)?.shape(), [40, 30, 3]);
/// assert_eq!(photo.rotate(Rotate::by(17.0).reshape(false).order(1))?.shape(), [30, 40, 3]);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Rotate {
    degrees: f64,
    reshape: bool,
    axes: Option<Axes>,
    spline: Spline,
}

impl From<f64> for Rotate {
    fn from(degrees: f64) -> Self {
        Self::by(degrees)
    }
}

impl Rotate {
    /// So many degrees against the clock, about the centre.
    pub fn by(degrees: f64) -> Self {
        Self { degrees, reshape: true, axes: None, spline: Spline::default() }
    }

    /// Whether the result grows to hold the whole image, as it does by default.
    pub fn reshape(self, reshape: bool) -> Self {
        Self { reshape, ..self }
    }

    interpolation!("The two axes of the plane, instead of the first two.");

    fn map(&self, image: &Tensor) -> Result<Map> {
        let axes = chosen(Some(self.axes.as_ref().unwrap_or(&[0, 1].into())), image)?;
        ensure!(axes.len() == 2, Argument, "a plane has two axes, not {}", axes.len());
        ensure!(
            self.degrees.is_finite(),
            Argument,
            "the angle must be finite, not {}",
            self.degrees
        );
        let axes = [axes[0].min(axes[1]), axes[0].max(axes[1])];
        let (sin, cos) = (self.degrees % 360.0).to_radians().sin_cos();
        let [sin, cos] =
            [sin, cos].map(|it| if self.degrees % 90.0 == 0.0 { it.round() } else { it });
        let (rows, old) = ([[cos, sin], [-sin, cos]], axes.map(|axis| image.shape()[axis] as f64));
        let bound = |row: [f64; 2]| (row[0].abs() * old[0] + row[1].abs() * old[1] + 0.5).floor();
        let (new, mut map) =
            (if self.reshape { rows.map(bound) } else { old }, Map::identity(image));
        for (at, [first, second]) in rows.into_iter().enumerate() {
            let start = (old[at] - 1.0 - first * (new[0] - 1.0) - second * (new[1] - 1.0)) / 2.0;
            map.set(axes[at], new[at] as usize, &[(axes[0], first), (axes[1], second)], start);
        }
        Ok(map)
    }
}

impl Tensor {
    /// The image at `matrix @ place + offset`, for each place of the result. The matrix may also be a vector, for its
    /// diagonal, or homogeneous, with the offset in it. The call reads it, from any device.
    ///
    /// ```
    /// use warploom::image::Affine;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[0u8, 10, 20, 30], [4], &device)?;
    /// let half = Tensor::from_slice(&[0.5], [1], &device)?;
    /// let y = x.affine_transform(&half, Affine::new().offset(1.0).order(1))?;
    /// assert_eq!(y.to_vec::<f32>()?, [10.0, 15.0, 20.0, 25.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn affine_transform(&self, matrix: &Self, options: impl Into<Affine>) -> Result<Self> {
        let (name, options) = ("affine_transform", options.into());
        options.spline.resample(name, self, options.map(self, matrix).map_err(|e| e.of(name))?)
    }

    /// The image moved towards the end of each axis by a number of pixels, which need not be whole.
    ///
    /// ```
    /// use warploom::image::{Boundary, Shift};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[10.0f32, 20.0, 30.0, 40.0], [4], &device)?;
    /// let y = x.shift(Shift::by(1.5).order(1).mode(Boundary::Nearest))?;
    /// assert_eq!(y.to_vec::<f32>()?, [10.0, 10.0, 15.0, 25.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn shift(&self, options: impl Into<Shift>) -> Result<Self> {
        let options = options.into();
        options.spline.resample("shift", self, options.map(self).map_err(|e| e.of("shift"))?)
    }

    /// The image resized by a factor. Nothing is smoothed before it shrinks.
    ///
    /// ```
    /// use warploom::image::Zoom;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[0.0f32, 10.0], [2], &device)?;
    /// assert_eq!(x.zoom(Zoom::by(2.5).order(1))?.to_vec::<f32>()?, [0.0, 2.5, 5.0, 7.5, 10.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn zoom(&self, options: impl Into<Zoom>) -> Result<Self> {
        let options = options.into();
        options.spline.resample("zoom", self, options.map(self).map_err(|e| e.of("zoom"))?)
    }

    /// The image turned against the clock by an angle in degrees, by default in the plane of its first two axes.
    ///
    /// ```
    /// use warploom::image::Rotate;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 2.0, 3.0, 4.0], [2, 2], &device)?;
    /// assert_eq!(x.rotate(Rotate::by(90.0).order(0))?.to_vec::<f32>()?, [2.0, 4.0, 1.0, 3.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn rotate(&self, options: impl Into<Rotate>) -> Result<Self> {
        let options = options.into();
        options.spline.resample("rotate", self, options.map(self).map_err(|e| e.of("rotate"))?)
    }
}
