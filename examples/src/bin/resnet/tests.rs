//! The example against timm 1.0 with PyTorch 2.16 and Pillow 13, from which the expected values come.

use std::fs;

use serde_json::json;
use warploom::{DeviceKind, Driver, Tensor, io};
use warploom_examples::testing::{gpus, is_full, skip};

use super::*;

const MODEL: &str = "timm/resnet18.a1_in1k";

/// Those of [`pattern`] at 224 x 224, over 64 and less 2.
const LOGITS: &str = include_str!("logits.txt");

/// Bands and ripples from 0 to 255, in `[3, height, width]`.
fn pattern(device: &Device, [height, width]: [usize; 2]) -> Tensor {
    let level = |at: usize| {
        let (colour, y, x) = (at / (height * width), at / width % height, at % width);
        ((x * (colour + 2) + y * 3) / 16 * 37 + x * y / 64 + colour * 50) as u8 as f32
    };
    let levels: Vec<_> = (0..3 * height * width).map(level).collect();
    Tensor::from_slice(&levels, [3, height, width], device).unwrap()
}

fn has_model() -> bool {
    let files = ["config.json", "model.safetensors"];
    files.into_iter().try_for_each(|file| hub::find(MODEL, file).map(drop)).map_err(skip).is_ok()
}

/// Whether every photo was read, and what it printed.
fn resnet(arguments: &[&str]) -> Outcome<(bool, String)> {
    let options = Options::try_parse_from([&["resnet", "--device=cpu"], arguments].concat())?;
    let mut out = Vec::new();
    Ok((run(&options, &mut out)?, String::from_utf8(out)?))
}

#[test]
fn every_driver_gives_pytorchs_logits() -> Outcome<()> {
    let want = LOGITS.split_whitespace().map(str::parse).collect::<Result<Vec<f32>, _>>()?;
    for name in gpus().iter().map(String::as_str).chain(["cpu"]).filter(|_| has_model()) {
        let device = Device::open(name)?;
        let (driver, is_real) = (device.info().driver, device.info().kind != DeviceKind::Software);
        if !is_real && !is_full() && driver == Driver::OpenCl {
            continue;
        }
        let precisions = [(DType::F32, 1e-3), (DType::F16, 5e-2), (DType::BF16, 4e-1)];
        for (dtype, tolerance) in precisions.into_iter().take(if is_real { 3 } else { 1 }) {
            let input = (pattern(&device, [224; 2]) / 64 - 2).reshape([1, 3, 224, 224])?;
            let model = Classifier::load(MODEL, dtype, device.clone())?.model;
            let got = model.forward(&input.astype(dtype)?)?.astype(DType::F32)?.to_vec::<f32>()?;
            let errors = got.iter().zip(&want).map(|(got, want)| (got - want).abs());
            let worst = errors.max_by(f32::total_cmp).unwrap();
            println!("{name}, {dtype}: {worst:e}");
            assert!(got.len() == want.len() && worst < tolerance, "{name}, {dtype}: {worst}");
        }
    }
    Ok(())
}

#[test]
fn it_names_what_timm_sees_and_goes_on_after_a_bad_file() -> Outcome<()> {
    if has_model() {
        let picture = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/images/picture.png");
        let (are_all_read, text) = resnet(&["missing.png", picture])?;
        let lines: Vec<_> = text.lines().collect();
        assert_eq!((are_all_read, lines.len(), lines[0]), (false, 6, picture));
        for (line, (percent, name)) in
            lines[1..].iter().zip([(74.86, "manhole cover"), (8.87, "doormat, welcome mat")])
        {
            let (number, class) = line.trim().split_once("%  ").unwrap();
            assert!((number.parse::<f64>()? - percent).abs() < 0.2 && class == name, "{line}");
        }
    }
    Ok(())
}

#[test]
fn a_photo_shrinks_and_grows_as_with_pillow() -> Outcome<()> {
    let view: photo::View = serde_json::from_value(json!({
        "input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic", "mean": [0, 0, 0], "std": [1, 1, 1],
    }))?;
    // Every 9973rd level.
    let samples: [(_, [u8; 16]); 2] = [
        ([301, 457], [191, 216, 193, 242, 242, 57, 162, 186, 10, 75, 177, 236, 131, 155, 114, 161]),
        ([90, 61], [95, 73, 3, 252, 193, 196, 19, 79, 210, 24, 145, 185, 4, 120, 201, 87]),
    ];
    for (size, want) in samples {
        let levels = (view.of(&pattern(&Device::cpu(), size))? * 255).round()?.to_vec::<f32>()?;
        assert!(levels.into_iter().step_by(9973).eq(want.map(f32::from)), "{size:?}");
    }
    Ok(())
}

#[test]
fn any_kind_of_photo_becomes_upright_colour() -> Outcome<()> {
    let (folder, cpu) = (tempfile::tempdir()?, Device::cpu());
    let read = |picture: Tensor| -> Outcome<Vec<f32>> {
        io::write(folder.path().join("it.tif"), &picture)?;
        Ok(photo::read(&folder.path().join("it.tif"), &cpu)?.round()?.to_vec()?)
    };
    assert_eq!(read(Tensor::from_slice(&[257u16, 65535], [1, 2], &cpu)?)?, [1.0, 255.0].repeat(3));
    assert_eq!(read(Tensor::from_slice(&[1u8, 2, 3, 4], [1, 1, 4], &cpu)?)?, [1.0, 2.0, 3.0]);
    // The same files, with another PhotometricInterpretation.
    let read_as = |samples: &[u8], meaning: u8| -> Outcome<Vec<f32>> {
        let path = folder.path().join("it.tif");
        io::write(&path, &Tensor::from_slice(samples, [1, 1, samples.len()], &cpu)?)?;
        let mut bytes = fs::read(&path)?;
        let entry = bytes.windows(8).position(|it| it == [6, 1, 3, 0, 1, 0, 0, 0]).unwrap();
        bytes[entry + 8] = meaning;
        fs::write(&path, bytes)?;
        Ok(photo::read(&path, &cpu)?.round()?.to_vec()?)
    };
    assert_eq!(read_as(&[5], 0)?, [250.0; 3]);
    assert_eq!(read_as(&[0, 55, 255, 51], 5)?, [204.0, 160.0, 0.0]);
    let refusal = |shape, dtype| read(cpu.ones(shape, dtype).unwrap()).unwrap_err().to_string();
    assert!(refusal([2, 2, 3], DType::F32).ends_with("8 or 16 bits a sample, not float32"));
    assert!(refusal([2, 2, 9], DType::U8).ends_with("an array of [2, 2, 9] is not one photo"));

    let corners = cpu.arange(0, 4, 1, DType::U8)?.reshape([1, 2, 2])?;
    let turned = [
        [0, 1, 2, 3],
        [1, 0, 3, 2],
        [3, 2, 1, 0],
        [2, 3, 0, 1],
        [0, 2, 1, 3],
        [2, 0, 3, 1],
        [3, 1, 2, 0],
        [1, 3, 0, 2],
    ];
    for (orientation, want) in (1..).zip(turned) {
        assert_eq!(photo::upright(corners.clone(), orientation)?.to_vec::<u8>()?, want);
    }
    Ok(())
}

#[test]
fn a_folder_may_name_its_classes_and_must_match_its_config() -> Outcome<()> {
    if !has_model() {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let [config, weights, photo] =
        ["config.json", "model.safetensors", "it.png"].map(|it| folder.path().join(it));
    fs::copy(hub::find(MODEL, "model.safetensors")?, weights)?;
    io::write(&photo, &Device::cpu().ones([8, 8], DType::U8)?)?;
    let with = |key: &str, value| {
        let mut json: serde_json::Value =
            serde_json::from_slice(&fs::read(hub::find(MODEL, "config.json")?)?)?;
        json[key] = value;
        fs::write(&config, json.to_string())?;
        resnet(&["--model", folder.path().to_str().unwrap(), photo.to_str().unwrap()])
    };
    assert_eq!(with("label_names", json!(vec!["yarn"; 1000]))?.1.matches("%  yarn\n").count(), 5);
    let refusal = |key, value| with(key, value).unwrap_err().to_string();
    assert_eq!(
        refusal("architecture", json!("resnet34")),
        "the weight layer1.2.conv1.weight is missing"
    );
    for (mode, std, cause) in [("squash", 1, "crop_mode is \"squash\""), ("center", 0, "std is")] {
        let view = json!({
            "input_size": [3, 8, 8], "crop_pct": 1, "crop_mode": mode, "interpolation": "bilinear", "mean": [0, 0, 0], "std": [1, std, 1],
        });
        assert!(refusal("pretrained_cfg", view).contains(cause));
    }
    assert!(
        refusal("architecture", json!("vit"))
            .contains("unknown variant `vit`, expected one of `resnet18`")
    );
    Ok(())
}

/// Photos of many sizes.
#[test]
#[ignore = "it writes a file for the library's tests"]
fn trace() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let photos: Vec<_> = (0..16).map(|at| folder.path().join(format!("{at}.png"))).collect();
    for (at, path) in photos.iter().enumerate() {
        let photo = pattern(&Device::cpu(), [240 + at * 577 % 1200, 320 + at * 809 % 1600]);
        io::write(path, &photo.transpose([1, 2, 0])?.astype(DType::U8)?)?;
    }
    warploom_examples::trace::record("resnet", |device| {
        let classifier = Classifier::load(MODEL, DType::F32, device.clone())?;
        photos.iter().try_for_each(|path| classifier.rank(path).map(drop))
    })
}
