//! Counts the bright objects in a picture: smooth, threshold, open, label.
//!
//! `cargo run --release -p warploom-examples --bin count_objects -- [PICTURE] [--steps FOLDER]`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use warploom::image::Morphology;
use warploom::{DType, Device, Result, Slice, Tensor, io};

/// Counts the bright objects in a picture
#[derive(Parser)]
struct Options {
    /// A PNG, JPEG or TIFF image, or a stack of pages. Without one, it makes up some noisy cells
    picture: Option<PathBuf>,

    /// How much to smooth, in pixels
    #[arg(long, default_value_t = 2.0, allow_negative_numbers = true)]
    sigma: f64,

    /// Count dark objects on a bright ground
    #[arg(long)]
    dark: bool,

    /// Write a picture of each step into this folder
    #[arg(long, value_name = "FOLDER")]
    steps: Option<PathBuf>,

    /// The driver, such as cuda, vulkan or cpu
    #[arg(long, env = "WARPLOOM_DEVICE", default_value = "auto")]
    device: String,
}

struct Objects {
    smooth: Tensor,
    labels: Tensor,
    count: usize,
}

fn find_objects(grey: &Tensor, sigma: f64) -> Result<Objects> {
    let smooth = grey.gaussian_filter(sigma)?;
    let bright = smooth.greater(threshold(&smooth)?)?;
    let solid = bright.binary_opening(Morphology::new().iterations(2))?;
    let (labels, count) = solid.label(())?;
    Ok(Objects { smooth, labels, count })
}

/// Ridler and Calvard's: halfway between the means of what is above it and of what is not.
fn threshold(image: &Tensor) -> Result<Tensor> {
    let mut level = (image.min(..)? + image.max(..)?) / 2;
    let mean_of = |part: &Tensor| Ok::<_, warploom::Error>((image * part).sum(..)? / part.sum(..)?);
    for _ in 0..8 {
        level = (mean_of(&image.greater(&level)?)? + mean_of(&image.less_equal(&level)?)?) / 2;
    }
    Ok(level)
}

/// Discs of random sizes in a grid of 4 by 6, under noise that is nearly as strong as they are.
fn cells(device: &Device) -> Result<Tensor> {
    let random = |seed| device.rand([4, 1, 6, 1], seed);
    let across = device.arange(-24, 24, 1, DType::F32)?;
    let (y, x) =
        (across.reshape([48, 1, 1])? + (random(1)? - 0.5) * 12, across + (random(2)? - 0.5) * 12);
    let discs = (&y * &y + &x * &x).sqrt()?.less(random(3)? * 8 + 7)?.reshape([192, 288])?;
    (discs.where_(160, 80)? + device.randn([192, 288], 4)? * 45).clip(0, 255)?.astype(DType::U8)
}

/// The brightness of a picture, without any alpha.
fn brightness(picture: &Tensor) -> Result<Tensor> {
    let channels = if picture.ndim() > 2 { picture.shape()[picture.ndim() - 1] } else { 0 };
    let colours = match channels {
        2 => 1,
        3 | 4 => 3,
        _ => return picture.astype(DType::F32),
    };
    picture.slice((Slice::Rest, ..colours))?.astype(DType::F32)?.mean(-1)
}

/// A colour for each label, and black for none.
fn coloured(objects: &Objects) -> Result<Tensor> {
    let palette = objects.labels.device().rand([objects.count + 1, 3], 5)? * 191 + 64;
    let is_object = objects.labels.greater(0)?.slice((Slice::Rest, Slice::NewAxis))?;
    is_object.where_(palette.take(&objects.labels, 0)?, 0)?.astype(DType::U8)
}

fn run(options: &Options) -> Result<usize> {
    let device = Device::open(&options.device)?;
    let picture = match &options.picture {
        Some(path) => io::read(path, &device)?,
        None => cells(&device)?,
    };
    let grey = brightness(&picture)? * if options.dark { -1 } else { 1 };
    let objects = find_objects(&grey, options.sigma)?;
    if let Some(folder) = &options.steps {
        // If this fails, writing tells why.
        let _ = std::fs::create_dir_all(folder);
        let (low, high) = (objects.smooth.min(..)?, objects.smooth.max(..)?);
        let stretched = ((&objects.smooth - &low) / (high - low) * 255).astype(DType::U8)?;
        let extension = if grey.ndim() == 2 { "png" } else { "tif" };
        for (name, image) in
            [("picture", picture), ("smooth", stretched), ("labels", coloured(&objects)?)]
        {
            io::write(folder.join(name).with_extension(extension), &image)?;
        }
    }
    Ok(objects.count)
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(1) => println!("1 object"),
        Ok(count) => println!("{count} objects"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn it_finds_each_cell_and_each_again_in_colour() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [steps, labels] =
        [folder.path(), &folder.path().join("labels.png")].map(|it| it.display().to_string());
    let count =
        |arguments: &[&str]| run(&Options::parse_from([&["", "--device=cpu"], arguments].concat()));
    assert_eq!(count(&["--steps", &steps])?, 24);
    assert_eq!(count(&[&labels, "--sigma=0"])?, 24);
    assert_eq!(count(&["--dark"])?, 1);
    Ok(())
}

/// Pictures of many sizes.
#[test]
#[ignore = "it writes a file for the library's tests"]
fn trace() -> warploom_examples::Outcome<()> {
    warploom_examples::trace::record("count_objects", |device| {
        for at in 0..24 {
            let shape = [200 + at * 577 % 1400, 300 + at * 809 % 1700, 3];
            let picture = (device.rand(shape, at)? * 255).astype(DType::U8)?;
            picture.eval()?;
            coloured(&find_objects(&brightness(&picture)?, 1.0 + (at % 3) as f64)?)?.to_bytes()?;
        }
        Ok(())
    })
}
