//! From a map between places to a resampled image, with the prefilter that makes a cubic spline pass through the pixels.

use std::array::from_fn;

use super::warp::Warp;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::Reduce;
use crate::ops::image::fold::{Fold, Pass};
use crate::ops::image::options::check_image;
use crate::ops::image::stencil::Span;
use crate::ops::image::{AXES, Boundary, LONGEST, padded};
use crate::tensor::Tensor;

/// The pixels that SciPy adds at each end before the prefilter, for the modes that it has no formula for.
const MARGIN: usize = 12;

/// The options that all resampling has.
#[derive(Clone, Debug)]
pub(super) struct Spline {
    pub(super) order: usize,
    pub(super) mode: Boundary,
    pub(super) cval: f64,
    pub(super) prefilter: bool,
}

impl Default for Spline {
    fn default() -> Self {
        Self { order: 3, mode: Boundary::Constant, cval: 0.0, prefilter: true }
    }
}

/// Where in the image each place of a result is.
pub(super) struct Map {
    rank: usize,
    sizes: [usize; AXES],
    shape: [usize; AXES],
    rows: [[f64; AXES + 1]; AXES],
    is_chosen: [bool; AXES],
}

impl Map {
    pub(super) fn identity(image: &Tensor) -> Self {
        let (sizes, rows) =
            (padded(image.shape(), 1), from_fn(|axis| from_fn(|it| (it == axis).into())));
        Self { rank: image.ndim(), sizes, shape: sizes, rows, is_chosen: [false; AXES] }
    }

    /// Has the result `size` pixels along `axis`, and the image's coordinate be `start` plus a step along some axes.
    pub(super) fn set(&mut self, axis: usize, size: usize, steps: &[(usize, f64)], start: f64) {
        let missing = AXES - self.rank;
        let row = &mut self.rows[missing + axis];
        self.is_chosen[missing + axis] = true;
        (self.shape[missing + axis], *row) = (size, [0.0, 0.0, 0.0, 0.0, start]);
        steps.iter().for_each(|&(along, step)| row[missing + along] = step);
    }

    fn moves(&self) -> [bool; AXES] {
        let is_unit = |axis: usize, it: usize, value: f64| value == f64::from(it == axis);
        from_fn(|axis| {
            self.shape[axis] != self.sizes[axis]
                || !(0..=AXES).all(|it| is_unit(axis, it, self.rows[axis][it]))
                || !(0..AXES).all(|it| is_unit(axis, it, self.rows[it][axis]))
        })
    }

    fn check(&self) -> Result<()> {
        check_image(&self.shape[AXES - self.rank..])?;
        let is_empty = |shape: [usize; AXES]| shape.contains(&0);
        ensure!(is_empty(self.shape) || !is_empty(self.sizes), Shape, "the image is empty");
        let farthest = |row: &[f64; AXES + 1]| {
            (0..AXES)
                .fold(row[AXES].abs(), |sum, axis| sum + row[axis].abs() * self.shape[axis] as f64)
        };
        ensure!(
            self.rows.iter().all(|row| farthest(row) <= LONGEST as f64),
            Argument,
            "the coordinates must be finite, and within {LONGEST} pixels"
        );
        Ok(())
    }
}

impl Spline {
    #[track_caller]
    pub(super) fn resample(
        &self,
        name: &'static str,
        image: &Tensor,
        mut map: Map,
    ) -> Result<Tensor> {
        let (order, dtype) = (self.order, image.dtype().or_f32());
        ensure!(
            [0, 1, 3].contains(&order),
            Argument,
            "{name}: order must be 0, 1 or 3, not {order}"
        );
        map.check().map_err(|e| e.of(name))?;
        let (mut image, mut moves) = (image.computing_in(dtype)?, map.moves());
        if order == 3 && !self.prefilter {
            // Such a spline smooths, even where no pixel moves.
            moves = map.is_chosen;
        }
        if !moves.contains(&true) {
            return image.converted(name, dtype);
        }
        if order == 3 && self.prefilter && image.size() > 0 {
            image = self.coefficients(name, &image, &mut map, moves)?;
        }
        self.warp(name, &image, &map, moves, dtype)
    }

    #[track_caller]
    fn warp(
        &self,
        name: &'static str,
        image: &Tensor,
        map: &Map,
        moves: [bool; AXES],
        dtype: DType,
    ) -> Result<Tensor> {
        let (&Self { order, mode, cval: fill, .. }, &Map { sizes, shape, rows, .. }) = (self, map);
        let op = Warp { name, sizes, shape, map: rows, moves, order, mode, fill };
        Tensor::computed(op, &[image], dtype, &shape[AXES - map.rank..])
    }

    /// The coefficients of the cubic spline. The recursive filter's response falls by a factor of nearly four a pixel, so
    /// a short window gives the same numbers, and each of them on its own.
    #[track_caller]
    fn coefficients(
        &self,
        name: &'static str,
        image: &Tensor,
        map: &mut Map,
        moves: [bool; AXES],
    ) -> Result<Tensor> {
        let (missing, dtype) = (AXES - map.rank, image.dtype().lane().dtype());
        let axes: Vec<_> = (0..map.rank).filter(|axis| moves[missing + axis]).collect();
        let mut image = image.clone();
        if matches!(self.mode, Boundary::Nearest | Boundary::GridConstant) {
            let mut wider = Map::identity(&image);
            for &axis in &axes {
                wider.set(axis, image.shape()[axis] + 2 * MARGIN, &[(axis, 1.0)], -(MARGIN as f64));
                map.rows[missing + axis][AXES] += MARGIN as f64;
            }
            image = Self { order: 0, ..*self }.warp(name, &image, &wider, moves, dtype)?;
            map.sizes = wider.shape;
        }
        let mode = match self.mode {
            Boundary::Reflect | Boundary::Nearest => Boundary::Reflect,
            Boundary::GridWrap => Boundary::Wrap,
            _ => Boundary::Mirror,
        };
        let (radius, pole): (i32, _) =
            (if dtype == DType::F64 { 28 } else { 14 }, 3f64.sqrt() - 2.0);
        let weights: Vec<_> =
            (-radius..=radius).map(|at| 3f64.sqrt() * pole.powi(at.abs())).collect();
        let pass = |&axis: &usize| {
            Ok(Pass { span: Span::new(axis, weights.len(), 0, mode)?, weights: weights.clone() })
        };
        let passes = axes.iter().map(pass).collect::<Result<_>>()?;
        // Only what is not finite never fades.
        let is_finite = image.isfinite()?.min(Reduce::over(axes).keepdims(true))?;
        is_finite.where_(Fold::Sum.separable(name, &image, passes, 0.0, dtype)?, f64::NAN)
    }
}
