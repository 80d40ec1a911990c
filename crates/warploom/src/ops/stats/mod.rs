//! Statistics. Sorts, scans, selections and histograms have kernels, and the rest are compositions.
//!
//! No kernel waits for another workgroup: what one needs of the others, an earlier launch has left for it.

mod centring;
mod correlation;
mod distance;
mod histogram;
mod keys;
mod lines;
mod matrices;
mod metrics;
mod options;
mod pairwise;
mod quantile;
mod scan;
mod sort;
mod tally;
#[cfg(test)]
mod tests;
mod top;

pub use self::distance::Metric;
pub use self::histogram::Histogram;
pub use self::options::{Correlation, Covariance, Paired, Rank, Sort, TopK};
pub(super) use self::scan::define_sum_before;
