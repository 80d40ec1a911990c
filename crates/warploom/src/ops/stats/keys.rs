//! Values as unsigned integers of the same order, whose digits a sort or a selection goes by. Both zeros have one key,
//! as do all NaNs. `keys.wgsl` is the same for GPUs.

use std::ops::Range;

use crate::codegen::Launch;
use crate::cpu::Value;
use crate::dtype::{DType, Lane};

#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub(super) dtype: DType,
    pub(super) falls: bool,
    pub(super) nan_is_last: bool,
}

impl Keys {
    pub(super) fn rising(dtype: DType) -> Self {
        Self { dtype, falls: false, nan_is_last: true }
    }

    /// The bits in which two keys can differ.
    pub(super) fn bits(self) -> Range<u32> {
        let lane = self.dtype.lane().dtype();
        match self.dtype.is_float() {
            true => lane.fraction_bits() - self.dtype.fraction_bits()..8 * lane.size() as u32,
            false => 0..8 * self.dtype.size() as u32,
        }
    }

    /// The words of a key.
    pub(super) fn words(self) -> usize {
        self.dtype.lane().size() / 4
    }

    fn is_signed(self) -> bool {
        self.dtype.range().is_none_or(|(least, _)| least < 0)
    }

    #[inline(always)]
    pub(super) fn of<T: Value>(self, value: T) -> u64 {
        let (bits, width) = match size_of::<T>() {
            4 => (bytemuck::cast::<T, u32>(value).into(), 32),
            _ => (bytemuck::cast::<T, u64>(value), 64),
        };
        let (all, top) = (u64::MAX >> (64 - width), 1 << (width - 1));
        let rising = match T::LANE {
            _ if value.is_unordered() => return if self.nan_is_last { all } else { 0 },
            Lane::F32 | Lane::F64 if bits >= top => top - (bits - top),
            Lane::U32 => bits,
            _ => bits ^ top,
        };
        if self.falls { all - rising } else { rising }
    }

    /// Defines `Key` and `key_of`.
    pub(super) fn define(self, launch: &mut Launch) {
        let lane = self.dtype.lane();
        launch.body(include_str!("keys.wgsl"));
        launch.alias("Key", if self.words() == 1 { Lane::U32 } else { Lane::I64 });
        launch.constant("WORDS", self.words() as u32);
        launch.constant("FRACTION", if lane.is_float() { lane.dtype().fraction_bits() } else { 0 });
        launch.word("top", self.bits().end as usize - 1).word("is_signed", self.is_signed().into());
        launch.word("falls", self.falls.into()).word("nan_is_last", self.nan_is_last.into());
    }
}
