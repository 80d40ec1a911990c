//! NumPy's `.npz` format: a zip archive of `.npy` files, stored or deflated.

use std::fs::File;
use std::io::{BufReader, Seek, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{failure, npy};
use crate::device::Device;
use crate::error::{Error, Result, error};
use crate::tensor::Tensor;

fn zip_failure(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => failure(cause),
        _ => error!(Format, "the archive is truncated or damaged: {cause}"),
    }
}

pub(super) fn read(file: File, device: &Device) -> Result<Vec<(String, Tensor)>> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(zip_failure)?;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(zip_failure)?;
        let (name, length) =
            (String::from_utf8_lossy(member.name_raw()).into_owned(), member.size());
        if member.is_dir() {
            continue;
        }
        let tensor = npy::read(&mut member, length, device).map_err(|e| e.of(&name))?;
        // The checksum is only compared at the member's end.
        std::io::copy(&mut member, &mut std::io::sink())
            .map_err(|cause| failure(cause).of(&name))?;
        tensors.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), tensor));
    }
    Ok(tensors)
}

pub(super) fn write(to: &mut (impl Write + Seek), tensors: &[(&str, Tensor)]) -> Result<()> {
    let mut archive = ZipWriter::new(to);
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, tensor) in tensors {
        archive.start_file(format!("{name}.npy"), options).map_err(zip_failure)?;
        npy::write(&mut archive, tensor)?;
    }
    archive.finish().map(drop).map_err(zip_failure)
}
