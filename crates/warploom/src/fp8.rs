//! The two floats of eight bits. The conversions do not branch, so that a loop of them vectorises.

/// A float with `FRACTION` bits of fraction.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Fp8<const FRACTION: u32>(pub(crate) u8);

/// It has no infinity: what is too large becomes NaN.
pub(crate) type E4M3 = Fp8<3>;
pub(crate) type E5M2 = Fp8<2>;

impl<const FRACTION: u32> Fp8<FRACTION> {
    const BIAS: u32 = (1 << (6 - FRACTION)) - 1;
    /// The bits of an `f32`'s fraction that it lacks.
    const DROPPED: u32 = 23 - FRACTION;
    const LEAST: f32 = f32::from_bits((128 - Self::BIAS - FRACTION) << 23);
    /// The first code past the finite ones, and its value.
    const BEYOND: (u32, f32) = if FRACTION == 3 { (0x7f, f32::NAN) } else { (0x7c, f32::INFINITY) };

    /// The nearest, or the even one of two.
    #[inline(always)]
    pub(crate) fn from_f32(x: f32) -> Self {
        let size = x.abs().to_bits();
        let half = (1 << (Self::DROPPED - 1)) - 1 + (size >> Self::DROPPED & 1);
        let normal =
            size.wrapping_sub((127 - Self::BIAS) << 23).wrapping_add(half) >> Self::DROPPED;
        let denormal = (x.abs() / Self::LEAST).round_ties_even() as u32;
        let is_denormal = size < (128 - Self::BIAS) << 23;
        let bits = if is_denormal { denormal } else { normal.min(Self::BEYOND.0) };
        Self((if x.is_nan() { 0x7f } else { bits } | x.to_bits() >> 24 & 0x80) as u8)
    }

    #[inline(always)]
    pub(crate) fn to_f32(self) -> f32 {
        let size = u32::from(self.0 & 0x7f);
        let normal = f32::from_bits((size << Self::DROPPED) + ((127 - Self::BIAS) << 23));
        let finite = if size >> FRACTION == 0 { size as f32 * Self::LEAST } else { normal };
        let beyond = if size == Self::BEYOND.0 { Self::BEYOND.1 } else { f32::NAN };
        let value = if size < Self::BEYOND.0 { finite } else { beyond };
        f32::from_bits(value.to_bits() | u32::from(self.0 & 0x80) << 24)
    }
}

#[cfg(test)]
mod tests {
    use super::{E4M3, E5M2, Fp8};

    fn rounds_to_the_nearest_even<const FRACTION: u32>(last: u8) {
        let code = |x: f32| Fp8::<FRACTION>::from_f32(x).0;
        for bits in 0..last {
            let [low, high] = [bits, bits + 1].map(|bits| Fp8::<FRACTION>(bits).to_f32());
            let middle = (low + high) / 2.0;
            assert_eq!([low, middle.next_down(), -low].map(code), [bits, bits, bits | 0x80]);
            assert_eq!([middle, middle.next_up()].map(code), [bits + bits % 2, bits + 1]);
        }
    }

    #[test]
    fn every_code_is_kept_and_ties_go_to_the_even_one() {
        rounds_to_the_nearest_even::<3>(0x7e);
        rounds_to_the_nearest_even::<2>(0x7b);
    }

    #[test]
    fn the_ends_are_those_of_the_ocp_formats() {
        let e4m3 = |x| E4M3::from_f32(x).to_f32();
        assert_eq!([464.0, 0.002, 1.0].map(e4m3), [448.0, 1.0 / 512.0, 1.0]);
        assert!([465.0, f32::INFINITY, f32::NAN].map(e4m3).iter().all(|x| x.is_nan()));
        let e5m2 = |x| E5M2::from_f32(x).to_f32();
        assert_eq!(
            [61439.0, -61440.0, 1e-5].map(e5m2),
            [57344.0, f32::NEG_INFINITY, 1.0 / 65536.0]
        );
        assert!(e5m2(f32::NAN).is_nan());
    }
}
