//! The ops. One that needs a kernel has a folder; the rest are rows of the table of functions,
//! views, or plain compositions.

mod assign;
mod attention;
mod axes;
mod concatenate;
mod conv;
mod create;
mod elementwise;
mod formula;
mod functions;
mod image;
mod matmul;
mod normalize;
mod operators;
mod order;
mod pipeline;
mod random;
mod reduce;
mod rotary;
mod slice;
mod stats;
mod steering;
mod sweep;
mod take;
mod view;

pub use attention::Attention;
pub use axes::{Axes, PerAxis};
pub use conv::{AvgPool, Conv, MaxPool};
pub use elementwise::{Gelu, Operand};
pub use image::{
    Affine, Boundary, Distance, Filter, Gaussian, Label, Morphology, Rotate, Shift, Window, Zoom,
};
pub use matmul::{Factor, Matmul, Precision, Quantization, Quantized};
pub use normalize::Norm;
pub use random::Random;
pub use reduce::{Reduce, Variance};
pub use rotary::Rotary;
pub use slice::{Slice, Slices};
pub use stats::{Correlation, Covariance, Histogram, Metric, Paired, Rank, Sort, TopK};
pub use view::Sizes;
