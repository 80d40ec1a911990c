//! The options of attention.

use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::options::conversions;
use crate::tensor::Tensor;

/// The options of [`Tensor::attention`]. `()` converts to the defaults. A query sees the keys that all of them allow.
///
/// The queries have the places of the last keys, as they do when a decoder has a cache.
///
/// ```
/// use warploom::nn::Attention;
/// use warploom::{DType, Tensor};
/// # let device = warploom::Device::cpu();
///
/// // One step of decoding, for two texts that have filled 17 and 900 places of a cache.
/// let query = device.randn([2, 8, 1, 64], 1)?;
/// let [keys, values] = device.zeros([2, 16, 1024, 64], DType::F32)?.split(1)?;
/// let filled = Tensor::from_slice(&[17, 900], [2], &device)?;
/// let y = query.attention(&keys, &values, Attention::new().key_lengths(&filled).window(256))?;
/// assert_eq!(y.shape(), [2, 8, 1, 64]);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Attention {
    scale: Option<f64>,
    causal: bool,
    window: Option<usize>,
    pub(super) mask: Option<Tensor>,
    pub(super) key_lengths: Option<Tensor>,
}

conversions!(Attention, ());

impl Attention {
    /// Every query sees every key.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the products are multiplied by, instead of one over the root of the depth.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Whether a query sees no key after its own place.
    pub fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// A query sees only keys fewer than `window` places from its own. If it is causal, those are `window` keys.
    pub fn window(self, window: usize) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Booleans that are true where a key is seen, or floats to add to the scaled products. It broadcasts to the
    /// queries' shape with the number of keys as its last size. The other options skip work, which a mask does not.
    pub fn mask(self, mask: &Tensor) -> Self {
        Self { mask: Some(mask.clone()), ..self }
    }

    /// How many of its keys each batch has: integers that broadcast to `[batch]`. The rest are never read, so they
    /// may hold anything. As in a slice, a length beyond the keys means all of them; a negative one means none.
    ///
    /// The queries then have the places of the last keys that their batch has, so any padding among them comes
    /// first. Causal prompts that are padded at the end need no lengths: no real query sees the padding.
    pub fn key_lengths(self, lengths: &Tensor) -> Self {
        Self { key_lengths: Some(lengths.clone()), ..self }
    }

    pub(super) fn scale_for(&self, depth: usize) -> Result<f64> {
        let scale = self.scale.unwrap_or((depth as f64).sqrt().recip());
        ensure!(
            (scale as f32).is_finite(),
            Argument,
            "the scale must be a finite float32, but is {scale:e}"
        );
        Ok(scale)
    }

    /// How many places a query sees behind its own, and ahead. `far` is as good as any more.
    pub(super) fn reach(&self, far: usize) -> Result<[usize; 2]> {
        ensure!(self.window != Some(0), Argument, "the window must have one key or more");
        let behind = self.window.map_or(far, |window| far.min(window - 1));
        Ok([behind, if self.causal { 0 } else { behind }])
    }

    /// The mask, stretched over the scores of operands of `dtype`.
    #[track_caller]
    pub(super) fn mask_over(&self, scores: &[usize], dtype: DType) -> Result<Option<Tensor>> {
        let Some(mask) = &self.mask else { return Ok(None) };
        let (own, shape) = (mask.dtype(), mask.shape());
        let suits = own == DType::Bool || own.is_float();
        ensure!(suits, DType, "the mask must be of booleans or floats, not {own}");
        let mask = if own.is_float() { mask.computing_in(dtype)? } else { mask.clone() };
        let refusal =
            |_| error!(Shape, "the mask {shape:?} does not broadcast to the scores {scores:?}");
        mask.stretched(scores).map(Some).map_err(refusal)
    }

    /// The lengths as `i32`, one for each batch, and within the keys.
    #[track_caller]
    pub(super) fn lengths_within(&self, batches: usize, keys: usize) -> Result<Option<Tensor>> {
        let Some(lengths) = &self.key_lengths else { return Ok(None) };
        let (own, shape) = (lengths.dtype(), lengths.shape());
        let suits = own != DType::Bool && !own.is_float();
        ensure!(suits, DType, "the key lengths must be of an integer type, not {own}");
        let within = lengths.as_positions(keys)?.clip(0, keys)?.astype(DType::I32)?;
        let refusal = |_| {
            error!(Shape, "the key lengths {shape:?} do not broadcast to the batch [{batches}]")
        };
        within.stretched(&[batches]).map(Some).map_err(refusal)
    }
}
