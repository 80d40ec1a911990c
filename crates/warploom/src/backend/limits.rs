//! What a launch must stay within.

use super::{DeviceInfo, MatrixType};
use crate::error::{Result, ensure};

/// A driver's limits, as data. Tests shrink them.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) shared_bytes: usize,
    /// What the workgroups on one multiprocessor have between them. Only CUDA tells; NVIDIA's driver of Vulkan gives
    /// them no more than it gives to one.
    pub(crate) unit_shared_bytes: usize,
    /// What the threads of a user's workgroup may keep in variables, all together.
    pub(crate) variable_bytes: usize,
    /// Threads along each axis of a workgroup.
    pub(crate) workgroup: [usize; 3],
    /// Workgroups along the first axis of the grid; see [`Self::grid`].
    pub(crate) groups: usize,
    /// Buffers that one kernel can bind.
    pub(crate) bindings: usize,
    /// Bytes that one binding can show.
    pub(crate) binding_bytes: usize,
    pub(crate) argument_bytes: usize,
    /// The most elements that 32-bit indices may address.
    pub(crate) narrow_count: usize,
    /// Whether kernels can index with 64 bits.
    pub(crate) wide_index: bool,
    /// Whether the compiler unrolls a loop however long its body. If not, such a loop is best
    /// avoided, or written out for it.
    pub(crate) unrolls_freely: bool,
    /// Whether the compiler takes WGSL's `f16`. If not, it is emulated first.
    pub(crate) takes_f16: bool,
    /// Whether it has `subgroupBarrier`, given subgroups.
    pub(crate) subgroup_barrier: bool,
    /// The multiprocessors to fill. Where the driver does not tell, it is a guess, as is the next.
    pub(crate) units: usize,
    /// The threads that run in step.
    pub(crate) subgroup: usize,
    /// The words that a thread can keep in registers, by the device's maker.
    pub(crate) registers: usize,
    /// Whether a kernel of a replay can [start early](super::Source::starts_early).
    pub(crate) starts_early: bool,
    pub(crate) tensor_cores: Option<TensorCores>,
    pub(crate) cooperative: Option<Cooperative>,
}

/// NVIDIA's matrix units, which kernels in CUDA C reach.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorCores {
    /// 90 for sm_90, and 75 at least.
    pub(crate) capability: usize,
    pub(crate) takes_fp8: bool,
    /// What a workgroup can be given at its launch.
    pub(crate) shared_bytes: usize,
}

/// Matrix units that WGSL reaches, which take square matrices of `f16` and sum in `f32`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cooperative {
    pub(crate) side: usize,
    /// The most threads in a subgroup.
    pub(crate) subgroup: usize,
    /// Whether our kernel is known to be right with this driver.
    pub(crate) is_proven: bool,
}

impl Cooperative {
    /// WGSL that names the three types of matrix.
    pub(crate) fn aliases(self) -> &'static str {
        const SMALL: &str = "alias Left = coop_mat8x8<f16, A>; alias Right = coop_mat8x8<f16, B>; alias Sums = coop_mat8x8<f32, C>;";
        const LARGE: &str = "alias Left = coop_mat16x16<f16, A>; alias Right = coop_mat16x16<f16, B>; alias Sums = coop_mat16x16<f32, C>;";
        if self.side == 8 { SMALL } else { LARGE }
    }

    /// The largest that the device has, of the sizes that WGSL has.
    pub(super) fn of(info: &DeviceInfo, is_proven: bool) -> Option<Self> {
        let (units, subgroup) = (info.matrix_units.as_ref()?, *info.subgroup_sizes.as_ref()?.end());
        let halves =
            units.iter().filter(|it| (it.input, it.sum) == (MatrixType::F16, MatrixType::F32));
        let side =
            [16, 8].into_iter().find(|&side| halves.clone().any(|it| it.shape == [side; 3]))?;
        Some(Self { side, subgroup, is_proven })
    }
}

impl Limits {
    /// What holds where buffers are pointers. The margin below 2^32 lets a kernel step past an end.
    pub(crate) const POINTERS: Self = Self {
        shared_bytes: 48 << 10,
        unit_shared_bytes: 48 << 10,
        variable_bytes: usize::MAX,
        workgroup: [1024; 3],
        groups: i32::MAX as usize,
        bindings: 64,
        binding_bytes: usize::MAX,
        argument_bytes: 3584,
        narrow_count: 1 << 31,
        wide_index: true,
        unrolls_freely: true,
        takes_f16: true,
        subgroup_barrier: true,
        units: 32,
        subgroup: 32,
        registers: 128,
        starts_early: false,
        tensor_cores: None,
        cooperative: None,
    };

    /// [`Self::POINTERS`], with what the device tells of its size.
    pub(super) fn of(info: &DeviceInfo) -> Self {
        let Self { units, subgroup, registers, .. } = Self::POINTERS;
        let is_roomy = matches!(info.vendor.as_deref(), Some("NVIDIA" | "AMD"));
        Self {
            units: info.compute_units.unwrap_or(units).max(1),
            subgroup: info.subgroup_sizes.as_ref().map_or(subgroup, |sizes| *sizes.end()),
            registers: if is_roomy { 2 * registers } else { registers },
            ..Self::POINTERS
        }
    }

    /// The workgroups along an axis for a driver that counts its threads in 32 bits.
    pub(crate) const GROUPS_OF_THREADS: usize = u32::MAX as usize / 1024;

    /// The most workgroups along each axis of a grid.
    pub(crate) fn grid(&self) -> [usize; 3] {
        [self.groups, self.groups.min(65_535), self.groups.min(65_535)]
    }

    pub(crate) fn holds(&self, grid: [u32; 3]) -> bool {
        grid.iter().zip(self.grid()).all(|(&count, most)| count as usize <= most)
    }

    /// A grid of rows that has `groups` workgroups, and less than a row more.
    pub(crate) fn fold(&self, groups: usize) -> Result<[u32; 3]> {
        let rows = groups.div_ceil(self.groups);
        ensure!(
            rows <= self.grid()[1],
            Unsupported,
            "{groups} workgroups are too many for one grid"
        );
        Ok([groups.div_ceil(rows) as u32, rows as u32, 1])
    }

    /// The bytes of each binding when a buffer needs several: a power of two.
    pub(crate) fn page_bytes(&self) -> usize {
        1 << self.binding_bytes.ilog2()
    }

    /// How many bindings show a buffer of this size.
    pub(crate) fn pages(&self, bytes: usize) -> usize {
        let bytes = super::padded(bytes);
        if bytes <= self.binding_bytes { 1 } else { bytes.div_ceil(self.page_bytes()) }
    }
}
