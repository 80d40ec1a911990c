//! From a file to a model's input, as timm does it with Pillow.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;
use warploom::{DType, Device, Result, Slice, Tensor, io};
use warploom_examples::Outcome;

/// What a TIFF's samples may mean, besides light.
const ZERO_IS_WHITE: u32 = 0;
const CMYK: u32 = 5;

/// The photo the right way up, as `[3, height, width]` from 0 to 255.
pub fn read(path: &Path, device: &Device) -> Outcome<Tensor> {
    let (picture, name) = (io::read(path, device)?, path.display());
    let white = match picture.dtype() {
        DType::Bool => 1.0,
        DType::U8 => 255.0,
        DType::U16 => 65535.0,
        other => {
            return Err(format!("{name}: a photo has 8 or 16 bits a sample, not {other}").into());
        }
    };
    let (height, width, channels) = match *picture.shape() {
        [height @ (1..), width @ (1..)] => (height, width, 1),
        [height @ (1..), width @ (1..), channels @ 1..=4] => (height, width, channels),
        ref other => return Err(format!("{name}: an array of {other:?} is not one photo").into()),
    };
    let planes = picture.reshape([height, width, channels])?.transpose([2, 0, 1])?;
    let (levels, tags) = (planes.astype(DType::F32)? * (255.0 / white), tags(path));
    let tag = |tag| tags.as_ref()?.get_field(tag, exif::In::PRIMARY)?.value.get_uint(0);
    // Any alpha is left out.
    let colours = match (tag(exif::Tag::PhotometricInterpretation), channels) {
        (Some(ZERO_IS_WHITE), 1 | 2) => 255 - levels.slice(..1)?,
        (Some(CMYK), 4) => (255 - levels.slice(..3)?) * (1 - levels.slice(3)? / 255),
        (_, 1 | 2) => levels.slice(..1)?,
        _ => levels.slice(..3)?,
    };
    let orientation = tag(exif::Tag::Orientation).unwrap_or(1);
    Ok(upright(colours.broadcast_to([3, height, width])?, orientation)?)
}

fn tags(path: &Path) -> Option<exif::Exif> {
    exif::Reader::new().read_from_container(&mut BufReader::new(File::open(path).ok()?)).ok()
}

/// `orientation` is how the camera was held, as EXIF numbers it.
pub fn upright(mut photo: Tensor, orientation: u32) -> Result<Tensor> {
    if matches!(orientation, 5..=8) {
        photo = photo.swapaxes(1, 2)?;
    }
    match orientation {
        2 | 6 => photo.flip(2),
        3 | 7 => photo.flip([1, 2]),
        4 | 8 => photo.flip(1),
        _ => Ok(photo),
    }
}

/// How a model wants to see a photo.
#[derive(Deserialize)]
pub struct View {
    input_size: [u16; 3],
    /// How much of the shorter side it sees.
    crop_pct: f64,
    crop_mode: Option<String>,
    interpolation: Interpolation,
    mean: [f32; 3],
    std: [f32; 3],
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Interpolation {
    Bilinear,
    Bicubic,
}

impl View {
    pub fn check(&self) -> Outcome<()> {
        let Self { input_size: size @ [channels, height, width], crop_pct, .. } = *self;
        if channels != 3 || height != width || height == 0 {
            return Err(format!(
                "the config's input_size is {size:?}, and not a square of 3 colours"
            )
            .into());
        }
        if !(0.01..=1.0).contains(&crop_pct) {
            return Err(
                format!("the config's crop_pct is {crop_pct}, and not from 0.01 to 1").into()
            );
        }
        if let Some(mode) = self.crop_mode.as_deref().filter(|&it| it != "center") {
            return Err(format!("the config's crop_mode is {mode:?}, and not \"center\"").into());
        }
        if self.std.iter().any(|&it| it <= 0.0) {
            return Err(format!("the config's std is {:?}, and not above 0", self.std).into());
        }
        Ok(())
    }

    /// The middle of the photo, resized and normalised, as a batch of one.
    pub fn of(&self, photo: &Tensor) -> Result<Tensor> {
        let (device, shorter) = (photo.device(), photo.shape()[1].min(photo.shape()[2]));
        let wanted = (f64::from(self.input_size[1]) / self.crop_pct) as usize;
        let mut x = photo.clone();
        // Across and then down: each turn leaves the other axis last.
        for _ in 0..2 {
            let size = x.shape()[2];
            let weights = self.resampler(device, size, size * wanted / shorter)?;
            x = x.matmul(&weights)?.round()?.clip(0, 255)?.swapaxes(1, 2)?;
        }
        let column = |values| Tensor::from_slice::<f32>(values, [3, 1, 1], device);
        ((x / 255 - column(&self.mean)?) / column(&self.std)?).slice(Slice::NewAxis)
    }

    /// The matrix that stretches a line of `size` pixels to `length`, and keeps the middle.
    fn resampler(&self, device: &Device, size: usize, length: usize) -> Result<Tensor> {
        let (side, scale) = (usize::from(self.input_size[1]), size as f64 / length as f64);
        let skipped = ((length - side) as f64 / 2.0).round_ties_even();
        let middles = (device.arange(0, side, 1, DType::F32)? + (skipped + 0.5)) * scale;
        let pixels = device.arange(0, size, 1, DType::F32)?.reshape([size, 1])? + 0.5;
        // The filter widens as the photo shrinks, so that every pixel counts.
        let far = ((pixels - middles) / scale.max(1.0)).abs()?;
        let weights = match self.interpolation {
            Interpolation::Bilinear => (1 - far).relu()?,
            Interpolation::Bicubic => {
                let inner = (&far * 1.5 - 2.5) * &far * &far + 1;
                let outer = (1 - &far) * (2 - &far).relu()?.pow(2)? / 2;
                far.less(1)?.where_(inner, outer)?
            }
        };
        Ok(&weights / weights.sum(0)?)
    }
}
