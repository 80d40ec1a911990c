//! The `.safetensors` format: the length of a JSON header, the header, and the tensors' bytes.
//! Tensors pass through the host one at a time.

use std::io::{Read, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{failure, read_claimed};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::tensor::Tensor;

const DTYPES: [(Dtype, DType); 14] = [
    (Dtype::BOOL, DType::Bool),
    (Dtype::U8, DType::U8),
    (Dtype::I8, DType::I8),
    (Dtype::U16, DType::U16),
    (Dtype::I16, DType::I16),
    (Dtype::U32, DType::U32),
    (Dtype::I32, DType::I32),
    (Dtype::I64, DType::I64),
    (Dtype::F8_E4M3, DType::E4M3),
    (Dtype::F8_E5M2, DType::E5M2),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::F32, DType::F32),
    (Dtype::F64, DType::F64),
];

/// Reads from a source that holds `length` bytes.
pub(super) fn read(
    from: &mut impl Read,
    length: u64,
    device: &Device,
) -> Result<Vec<(String, Tensor)>> {
    let mut size = [0; 8];
    from.read_exact(&mut size).map_err(failure)?;
    let size = usize::try_from(u64::from_le_bytes(size)).unwrap_or(usize::MAX);
    let header = read_claimed(from, size, length.saturating_sub(8))?;
    // Parsing also checks that the tensors follow each other, and that their sizes suit their shapes.
    let metadata: Metadata = serde_json::from_slice(&header)
        .map_err(|cause| error!(Format, "the .safetensors header is invalid: {cause}"))?;

    let (data, mut tensors) = (length - 8 - size as u64, Vec::new());
    for name in metadata.offset_keys() {
        let Some(TensorInfo { dtype, shape, data_offsets: (start, end) }) = metadata.info(&name)
        else {
            continue;
        };
        let known = DTYPES.iter().find(|known| known.0 == *dtype);
        let dtype = known
            .ok_or_else(|| error!(Unsupported, "{name}: its dtype {dtype} is not supported"))?
            .1;
        let bytes = read_claimed(from, end - start, data.saturating_sub(*start as u64))
            .map_err(|e| e.of(&name))?;
        let tensor = Tensor::from_bytes(&bytes, dtype, shape, device).map_err(|e| e.of(&name))?;
        tensors.push((name, tensor));
    }
    Ok(tensors)
}

pub(super) fn write(to: &mut impl Write, tensors: &[(&str, Tensor)]) -> Result<()> {
    // Wider types go first, so that each tensor is aligned.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
    let (mut infos, mut end) = (Vec::new(), 0);
    for (name, tensor) in &tensors {
        ensure!(*name != "__metadata__", Argument, "the format keeps the name {name:?} for itself");
        let dtype = DTYPES
            .iter()
            .find(|known| known.1 == tensor.dtype())
            .expect("the format has every dtype")
            .0;
        let data_offsets = (end, end + tensor.size() * tensor.dtype().size());
        infos.push((
            name.to_string(),
            TensorInfo { dtype, shape: tensor.shape().to_vec(), data_offsets },
        ));
        end = data_offsets.1;
    }
    let metadata = Metadata::new(None, infos).map_err(|cause| error!(Format, "{cause}"))?;
    let mut header = serde_json::to_vec(&metadata).map_err(|cause| error!(Format, "{cause}"))?;
    header.resize(header.len().next_multiple_of(8), b' ');
    to.write_all(&[&(header.len() as u64).to_le_bytes(), &header[..]].concat()).map_err(failure)?;
    tensors.iter().try_for_each(|(_, tensor)| to.write_all(&tensor.to_bytes()?).map_err(failure))
}
