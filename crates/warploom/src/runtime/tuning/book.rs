//! One device's results, and what they recommend for a case.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::file::parse;
use super::{Case, Entry, Objective, TuningConfig, TuningFile};
use crate::backend::DeviceInfo;
use crate::error::{Error, Result};
use crate::search::{Choice, Prediction, predict};

const MOST_NOTICES: usize = 64;
const MOST_VERDICTS: usize = 4096;

/// Why a candidate is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    Heuristic,
    Tuned,
    /// With this confidence.
    Predicted(f64),
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heuristic => f.write_str("by the heuristic"),
            Self::Tuned => f.write_str("as tuned"),
            Self::Predicted(confidence) => {
                write!(f, "as predicted, with confidence {confidence:.2}")
            }
        }
    }
}

/// What the entries say of a case.
pub(crate) struct Verdict {
    pub(crate) case: Case,
    /// The choices to take before the default, the best first.
    pub(crate) picks: Vec<(Choice, Basis)>,
}

impl Verdict {
    pub(crate) fn is_tuned(&self) -> bool {
        matches!(self.picks[..], [(_, Basis::Tuned)])
    }
}

pub(crate) struct Book {
    pub(crate) device: String,
    config: TuningConfig,
    file: Option<TuningFile>,
    /// Read at first need.
    entries: OnceLock<Mutex<Vec<Entry>>>,
    has_entries: AtomicBool,
    /// By a fingerprint of the case. Its lock is taken before that of the entries.
    verdicts: Mutex<FxHashMap<Vec<u8>, Arc<Verdict>>>,
    notices: Mutex<Vec<Error>>,
}

impl Book {
    /// `usual` is the file for a configuration that names none.
    pub(crate) fn new(info: &DeviceInfo, config: TuningConfig, usual: Option<TuningFile>) -> Self {
        let known = [Some(&info.name), info.architecture.as_ref(), info.driver_version.as_ref()];
        let device =
            known.into_iter().flatten().fold(info.driver.to_string(), |all, it| all + "; " + it);
        let file = config.file.as_ref().map(TuningFile::at).or(usual);
        let (entries, has_entries, verdicts, notices) = Default::default();
        Self { device, config, file, entries, has_entries, verdicts, notices }
    }

    /// Reports something that went wrong, and that work can go on without.
    pub(crate) fn notice(&self, notice: Error) {
        tracing::warn!("{notice}");
        let mut notices = self.notices.lock();
        if notices.len() < MOST_NOTICES {
            notices.push(notice);
        }
    }

    pub(crate) fn take_notices(&self) -> Vec<Error> {
        std::mem::take(&mut *self.notices.lock())
    }

    fn loaded(&self) -> &Mutex<Vec<Entry>> {
        self.entries.get_or_init(|| {
            let shipped = self.config.shipped.iter().map(|text| {
                parse(text.as_bytes()).map_err(|error| error.of("the shipped tuning is not used"))
            });
            let own = self.file.iter().map(|file| file.load(|notice| self.notice(notice)));
            let sound =
                shipped.chain(own).filter_map(|read| read.map_err(|it| self.notice(it)).ok());
            let mut entries = Vec::new();
            for entry in sound.flatten().filter(|entry| entry.device == self.device) {
                entry.merge_into(&mut entries);
            }
            self.has_entries.store(!entries.is_empty(), Ordering::Release);
            Mutex::new(entries)
        })
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.loaded().lock()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.loaded();
        !self.has_entries.load(Ordering::Acquire)
    }

    /// `fingerprint` determines the case, which is only asked for the first time.
    pub(crate) fn consult(
        &self,
        fingerprint: Vec<u8>,
        case: impl FnOnce() -> Case,
    ) -> Arc<Verdict> {
        let mut verdicts = self.verdicts.lock();
        if verdicts.len() > MOST_VERDICTS {
            verdicts.clear();
        }
        let judge = || {
            let case = case();
            Arc::new(Verdict { picks: self.recommend(&case), case })
        };
        verdicts.entry(fingerprint).or_insert_with(judge).clone()
    }

    pub(crate) fn entry(&self, case: &Case, objective: Objective) -> Option<Entry> {
        self.entries().iter().find(|it| it.key() == (&self.device, case, objective)).cloned()
    }

    /// The entry is kept even if the file cannot be written.
    pub(crate) fn save(&self, entry: Entry) -> Result<()> {
        entry.clone().merge_into(&mut self.entries());
        self.has_entries.store(true, Ordering::Release);
        self.verdicts.lock().clear();
        self.file.as_ref().map_or(Ok(()), |file| file.save(entry, |notice| self.notice(notice)))
    }

    /// What the model makes of the entries for other sizes.
    pub(crate) fn predictions(&self, case: &Case, objective: Objective) -> Vec<Prediction> {
        let is_useful = |it: &&Entry| it.objective == objective && it.case.informs(case);
        let examples: Vec<_> =
            self.entries().iter().filter(is_useful).map(Entry::example).collect();
        let default = Choice::parse(&case.default);
        default.map_or(Vec::new(), |default| predict(&examples, &case.octaves(), &default))
    }

    /// Of two objectives, the one that was tuned later counts.
    fn recommend(&self, case: &Case) -> Vec<(Choice, Basis)> {
        let entries = self.entries();
        let related = entries.iter().filter(|it| it.case.informs(case));
        let Some(latest) = related.max_by_key(|it| (it.case == *case, it.saved)) else {
            return Vec::new();
        };
        if latest.case == *case {
            return Choice::parse(&latest.winner)
                .map(|it| (it, Basis::Tuned))
                .into_iter()
                .collect();
        }
        let objective = latest.objective;
        drop(entries);
        let sure = self.predictions(case, objective).into_iter().filter(Prediction::is_sure);
        sure.map(|it| (it.choice, Basis::Predicted(it.confidence))).collect()
    }
}
