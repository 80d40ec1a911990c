//! How well predictions match the truth, by scikit-learn's definitions.

use super::centring::{difference, is_wide_integer};
use super::lines::Lines;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::Reduce;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

impl Tensor {
    /// The mean of the squared differences from `predicted`, which has the same shape, in one pass.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let truth = warploom::Tensor::from_slice(&[1.0f32, 2.0, 6.0], [3], &device)?;
    /// assert_eq!(truth.mean_squared_error(&(&truth + 2), ..)?.item::<f32>()?, 4.0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn mean_squared_error(&self, predicted: &Self, over: impl Into<Reduce>) -> Result<Self> {
        let over = over.into();
        let (errors, dtype) = self.errors("mean_squared_error", predicted, &over, 1)?;
        errors.pow(2)?.mean(over)?.astype(dtype)
    }

    /// The mean of the absolute differences from `predicted`, which has the same shape, in one pass.
    ///
    /// ```
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let truth = Tensor::from_slice(&[1.0f32, 5.0], [2], &device)?;
    /// let predicted = Tensor::from_slice(&[2.0f32, 2.0], [2], &device)?;
    /// assert_eq!(truth.mean_absolute_error(&predicted, ..)?.item::<f32>()?, 2.0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn mean_absolute_error(&self, predicted: &Self, over: impl Into<Reduce>) -> Result<Self> {
        let over = over.into();
        let (errors, dtype) = self.errors("mean_absolute_error", predicted, &over, 1)?;
        errors.abs()?.mean(over)?.astype(dtype)
    }

    /// The share of this tensor's variance that `predicted` explains: one at best. If there is no variance, it is one for
    /// a perfect prediction and else zero.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let truth = warploom::Tensor::from_slice(&[0.0f32, 4.0], [2], &device)?;
    /// assert_eq!(truth.r2_score(&(&truth + 1), ..)?.item::<f32>()?, 0.75);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn r2_score(&self, predicted: &Self, over: impl Into<Reduce>) -> Result<Self> {
        let over = over.into();
        let ((errors, dtype), kept) =
            (self.errors("r2_score", predicted, &over, 2)?, over.clone().keepdims(true));
        let truth = match is_wide_integer(self.dtype()) {
            true => difference(self, &self.min(kept.clone())?, errors.dtype())?,
            false => self.astype(errors.dtype())?,
        };
        // In units of the spread, no square overflows or vanishes.
        let spread = truth.std(kept)?;
        let is_constant = spread.equal(0)?;
        let relative = is_constant.where_(errors.sign()?, errors.try_div(&spread)?)?;
        let unexplained = relative.pow(2)?.mean(over)?;
        let unexplained =
            is_constant.reshape(unexplained.shape())?.where_(unexplained.sign()?, &unexplained)?;
        Scalar::from(1).try_sub(&unexplained)?.astype(dtype)
    }

    /// The area under the ROC curve: the chance that an element of the greater of this tensor's two classes has a higher
    /// score than one of the lesser, with half for a tie. It waits to learn whether each line has both classes.
    ///
    /// ```
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let truth = Tensor::from_slice(&[0, 0, 1, 1], [4], &device)?;
    /// let scores = Tensor::from_slice(&[0.1f32, 0.5, 0.3, 0.9], [4], &device)?;
    /// assert_eq!(truth.roc_auc_score(&scores, ..)?.item::<f32>()?, 0.75);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn roc_auc_score(&self, scores: &Self, over: impl Into<Reduce>) -> Result<Self> {
        const NAME: &str = "roc_auc_score";
        let over = over.into();
        self.check_matches(NAME, scores, &over, 1)?;
        let (truth, lines) =
            (Lines::along(NAME, self, &over.axes)?.rows, Lines::along(NAME, scores, &over.axes)?);
        let (lines, dtype) = (lines.countable(NAME)?, scores.dtype().or_f32().lane().dtype());
        let shape = self.sum(over)?.shape().to_vec();
        if lines.count == 0 {
            return self.device().zeros(shape, dtype);
        }

        let (lesser, greater) = (truth.min(..)?, truth.max(..)?);
        let (positives, negatives) =
            (truth.equal(&greater)?.sum(1)?, truth.equal(&lesser)?.sum(1)?);
        let has_nan = greater.isnan()?.try_bitor(scores.max(..)?.isnan()?)?;
        ensure!(
            !has_nan.item::<bool>()?,
            Argument,
            "{NAME}: a class or a score is NaN; leave such elements out first"
        );
        let counts = positives.to_vec::<i64>()?.into_iter().zip(negatives.to_vec::<i64>()?);
        for (positives, negatives) in counts {
            let length = lines.length as i64;
            let has_both = positives < length && negatives < length;
            ensure!(has_both, Argument, "{NAME}: it needs two classes, and the truth has only one");
            ensure!(
                positives + negatives == length,
                Argument,
                "{NAME}: it needs two classes, and the truth has more"
            );
        }

        // The Mann-Whitney statistic, doubled so that it is a whole number.
        let ranks = truth.equal(&greater)?.where_(lines.double_ranks(DType::I64)?, 0)?.sum(1)?;
        let wins = ranks.try_sub(positives.try_mul(positives.try_add(1)?)?)?;
        let pairs = positives.try_mul(negatives)?.try_mul(2)?;
        wins.astype(dtype)?.try_div(pairs.astype(dtype)?)?.reshape(shape)
    }

    /// The differences from `predicted` as `f32` or `f64`, and the dtype of a metric of them.
    #[track_caller]
    fn errors(
        &self,
        name: &str,
        predicted: &Self,
        over: &Reduce,
        least: usize,
    ) -> Result<(Self, DType)> {
        self.check_matches(name, predicted, over, least)?;
        let dtype =
            DType::common([self.dtype(), predicted.dtype()]).map_err(|e| e.of(name))?.or_f32();
        Ok((difference(self, predicted, dtype.lane().dtype())?, dtype))
    }

    /// Nothing broadcasts: a column against a row would silently compare every pair.
    fn check_matches(&self, name: &str, other: &Self, over: &Reduce, least: usize) -> Result<()> {
        self.check_device(name, other)?;
        let (shape, given) = (self.shape(), other.shape());
        ensure!(
            shape == given,
            Shape,
            "{name}: the truth has the shape {shape:?}, and the prediction {given:?}"
        );
        over.of(name, shape, least).map(drop)
    }
}
