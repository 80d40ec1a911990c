//! The options of sorts and statistics, which follow NumPy's and SciPy's.
//!
//! | Options | For |
//! |---|---|
//! | [`Sort`], [`TopK`], [`Rank`] | [`Tensor::sort`] and [`Tensor::argsort`], [`Tensor::top_k`], [`Tensor::rankdata`] |
//! | [`Histogram`] | [`Tensor::histogram`] |
//! | [`Paired`] | [`Tensor::pearsonr`], [`Tensor::spearmanr`] |
//! | [`Correlation`], [`Covariance`] | [`Tensor::corrcoef`], [`Tensor::cov`] |
//! | [`Metric`] | [`Tensor::cdist`] |
//!
//! [`Tensor::quantile`], [`Tensor::median`] and metrics such as [`Tensor::r2_score`] take the options of any
//! [reduction](crate::Reduce).
//!
//! ```
//! use warploom::stats::Correlation;
//! # let device = warploom::Device::cpu();
//!
//! let table = device.randn([1000, 4], 1)?;
//! let spearman = table.corrcoef(Correlation::of_columns().by_ranks(true))?;
//! assert_eq!(spearman.shape(), [4, 4]);
//! # Ok::<(), warploom::Error>(())
//! ```

pub use crate::ops::{Correlation, Covariance, Histogram, Metric, Paired, Rank, Sort, TopK};
#[cfg(doc)]
use crate::tensor::Tensor;
