use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{read, read_all, write, write_all};
use crate::selftest::Trial;
use crate::{DType, Device, ErrorKind, Tensor};

fn file(name: &str, content: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    (folder, path)
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn parse(content: &[u8]) -> crate::Result<Tensor> {
    let (_folder, path) = file("input.bin", content);
    read(path, &Device::cpu())
}

#[test]
fn every_dtype_survives_every_format() {
    let mut trial = Trial::new(&Device::cpu(), 1);
    for name in ["x.npy", "x.NPZ", "x.safetensors"] {
        let (_folder, path) = file(name, b"an older file");
        for (&dtype, shape) in DType::ALL
            .iter()
            .flat_map(|dtype| [&[2, 3][..], &[5], &[], &[0, 2]].map(|shape| (dtype, shape)))
        {
            let (x, want) = trial.awkward(shape, dtype).unwrap();
            write(&path, &x).unwrap();
            let stored = if (dtype == DType::BF16 || dtype.is_fp8()) && name != "x.safetensors" {
                DType::F32
            } else {
                dtype
            };
            trial.check_exact(&read(&path, &trial.device).unwrap(), stored, &want).unwrap();
        }
    }
}

#[test]
fn names_survive() {
    let device = Device::cpu();
    let (a, b) = (device.ones([3], DType::U8).unwrap(), device.ones([2], DType::F64).unwrap());
    for name in ["x.npz", "x.safetensors"] {
        let (_folder, path) = file(name, b"");
        write_all(&path, [("fc.bias", &a), ("é/w", &b)]).unwrap();
        let mut found: Vec<_> = read_all(&path, &device)
            .unwrap()
            .into_iter()
            .map(|(name, x)| (name, x.size()))
            .collect();
        found.sort();
        assert_eq!(found, [("fc.bias".into(), 3), ("é/w".into(), 2)]);
        assert!(read(&path, &device).unwrap_err().message().contains("use read_all"));
    }
}

#[test]
fn npy_is_written_as_numpy_writes_it() {
    let (_folder, path) = file("x.npy", b"");
    write(&path, &Tensor::from_slice(&[1i16, 2], [2], &Device::cpu()).unwrap()).unwrap();
    let header = format!("{:117}\n", "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }");
    assert_eq!(fs::read(path).unwrap(), npy(&header, &[1, 0, 2, 0]));
}

#[test]
fn other_writers_dialects_are_read() {
    let turned = parse(&npy(
        "{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\">u2\"}",
        &[0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 1, 0],
    ));
    assert_eq!(turned.unwrap().to_vec::<u16>().unwrap(), [1, 3, 5, 2, 4, 256]);

    let header = "{'descr': '|b1', 'fortran_order': False, 'shape': (2,)}";
    let second = [
        b"\x93NUMPY\x02\x00",
        &(header.len() as u32).to_le_bytes()[..],
        header.as_bytes(),
        &[7, 0],
    ]
    .concat();
    assert_eq!(parse(&second).unwrap().astype(DType::U8).unwrap().to_vec::<u8>().unwrap(), [1, 0]);

    let header =
        r#"{"__metadata__":{"a":"b"},"x":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#;
    assert_eq!(
        parse(&safetensors(header, &2.5f32.to_le_bytes())).unwrap().item::<f32>().unwrap(),
        2.5
    );
}

#[test]
fn a_bad_file_is_refused_by_name_and_cause() {
    let array = |descr: &str, shape: &str| {
        npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), &[0; 8])
    };
    let named = |dtype: &str, shape: &str, end: u64| {
        safetensors(
            &format!(r#"{{"w":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,{end}]}}}}"#),
            &[0; 8],
        )
    };
    for (content, cause) in [
        (vec![], "empty"),
        (b"GIF89a\x01\0\x01\0".to_vec(), "nor .npy, .npz, .safetensors, PNG, JPEG or TIFF"),
        (array("'<f4'", "(1000000000000,)"), "claims 4000000000000 bytes where there are 8"),
        (array("'<f4'", "(4294967296, 4294967296)"), "claims too much"),
        (array("'<f4'", "(-1,)"), "no valid \"shape\""),
        (array("'<c8'", "(1,)"), "\"<c8\""),
        (array("'|O'", "(1,)"), "\"|O\""),
        (array("[('a', '<f4')]", "(1,)"), "records"),
        (
            named("F32", "[1000000000000]", 4_000_000_000_000),
            "claims 4000000000000 bytes where there are 8",
        ),
        (named("F32", "[3]", 8), "header is invalid"),
        (named("U64", "[1]", 8), "w: its dtype U64"),
        ([&u64::MAX.to_le_bytes()[..], b"{}"].concat(), "truncated"),
    ] {
        let error = parse(&content).unwrap_err();
        assert!(
            error.message().contains("input.bin: ") && error.message().contains(cause),
            "{error}"
        );
    }
    assert_eq!(read("no such file.npy", &Device::cpu()).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn no_cut_is_accepted_and_no_changed_byte_panics() {
    let x = Tensor::from_slice(&[1.5f32, 2.5, 3.5], [3], &Device::cpu()).unwrap();
    for name in ["x.npy", "x.npz", "x.safetensors"] {
        let (_folder, path) = file(name, b"");
        write(&path, &x).unwrap();
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            assert!(parse(&whole[..at]).is_err(), "{name} cut to {at} bytes");
            for flip in [1, 0x80, 0xff] {
                let mut changed = whole.clone();
                changed[at] ^= flip;
                // Only an archive has a checksum, and so can promise the right values.
                if let (Ok(tensor), "x.npz") = (parse(&changed), name) {
                    assert_eq!(tensor.to_vec::<f32>().unwrap(), [1.5, 2.5, 3.5]);
                }
            }
        }
    }
}

#[test]
fn a_failed_write_keeps_the_existing_file() {
    let device = Device::cpu();
    let (folder, path) = file("x.npy", b"precious");
    let x = device.ones([2], DType::I32).unwrap();
    assert_eq!(write(&path, &x.take(&(&x * 9), 0).unwrap()).unwrap_err().kind(), ErrorKind::Index);
    assert_eq!(write_all(&path, [("a", &x), ("b", &x)]).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(write(folder.path().join("x.doc"), &x).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(write(folder.path().join("missing/x.npy"), &x).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(
        (fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()),
        (b"precious".to_vec(), 1)
    );
}
