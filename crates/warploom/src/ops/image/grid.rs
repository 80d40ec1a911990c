//! How an image is shared out among workgroups: as tiles of a plane, of which a row is best contiguous.

use super::{AXES, padded, strides};
use crate::codegen::Launch;
use crate::dtype::Lane;
use crate::expr::Program;
use crate::layout::Layout;

/// A last axis shorter than this holds channels, and would leave most of a tile's width idle.
const FEWEST_COLUMNS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Grid {
    /// The image's axes as a kernel sees them: two outer ones, the rows and the columns. Those along which it looks keep
    /// their order, so no result depends on the choice.
    order: [usize; AXES],
    shape: [usize; AXES],
}

impl Grid {
    /// For a result of this shape, by a kernel that `looks` along some of the axes.
    pub(super) fn new(shape: [usize; AXES], looks: [bool; AXES]) -> Self {
        let has_channels = !looks[3] && shape[3] < FEWEST_COLUMNS && shape[2] > shape[3];
        let columns = if has_channels { 2 } else { 3 };
        let rows = (0..columns).rfind(|&axis| looks[axis]).unwrap_or(columns - 1);
        let mut order = [0, 1, 2, 3];
        order.sort_by_key(|&axis| (axis == columns, axis == rows));
        Self { order, shape }
    }

    pub(super) fn arranged<T: Copy>(&self, values: [T; AXES]) -> [T; AXES] {
        self.order.map(|axis| values[axis])
    }

    /// The rows and the columns of a plane.
    pub(super) fn plane(&self) -> [usize; 2] {
        let [.., height, width] = self.arranged(self.shape);
        [height, width]
    }

    /// Whether four neighbours in a row always lie together.
    pub(super) fn has_packs(&self) -> bool {
        self.order[3] == 3 && self.shape[3].is_multiple_of(4)
    }

    /// An image, with the kernel's axes.
    pub(super) fn operand(&self, image: &Program) -> Program {
        let view = Layout::packed(&padded(&image.shape, 1)).permuted(&self.order);
        image.through(&view).expect("strides can add and permute axes")
    }

    /// A launch with a workgroup for each tile of this height and width, and what `grid.wgsl` needs.
    pub(super) fn launch(
        &self,
        name: &'static str,
        value: Lane,
        constants: &[(&'static str, u32)],
        tile: [usize; 2],
    ) -> Launch {
        let shape @ [a, b, height, width] = self.arranged(self.shape);
        let (down, across) = (height.div_ceil(tile[0]), width.div_ceil(tile[1]));
        let channels = if self.order[3] == 3 { 1 } else { b };
        let mut launch = Launch::new(name, value, constants, a * b * down * across);
        launch.body(include_str!("grid.wgsl")).vector("shape", shape);
        launch.constant("TILE_HEIGHT", tile[0] as u32).constant("TILE_WIDTH", tile[1] as u32);
        launch.vector("tiles", [channels, across, down, b / channels]);
        let names = ["stride_a", "stride_b", "stride_y", "stride_x"];
        for (name, stride) in names.into_iter().zip(self.arranged(strides(self.shape))) {
            launch.index(name, stride);
        }
        launch
    }
}
