//! The tensors of a call, and how they become buffers that a kernel can index from zero.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::padded;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Bytes, Result, ensure, error};
use crate::graph::Node;
use crate::tensor::Tensor;

pub(super) enum Argument<'a> {
    Input(Tensor),
    Output(&'a mut Tensor),
    /// What stands for an output that is empty.
    Discarded(Tensor),
}

impl Argument<'_> {
    pub(super) fn tensor(&self) -> &Tensor {
        match self {
            Self::Input(tensor) | Self::Discarded(tensor) => tensor,
            Self::Output(tensor) => tensor,
        }
    }

    pub(super) fn writes(&self) -> bool {
        !matches!(self, Self::Input(_))
    }

    pub(super) fn form(&self) -> (DType, &[usize]) {
        (self.tensor().dtype(), self.tensor().shape())
    }

    pub(super) fn bytes(&self) -> usize {
        self.tensor().size() * self.tensor().dtype().size()
    }
}

/// The one device of the arguments, each of which comes with what to call it.
pub(super) fn device<'a>(
    mut arguments: impl Iterator<Item = (&'a str, &'a Argument<'a>)>,
) -> Result<Device> {
    let (first_name, first) = arguments
        .next()
        .ok_or_else(|| error!(Argument, "a call needs a tensor, which tells the device"))?;
    let device = first.tensor().device();
    for (name, argument) in arguments {
        ensure!(
            argument.tensor().device() == device,
            Argument,
            "{first_name} and {name} are on separately opened devices, {} and {}; move one with to_device",
            device.info().id(),
            argument.tensor().device().info().id()
        );
    }
    Ok(device.clone())
}

/// Refuses what the driver cannot bind.
pub(super) fn check_limits<'a>(
    device: &Device,
    arguments: impl Iterator<Item = (&'a str, &'a Argument<'a>)>,
    scalar_bytes: usize,
) -> Result<()> {
    let (limits, id, mut count) = (&device.engine().settings.limits, || device.info().id(), 0);
    for (name, argument) in arguments {
        let (bytes, most) = (argument.bytes(), limits.binding_bytes);
        ensure!(
            padded(bytes) <= most,
            Unsupported,
            "{name} takes {}, and {} binds at most {}",
            Bytes(bytes),
            id(),
            Bytes(most)
        );
        count += 1;
    }
    ensure!(
        count <= limits.bindings,
        Unsupported,
        "{count} tensors are more than the {} that {} binds",
        limits.bindings,
        id()
    );
    let most = limits.argument_bytes;
    ensure!(
        scalar_bytes <= most,
        Unsupported,
        "the parameters take {scalar_bytes} bytes, and {} has room for {most}; pass a table as a tensor",
        id()
    );
    Ok(())
}

/// Computes the arguments, packed from the start of their buffers. An output is copied first if
/// anything else could see the change.
#[track_caller]
pub(super) fn settle(device: &Device, arguments: &mut [Argument]) -> Result<()> {
    // Inputs come first, since once they have run they let go of the outputs that they were made from.
    for argument in arguments.iter_mut() {
        if let Argument::Input(tensor) | Argument::Discarded(tensor) = argument {
            // The interpreter reads whole words, which borrowed memory need not have.
            if device.engine().settings.backend.is_none() {
                *tensor = tensor.unshared()?;
            }
            tensor.make_plain()?;
            device.engine().launch(&tensor.view.node)?;
        }
    }
    for argument in arguments.iter_mut() {
        if let Argument::Output(tensor) = argument {
            tensor.make_plain()?;
            tensor.own(&[])?;
        }
    }
    Ok(())
}

/// The node of each settled argument, with the bytes that a kernel sees and whether it writes them.
pub(super) fn nodes<'a>(arguments: &'a [Argument]) -> SmallVec<[(&'a Arc<Node>, usize, bool); 4]> {
    arguments.iter().map(|it| (&it.tensor().view.node, it.bytes(), it.writes())).collect()
}
