//! Saved results: sharing them, shipping them, and what happens to a bad file.

use std::fs;
use std::path::Path;

use super::tuning::{counted, slothful, taken, triple, tune, values, whole_search};
use crate::graph::Settings;
use crate::runtime::{Case, Entry};
use crate::testing::{counting, gpu_settings};
use crate::tune::{Space, Tune, TuningFile};
use crate::{Config, Device, DeviceInfo, DeviceKind, Driver, ErrorKind, Tensor};

fn opened(config: Config) -> Device {
    counted(config).unwrap()
}

fn filed(path: &Path) -> Device {
    opened(Config::new().tuning_file(path))
}

fn sloth(device: &Device) -> u32 {
    taken(&slothful(), device, 64)["SLOTH"]
}

#[test]
fn results_outlive_their_device_and_can_be_shipped() {
    if gpu_settings().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [own, exported] = ["deep/own.json", "exported.json"].map(|name| folder.path().join(name));
    tune(&slothful(), &values(&filed(&own), 64), whole_search());
    assert_eq!(sloth(&filed(&own)), 1);

    TuningFile::at(&exported).merge(&TuningFile::at(&own)).unwrap();
    let shipped =
        Config::new().shipped_tuning(&fs::read_to_string(&exported).unwrap().replace('\n', "\r\n"));
    assert_eq!((sloth(&opened(shipped.clone())), sloth(&opened(Config::new()))), (1, 64));

    let mut updated = counting(&shipped).remove(0).1;
    updated.info.driver_version = Some("2".into());
    assert_eq!(sloth(&Device::with(updated)), 64, "a result is one driver's");
    let other = triple(Space::new().parameter("SLOTH", [64, 2]));
    assert_eq!(taken(&other, &opened(shipped), 64)["SLOTH"], 64, "a winner must be in the space");
}

#[test]
fn a_bad_file_is_set_aside_whole() {
    if gpu_settings().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    tune(&slothful(), &values(&filed(&path), 64), whole_search());
    let sound = fs::read_to_string(&path).unwrap();
    let bad = [
        (sound[..sound.len() / 2].to_owned(), "it is damaged"),
        (
            sound.replace("\"winner\": \"triple SLOTH=1", "\"winner\": \"triple SLOTH=2"),
            "its checksum does not match",
        ),
        (sound.replace("\"version\": 1", "\"version\": 2"), "it has version 2"),
        ("{\"name\": \"a package\"}".into(), "it is not a tuning file"),
        (String::new(), "it is damaged"),
    ];
    for ((text, cause), number) in bad.into_iter().zip(1..) {
        fs::write(&path, &text).unwrap();
        assert_eq!(
            TuningFile::at(folder.path().join("copy"))
                .merge(&TuningFile::at(&path))
                .unwrap_err()
                .kind(),
            ErrorKind::Format
        );
        let (device, aside) = (filed(&path), format!("tuning.json.aside-{number}"));
        assert_eq!(sloth(&device), 64);
        let notices = device.take_notices();
        assert!(
            notices.len() == 1
                && notices[0].message().contains(cause)
                && notices[0].message().ends_with(&aside),
            "{notices:?}"
        );
        assert!(!path.exists() && fs::read_to_string(folder.path().join(aside)).unwrap() == text);

        let device = opened(Config::new().shipped_tuning(&text));
        assert!(sloth(&device) == 64 && device.take_notices()[0].message().contains(cause));
    }
}

#[test]
fn a_result_that_cannot_be_saved_still_serves() {
    if gpu_settings().is_empty() {
        return;
    }
    let blocker = tempfile::NamedTempFile::new().unwrap();
    let device = filed(&blocker.path().join("tuning.json"));
    tune(&slothful(), &values(&device, 64), whole_search());
    assert!(
        sloth(&device) == 1
            && device
                .take_notices()
                .iter()
                .any(|it| it.message().starts_with("the tuning is not saved"))
    );
}

fn entry(device: &Device, case: Case, saved: u64, costs: &[(&str, u64)]) -> Entry {
    Entry {
        device: device.engine().book.device.clone(),
        kernel: "test".into(),
        case,
        objective: Default::default(),
        saved,
        since: 0,
        winner: costs[0].0.into(),
        costs: costs.iter().map(|&(choice, cost)| (choice.into(), cost)).collect(),
        failures: Default::default(),
    }
}

#[test]
fn devices_that_save_at_once_lose_nothing() {
    if gpu_settings().is_empty() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, case) =
        (&folder.path().join("tuning.json"), |size| Case::new(b"", "k N=9".into(), &[size]));
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                let (device, own) = (filed(path), format!("k N={thread}"));
                let save = |case| {
                    device
                        .engine()
                        .book
                        .save(entry(&device, case, thread, &[(&own, 10 + thread)]))
                        .unwrap()
                };
                (1..=5).for_each(|index| save(case(1 << (5 * thread + index))));
                save(case(1));
            });
        }
    });
    let shared = filed(path).engine().book.entry(&case(1), Default::default()).unwrap();
    assert_eq!(
        (TuningFile::at(path).results().unwrap(), shared.costs.len(), &*shared.winner),
        (41, 8, "k N=0")
    );
}

/// A later release must still open this text, and find its case under the same key.
#[test]
fn a_file_of_the_first_version_is_used() {
    let Some((_, mut settings)) =
        counting(&Config::new().shipped_tuning(include_str!("tuning-1.json"))).pop()
    else {
        return;
    };
    settings.info = DeviceInfo {
        workgroup_threads: Some(256),
        ..DeviceInfo::new(Driver::Vulkan, 0, "Test".into(), DeviceKind::Software)
    };
    let device = Device::with(settings);
    assert_eq!((sloth(&device), device.take_notices().len()), (1, 0));
}

#[test]
fn an_ops_saved_winner_is_rechecked_and_carried_to_near_sizes() {
    let Some(settings) = gpu_settings().into_iter().next() else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let device = Device::with(Settings { config: Config::new().tuning_file(&path), ..settings });
    let softmax = |rows: usize, length: usize| {
        let x = Tensor::from_slice(&vec![1f32; rows * length], [rows, length], &device).unwrap();
        x.softmax(1).unwrap()
    };
    device.tune(Tune::new().trials(1), || softmax(8, 96).eval()).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let Entry { case, saved, .. } = serde_json::from_value(file["entries"][0].clone()).unwrap();
    let basis = |rows, length| {
        let explained = softmax(rows, length).explain().unwrap();
        assert!(
            (softmax(rows, length).sum(..).unwrap().item::<f32>().unwrap() - rows as f32).abs()
                < 1e-3 * rows as f32
        );
        explained.lines().find_map(|line| line.strip_prefix("  candidate ")).unwrap().to_owned()
    };
    let crown = |winner, later, cost| {
        let entry =
            entry(&device, case.clone(), saved + later, &[(winner, cost), (&case.default, 1000)]);
        device.engine().book.save(Entry { since: entry.saved, ..entry }).unwrap()
    };

    // It holds 96 elements of a row, in packs of four.
    let snug = "normalize LANES=4 TEAM=8 PACKS=3 THREADS=64";
    crown(snug, 1, 700);
    assert_eq!(basis(7, 92), format!("{snug}, as tuned"));
    assert_eq!(basis(16, 96), format!("{snug}, as predicted, with confidence 1.00"));
    assert!(
        [(8, 100), (8, 94), (1 << 13, 96)]
            .iter()
            .all(|it| basis(it.0, it.1).ends_with("by the heuristic"))
    );
    crown(snug, 2, 980);
    assert!(basis(16, 96).ends_with("by the heuristic"), "a slight gain is not carried over");
    crown("normalize LANES=3 TEAM=8 PACKS=4 THREADS=64", 3, 10);
    assert!(basis(8, 96).ends_with("by the heuristic"), "no such candidate exists");
}
