//! Blocks that another library can reach: those that are borrowed from it, and those that are lent to it.

use super::Stream;
use crate::backend::{Handle, Sharing};
use crate::error::{Result, error};
use crate::runtime::Block;
use crate::runtime::lane::Lane;

impl Lane {
    /// Has `work` queue its commands after all other libraries' work so far, and before all that they queue later.
    pub(in crate::runtime) fn between_others(
        &self,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(sharing) = self.memory.sharing() else { return work() };
        sharing.follow_others(&self.queue)?;
        // Even after a failure, some of the commands may have been queued.
        work().and(sharing.lead_others(&self.queue))
    }
}

impl Stream {
    pub(crate) fn sharing(&self) -> Result<&dyn Sharing> {
        let sharing = self.compute.memory.sharing();
        sharing.ok_or_else(|| error!(Unsupported, "only the CPU and CUDA share their memory"))
    }

    /// A block over another's memory, and the offset of `address` in it. It keeps `owner`.
    ///
    /// # Safety
    /// Those bytes can be read while `owner` lives.
    pub(crate) unsafe fn borrow(
        &self,
        address: usize,
        bytes: usize,
        owner: Handle,
    ) -> Result<(Block, usize)> {
        // SAFETY: the block keeps the owner, whose later work follows ours.
        let (buffer, offset, bytes) = unsafe { self.sharing()?.borrow(address, bytes) }?;
        Ok((self.runtime.pool.borrowed(buffer, bytes, owner), offset))
    }

    /// The address of a block, which stays there until it is [reclaimed](Self::reclaim).
    pub(crate) fn lend(&self, block: &Block) -> Result<usize> {
        let (sharing, mut address) = (self.sharing()?, 0);
        self.submit([(block, true)], 0, |queue, held| {
            sharing.lead_others(queue)?;
            block.share();
            address = sharing.address(held[0].region());
            Ok(())
        })?;
        Ok(address)
    }

    /// Ends a loan. The borrower's work may still be queued, so the block's next use follows that.
    pub(crate) fn reclaim(&self, block: &Block) -> Result<()> {
        let sharing = self.sharing()?;
        let followed = sharing.follow_others(&self.compute.queue);
        block.unshare(&self.compute.advanced());
        followed.map_err(|error| self.compute.fail(error))
    }
}
