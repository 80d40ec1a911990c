//! NumPy's `.npy` format, versions 1 to 3: a magic string, a Python dictionary, and the elements.

use std::io::{Read, Write};

use super::{failure, read_claimed};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::check_shape;
use crate::tensor::Tensor;

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's codes, without the byte order.
const CODES: [(&str, DType); 11] = [
    ("b1", DType::Bool),
    ("u1", DType::U8),
    ("i1", DType::I8),
    ("u2", DType::U16),
    ("i2", DType::I16),
    ("u4", DType::U32),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

struct Header {
    dtype: DType,
    big_endian: bool,
    column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    fn parse(text: &str) -> Result<Self> {
        let text = text.replace('"', "'");
        let invalid = |key: &str| error!(Format, "the .npy header has no valid {key:?}");
        let value = |key: &str| {
            let (_, rest) = text.split_once(&format!("'{key}'")).ok_or_else(|| invalid(key))?;
            rest.trim_start().strip_prefix(':').map(str::trim_start).ok_or_else(|| invalid(key))
        };
        let between = |key: &str, open: char, close: char| {
            let inside = value(key)?.strip_prefix(open).and_then(|rest| rest.split_once(close));
            inside.map(|(inside, _)| inside).ok_or_else(|| invalid(key))
        };

        ensure!(
            !value("descr")?.starts_with('['),
            Unsupported,
            "it holds records, which a tensor cannot"
        );
        let descr = between("descr", '\'', '\'')?;
        let known =
            CODES.iter().find(|(code, _)| *code == descr.trim_start_matches(['<', '>', '|', '=']));
        let refusal = || {
            error!(
                Unsupported,
                "its dtype {descr:?} is not one of bool, (u)int8 to (u)int32, int64 and float16 to float64"
            )
        };
        let column_major = match value("fortran_order")? {
            rest if rest.starts_with("True") => true,
            rest if rest.starts_with("False") => false,
            _ => return Err(invalid("fortran_order")),
        };
        // Python 2 wrote long integers with an L.
        let sizes = between("shape", '(', ')')?
            .trim()
            .split_terminator(',')
            .map(|size| size.trim().trim_end_matches('L').parse());
        let shape = sizes.collect::<Result<_, _>>().map_err(|_| invalid("shape"))?;
        Ok(Self {
            dtype: known.ok_or_else(refusal)?.1,
            big_endian: descr.starts_with('>'),
            column_major,
            shape,
        })
    }
}

/// Reads an array from a source that holds `length` bytes.
pub(super) fn read(from: &mut impl Read, length: u64, device: &Device) -> Result<Tensor> {
    let (mut start, mut size) = ([0; 8], [0; 4]);
    from.read_exact(&mut start).map_err(failure)?;
    ensure!(start.starts_with(MAGIC), Format, "the content is not .npy");
    ensure!((1..=3).contains(&start[6]), Unsupported, "version {} of .npy is unknown", start[6]);
    let width = if start[6] == 1 { 2 } else { 4 };
    from.read_exact(&mut size[..width]).map_err(failure)?;
    let left = length.saturating_sub((start.len() + width) as u64);
    let text = read_claimed(from, u32::from_le_bytes(size) as usize, left)?;
    let Header { dtype, big_endian, column_major, mut shape } =
        Header::parse(&String::from_utf8_lossy(&text))?;

    check_shape(&shape).map_err(|cause| error!(Format, "its header claims too much: {cause}"))?;
    let mut bytes = read_claimed(
        from,
        shape.iter().product::<usize>() * dtype.size(),
        left - text.len() as u64,
    )?;
    if big_endian {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if column_major {
        shape.reverse();
    }
    let tensor = Tensor::from_bytes(&bytes, dtype, shape, device)?;
    Ok(if column_major { tensor.t() } else { tensor })
}

pub(super) fn write(to: &mut impl Write, tensor: &Tensor) -> Result<()> {
    let (code, dtype) =
        CODES.iter().find(|(_, dtype)| *dtype == tensor.dtype()).expect("bf16 has been widened");
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let sizes: Vec<_> = tensor.shape().iter().map(usize::to_string).collect();
    let shape = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The elements start at a multiple of 64 bytes.
    let width = (10 + text.len() + 1).next_multiple_of(64) - 10 - 1;
    let text = format!("{text:width$}\n");
    let header = [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
    to.write_all(&header).map_err(failure)?;
    to.write_all(&tensor.to_bytes()?).map_err(failure)
}
