//! How many threads a kernel runs on.

use warploom_wgsl::Mapping;

use crate::error::{Result, ensure, error};
use crate::graph::Settings;

/// From this many workgroups on, an eighth of them still fills a large GPU several times over.
const MANY: usize = 1 << 15;

/// The extent of a launch along one, two or three axes, `x` first. A number or an array converts to
/// a grid of that many threads, rounded up to whole workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    extent: [usize; 3],
    counts_workgroups: bool,
}

impl Grid {
    /// A grid of this many workgroups, whatever their size.
    pub fn workgroups(extent: impl Into<Self>) -> Self {
        Self { counts_workgroups: true, ..extent.into() }
    }

    /// The extent along the axes that it uses.
    pub(super) fn used(&self) -> &[usize] {
        &self.extent[..=self.extent.iter().rposition(|&side| side > 1).unwrap_or(0)]
    }

    /// The extent, as a workgroup's. What is past 32 bits is too large either way.
    pub(super) fn sides(self) -> [u32; 3] {
        self.extent.map(|side| side.try_into().unwrap_or(u32::MAX))
    }

    /// The workgroups along each axis, once it is certain that the device runs ones of this size.
    pub(super) fn groups(self, workgroup: [u32; 3], settings: &Settings) -> Result<[u32; 3]> {
        let (size, id) = (workgroup.map(|threads| threads as usize), || settings.info.id());
        let (most, sides) =
            (settings.info.workgroup_threads.unwrap_or(0), settings.limits.workgroup);
        let threads = size.iter().fold(1usize, |threads, &side| threads.saturating_mul(side));
        ensure!(threads > 0, Argument, "a workgroup of {size:?} has no thread");
        ensure!(
            threads <= most,
            Unsupported,
            "a workgroup of {size:?} has {threads} threads, and {} allows {most}",
            id()
        );
        let fits = (0..3).all(|axis| size[axis] <= sides[axis]);
        ensure!(
            fits,
            Unsupported,
            "a workgroup of {size:?} is longer than the {sides:?} that {} allows",
            id()
        );

        let mut groups = [0; 3];
        for axis in 0..3 {
            let count = if self.counts_workgroups {
                self.extent[axis]
            } else {
                self.extent[axis].div_ceil(size[axis])
            };
            let numbered =
                count.checked_mul(size[axis]).is_some_and(|threads| u32::try_from(threads).is_ok());
            groups[axis] = numbered.then_some(count as u32).ok_or_else(|| {
                error!(
                    Unsupported,
                    "the grid {:?} has 2^32 threads or more along an axis", self.extent
                )
            })?;
        }
        Ok(groups)
    }
}

/// How a WGSL kernel's `groups` are best launched, and the grid that the driver is given for them.
pub(super) fn map(
    groups: [u32; 3],
    best_share: u32,
    settings: &Settings,
) -> Result<(Mapping, [u32; 3])> {
    let total = |grid: [u32; 3]| {
        grid.iter().fold(1usize, |total, &count| total.saturating_mul(count as usize))
    };
    ensure!(
        total(groups) <= 1 << 31,
        Unsupported,
        "a grid of {groups:?} has more than 2^31 workgroups"
    );
    if settings.backend.is_none() || groups.contains(&0) {
        return Ok((Mapping::DIRECT, groups));
    }
    let share = if total(groups) >= MANY && groups[0] >= best_share { best_share } else { 1 };
    let grid = [groups[0].div_ceil(share), groups[1], groups[2]];
    let folded = !settings.limits.holds(grid);
    Ok((Mapping { share, folded }, if folded { settings.limits.fold(total(grid))? } else { grid }))
}

impl From<[usize; 3]> for Grid {
    fn from(extent: [usize; 3]) -> Self {
        Self { extent, counts_workgroups: false }
    }
}

impl From<[usize; 2]> for Grid {
    fn from([x, y]: [usize; 2]) -> Self {
        [x, y, 1].into()
    }
}

impl From<[usize; 1]> for Grid {
    fn from([x]: [usize; 1]) -> Self {
        x.into()
    }
}

impl From<usize> for Grid {
    fn from(x: usize) -> Self {
        [x, 1, 1].into()
    }
}
