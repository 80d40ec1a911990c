//! The interpreter's memory.
//!
//! An address is a space in its top bits and an offset in bytes below them. WGSL has no recursion,
//! so each local variable has one fixed offset in a lane's private memory.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use naga::AddressSpace;

use crate::shader::Shader;

const SPACE_SHIFT: u32 = 48;

/// The spaces. Each binding follows as one of its own.
const PRIVATE: u64 = 0;
const WORKGROUP: u64 = 1;
const BINDINGS: u64 = 2;

/// Where a shader's variables lie.
#[derive(Debug, Default)]
pub(super) struct Addresses {
    pub(super) globals: Vec<u64>,
    /// For each function, the address of each local variable, and then their end.
    pub(super) locals: Vec<Vec<u64>>,
    private_bytes: u64,
    workgroup_bytes: u64,
}

impl Addresses {
    pub(super) fn of(shader: &Shader) -> Self {
        let (mut all, module) = (Self::default(), &shader.module);
        let take = |end: &mut u64, ty| {
            let bytes = u64::from(module.types[ty].inner.size(module.to_ctx())).next_multiple_of(8);
            std::mem::replace(end, *end + bytes)
        };
        for (_, global) in module.global_variables.iter() {
            all.globals.push(match (global.space, global.binding) {
                (_, Some(bound)) => (BINDINGS + u64::from(bound.binding)) << SPACE_SHIFT,
                (AddressSpace::WorkGroup, _) => {
                    WORKGROUP << SPACE_SHIFT | take(&mut all.workgroup_bytes, global.ty)
                }
                _ => take(&mut all.private_bytes, global.ty),
            });
        }
        for (function, _) in shader.functions() {
            let locals = function.local_variables.iter();
            let mut starts: Vec<u64> =
                locals.map(|(_, local)| take(&mut all.private_bytes, local.ty)).collect();
            starts.push(all.private_bytes);
            all.locals.push(starts);
        }
        all
    }
}

/// Other workgroups share the bindings, so every access is of whole atomic words.
pub(super) struct Memory<'a> {
    bindings: &'a [&'a [AtomicU32]],
    workgroup: Vec<AtomicU32>,
    /// Each lane's words in turn.
    private: Vec<AtomicU32>,
    private_words: usize,
}

impl<'a> Memory<'a> {
    pub(super) fn new(
        addresses: &Addresses,
        bindings: &'a [&'a [AtomicU32]],
        lanes: usize,
    ) -> Self {
        let zeros = |words| std::iter::repeat_with(AtomicU32::default).take(words).collect();
        let private_words = addresses.private_bytes as usize / 4;
        let workgroup = zeros(addresses.workgroup_bytes as usize / 4);
        Self { bindings, workgroup, private: zeros(private_words * lanes), private_words }
    }

    /// Whether each lane has its own memory at this address.
    pub(super) fn is_private(address: u64) -> bool {
        address >> SPACE_SHIFT == PRIVATE
    }

    /// The word that holds the byte at `address`.
    #[inline]
    pub(super) fn word(&self, address: u64, lane: usize) -> &AtomicU32 {
        let index = (address & ((1 << SPACE_SHIFT) - 1)) as usize / 4;
        match address >> SPACE_SHIFT {
            PRIVATE => &self.private[lane * self.private_words + index],
            WORKGROUP => &self.workgroup[index],
            space => &self.bindings[(space - BINDINGS) as usize][index],
        }
    }

    #[inline]
    pub(super) fn read(&self, address: u64, bytes: u8, lane: usize) -> u64 {
        let word = |address| u64::from(self.word(address, lane).load(Relaxed));
        match bytes {
            8 => word(address) | word(address + 4) << 32,
            _ => word(address) >> (address % 4 * 8) & ((1 << (8 * bytes)) - 1),
        }
    }

    #[inline]
    pub(super) fn write(&self, address: u64, bytes: u8, lane: usize, bits: u64) {
        let word = self.word(address, lane);
        if bytes < 4 {
            let (mask, shift) = ((1 << (8 * bytes)) - 1, address % 4 * 8);
            word.fetch_and(!(mask << shift), Relaxed);
            word.fetch_or((bits as u32) << shift, Relaxed);
            return;
        }
        word.store(bits as u32, Relaxed);
        if bytes == 8 {
            self.word(address + 4, lane).store((bits >> 32) as u32, Relaxed);
        }
    }

    /// Zeroes a range of these lanes' private memory.
    pub(super) fn clear(&self, range: Range<u64>, lanes: &[usize]) {
        for &lane in lanes {
            range.clone().step_by(4).for_each(|address| self.word(address, lane).store(0, Relaxed));
        }
    }
}
