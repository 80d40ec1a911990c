//! Memory that another library in the process can reach too.

use super::{Handle, Region};
use crate::error::Result;

/// What a device whose memory has addresses can do. The defaults suit one whose work runs at the call.
pub(crate) trait Sharing {
    /// A buffer that frees nothing, over another's memory. It may start a little earlier and end a little later,
    /// so it comes with the offset of `address` and with its size.
    ///
    /// # Safety
    /// Those bytes can be read for as long as the buffer is used.
    unsafe fn borrow(&self, address: usize, bytes: usize) -> Result<(Handle, usize, usize)>;

    fn address(&self, region: Region) -> usize;

    /// Has what the queue is given from now on wait for all that anyone has given the device so far.
    fn follow_others(&self, _queue: &Handle) -> Result<()> {
        Ok(())
    }

    /// Has all that anyone gives the device from now on wait for what the queue has so far.
    fn lead_others(&self, _queue: &Handle) -> Result<()> {
        Ok(())
    }
}
