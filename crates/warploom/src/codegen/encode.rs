//! A launch's arguments, bindings and key. This runs at every launch, so it builds no text.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::{Argument, Launch};
use crate::backend::{Bindings, Limits, padded};
use crate::error::{Bytes, Result, ensure};

/// What a backend needs besides the kernel.
pub(crate) struct Encoded {
    /// Determines the source.
    pub(crate) key: Vec<u8>,
    pub(crate) arguments: Vec<u8>,
    /// A buffer of the task, an offset and a size in bytes. The scratch, if any, follows them.
    pub(crate) bindings: Bindings,
    pub(crate) grid: [u32; 3],
}

impl Launch {
    pub(crate) fn encode(&self, limits: &Limits) -> Result<Encoded> {
        let (reach, most) = (self.reach, limits.narrow_count);
        let wide = reach > most;
        ensure!(
            !wide || limits.wide_index,
            Unsupported,
            "{reach} elements are more than the {most} that this driver can index"
        );

        let mut bindings = SmallVec::new();
        for leaf in self.ports.iter().flat_map(|port| port.program.buffers()) {
            let (buffer, bytes) =
                (leaf.buffer.unwrap_or_default(), padded(leaf.extent * leaf.dtype.size()));
            let page = if limits.pages(bytes) == 1 { bytes } else { limits.page_bytes() };
            bindings.extend(
                (0..bytes).step_by(page).map(|start| [buffer, start, page.min(bytes - start)]),
            );
        }
        let needed = bindings.len() + usize::from(self.has_scratch());
        ensure!(
            needed <= limits.bindings,
            Unsupported,
            "the operands need {needed} bindings of up to {}, and this driver has {}",
            Bytes(limits.binding_bytes),
            limits.bindings
        );

        let (mut arguments, grid) = (Vec::with_capacity(128), limits.fold(self.groups)?);
        self.each_argument(grid[0], &mut |_, argument| {
            let (bits, long) = match argument {
                Argument::Index(index) => (index as u64, wide),
                Argument::Bits(lane, bits) => (bits, lane.size() == 8),
            };
            if long {
                arguments.resize(arguments.len().next_multiple_of(8), 0);
                arguments.extend_from_slice(&bits.to_le_bytes());
            } else {
                arguments.extend_from_slice(&(bits as u32).to_le_bytes());
            }
        });
        arguments.resize(arguments.len().next_multiple_of(8), 0);
        ensure!(
            arguments.len() <= limits.argument_bytes,
            Unsupported,
            "the operands have too many axes for one kernel"
        );

        for window in self.native.iter().flat_map(|native| &native.windows) {
            bindings.push([window.buffer, 0, padded(window.bytes)]);
            window.map.inspect(|map| map.write(&mut arguments));
        }
        Ok(Encoded { key: self.key(limits, wide), arguments, bindings, grid })
    }

    /// The bodies' addresses stand for their text, and for the names that they expect.
    fn key(&self, limits: &Limits, wide: bool) -> Vec<u8> {
        let mut key = Key::new();
        (self.bodies.len(), self.constants.len(), self.arguments.len(), self.ports.len())
            .hash(&mut key);
        self.bodies.iter().for_each(|body| key.write_u64(body.as_ptr().addr() as u64));
        self.constants.iter().for_each(|(_, value)| value.hash(&mut key));
        (wide, self.value, &self.aliases, self.scratch).hash(&mut key);
        self.lists.iter().for_each(|list| list.len().hash(&mut key));
        self.ports.iter().for_each(|port| port.hash_structure(limits, &mut key));
        self.guest.as_ref().map(|guest| &guest.text).hash(&mut key);
        if let Some(native) = &self.native {
            (native.body.as_ptr().addr() as u64, native.shared_bytes).hash(&mut key);
        }
        key.0
    }
}

/// Keeps what it is given, so that equal keys mean equal structure.
pub(crate) struct Key(pub(crate) Vec<u8>);

impl Key {
    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(512))
    }
}

impl Hasher for Key {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Enum discriminants, none of which passes 255.
    #[inline]
    fn write_isize(&mut self, discriminant: isize) {
        self.0.push(discriminant as u8);
    }

    /// Counts of lanes, axes, steps and pages.
    #[inline]
    fn write_usize(&mut self, count: usize) {
        self.write_u32(count as u32);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes themselves are the key")
    }
}
