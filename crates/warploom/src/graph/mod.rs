//! Pending work: its nodes, how they fuse into passes, and the engine that runs those.
//!
//! There is no lock on the graph, only on the parts of each node, and those are held just to read or
//! replace them. Two threads may compute one node at the same time; they get the same bits, and the
//! first result stays.

mod backlog;
mod check;
mod choose;
mod custom;
mod dispatch;
mod engine;
mod execute;
mod explain;
mod fusion;
#[cfg(test)]
mod inspect;
mod kept;
mod locality;
mod node;
mod pass;
mod replay;
mod scope;
mod settings;
mod sharing;
mod tape;
mod tune;

pub(crate) use custom::{Custom, Label};
pub(crate) use dispatch::{Dispatch, whole};
pub(crate) use engine::Engine;
pub(crate) use locality::Locality;
pub(crate) use node::{Input, Node, Recipe, View, Work};
pub(crate) use replay::Recorded;
pub(crate) use settings::Settings;
pub(crate) use sharing::Loan;
pub(crate) use tune::{Built, Problem};
pub use tune::{Progress, Trial, Tune, Tuned};
