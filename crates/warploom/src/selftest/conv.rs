//! Convolutions, pools and batch norm.

use super::Table;
use super::array::Array;
use crate::DType::*;
use crate::nn::{AvgPool, Conv, MaxPool, Norm};

/// How windows move, down and across.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moves {
    pub(crate) stride: [usize; 2],
    pub(crate) padding: [usize; 2],
    pub(crate) dilation: [usize; 2],
}

impl Moves {
    pub(crate) fn even(stride: usize, padding: usize) -> Self {
        Self { stride: [stride; 2], padding: [padding; 2], dilation: [1; 2] }
    }

    pub(crate) fn conv(&self) -> Conv {
        Conv::new().stride(self.stride).padding(self.padding).dilation(self.dilation)
    }

    fn shape(&self, x: &Array, channels: usize, taps: &[usize]) -> [usize; 4] {
        let count = |axis: usize| {
            let span = (taps[axis] - 1) * self.dilation[axis] + 1;
            (x.shape[2 + axis] + 2 * self.padding[axis] - span) / self.stride[axis] + 1
        };
        [x.shape[0], channels, count(0), count(1)]
    }

    /// Each tap of the window that gives the result `at`, with its pixel's index in a channel, unless that is padding.
    fn window(&self, x: &Array, taps: &[usize], at: &[usize]) -> Vec<(usize, usize)> {
        let place = |axis: usize, tap: usize| {
            let padded = at[2 + axis] * self.stride[axis] + tap * self.dilation[axis];
            padded.checked_sub(self.padding[axis]).filter(|&it| it < x.shape[2 + axis])
        };
        let pixel = |tap: usize| {
            Some((tap, place(0, tap / taps[1])? * x.shape[3] + place(1, tap % taps[1])?))
        };
        (0..taps[0] * taps[1]).filter_map(pixel).collect()
    }

    /// The plain formula. The weight's shape tells the groups.
    pub(crate) fn convolved(&self, x: &Array, w: &Array) -> Array {
        let (outputs, channels, taps) = (w.shape[0], w.shape[1], &w.shape[2..]);
        let (each, plane) = (outputs * channels / x.shape[1], x.shape[2] * x.shape[3]);
        Array::from_fn(&self.shape(x, outputs, taps), |at| {
            let (window, mut sum) = (self.window(x, taps, at), 0.0);
            for channel in 0..channels {
                let pixels =
                    &x.values[(at[0] * x.shape[1] + at[1] / each * channels + channel) * plane..];
                let weights = &w.values[(at[1] * channels + channel) * taps[0] * taps[1]..];
                sum += window.iter().map(|&(tap, pixel)| weights[tap] * pixels[pixel]).sum::<f64>();
            }
            sum
        })
    }

    /// `fold` of the pixels of each window that are in the image.
    pub(crate) fn pooled(
        &self,
        x: &Array,
        taps: [usize; 2],
        fold: impl Fn(&[f64]) -> f64,
    ) -> Array {
        Array::from_fn(&self.shape(x, x.shape[1], &taps), |at| {
            let pixels = &x.values[(at[0] * x.shape[1] + at[1]) * x.shape[2] * x.shape[3]..];
            fold(&self.window(x, &taps, at).iter().map(|it| pixels[it.1]).collect::<Vec<_>>())
        })
    }
}

/// NaN if any is.
pub(crate) fn greatest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |most, &x| if x > most || x.is_nan() { x } else { most })
}

pub(super) fn cases(table: &mut Table) {
    table.add("conv/residual block", &[F16, F32], |t, dtype| {
        let ((x, a), (w, b)) =
            (t.input(&[2, 32, 13, 11], dtype)?, t.input(&[32, 32, 3, 3], dtype)?);
        let ((mean, m), (root, r)) = (t.input(&[32], dtype)?, t.input(&[32], F32)?);
        let (moves, [m, r]) = (Moves::even(1, 1), [m, r].map(|it| it.reshaped(&[32, 1, 1])));
        let centred = moves.convolved(&a, &b).zip(&m, |x, mean| x - mean);
        let normed = centred.zip(&r, |x, root| x / (root * root + 0.5).sqrt() * root + 1.0);
        let options = Norm::new().weight(&root).bias(1.0).eps(0.5);
        let got = x.conv2d(&w, moves.conv())?.batch_norm(&mean, &(&root * &root), options)? + &x;
        t.check_above(&got.relu()?, dtype, &normed.zip(&a, |y, x| (y + x).max(0.0)), 30.0)
    });
    table.add("conv/first layer", &[BF16], |t, dtype| {
        let ((x, a), (w, b)) = (t.input(&[2, 3, 37, 41], dtype)?, t.input(&[24, 3, 7, 7], dtype)?);
        let moves = Moves::even(2, 3);
        t.check(&x.conv2d(&w, moves.conv())?, dtype, &moves.convolved(&a, &b))
    });
    table.add("conv/grouped views", &[F64], |t, dtype| {
        let ((x, a), (w, b)) =
            (t.awkward(&[2, 6, 12, 9], dtype)?, t.awkward(&[9, 2, 2, 5], dtype)?);
        let (moves, (bias, c)) =
            (Moves { stride: [2, 1], padding: [0, 3], dilation: [2, 2] }, t.awkward(&[9], dtype)?);
        let want = moves.convolved(&a, &b).zip(&c.reshaped(&[9, 1, 1]), |x, bias| x + bias);
        t.check(&x.conv2d(&w, moves.conv().groups(3).bias(&bias))?, dtype, &want)
    });
    table.add("conv/depthwise", &[F16], |t, dtype| {
        let ((x, a), (w, b)) = (t.input(&[2, 16, 9, 10], dtype)?, t.input(&[16, 1, 3, 3], dtype)?);
        let moves = Moves::even(1, 1);
        t.check(&x.conv2d(&w, moves.conv().groups(16))?, dtype, &moves.convolved(&a, &b))
    });
    table.add("conv/max pool", &[F32, I8], |t, dtype| {
        let (x, a) = t.awkward(&[2, 3, 15, 16], dtype)?;
        let got = x.max_pool2d(MaxPool::size(3).stride(2).padding(1))?;
        t.check_exact(&got, dtype, &Moves::even(2, 1).pooled(&a, [3, 3], greatest))
    });
    table.add("conv/average pool", &[BF16], |t, dtype| {
        let (x, a) = t.input(&[2, 3, 15, 16], dtype)?;
        let got =
            x.avg_pool2d(AvgPool::size([2, 3]).stride(1).padding(1).count_include_pad(false))?;
        t.check(
            &got,
            dtype,
            &Moves::even(1, 1).pooled(&a, [2, 3], |it| it.iter().sum::<f64>() / it.len() as f64),
        )
    });
}
