//! Memory that shows what a kernel fails to write, and what it writes past its end.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::backend::{Handle, Memory, Region};

const GUARD: usize = 256;

/// NaN in every float type.
const POISON: u8 = 0xff;

/// Fills each new buffer with poison, and a guard behind it. It is for a pool that is off.
pub(crate) struct Guarded {
    inner: Arc<dyn Memory>,
    buffers: Mutex<Vec<(Handle, usize)>>,
}

impl Guarded {
    pub(crate) fn new(inner: Arc<dyn Memory>) -> Arc<Self> {
        Arc::new(Self { inner, buffers: Mutex::default() })
    }

    /// Whether the guards of the buffers made since the last call are whole.
    pub(crate) fn is_intact(&self) -> bool {
        std::mem::take(&mut *self.buffers.lock()).iter().all(|(buffer, offset)| {
            let mut guard = [0; GUARD];
            self.inner
                .download(Region { buffer, offset: *offset, bytes: GUARD }, &mut guard)
                .unwrap();
            guard == [POISON; GUARD]
        })
    }
}

impl Memory for Guarded {
    fn splits(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let buffer = self.inner.allocate(bytes + GUARD)?;
        self.inner.upload(
            Region { buffer: &buffer, offset: 0, bytes: bytes + GUARD },
            &vec![POISON; bytes + GUARD],
        )?;
        self.buffers.lock().push((buffer.clone(), bytes));
        Ok(buffer)
    }

    fn upload(&self, to: Region, data: &[u8]) -> Result<()> {
        self.inner.upload(to, data)
    }

    fn download(&self, from: Region, into: &mut [u8]) -> Result<()> {
        self.inner.download(from, into)
    }
}
