//! WGSL for a launch: a generated prelude, then the kernel's static body.
//!
//! The prelude defines the launch's constants and aliases, `Index`, the uniform `args`, the
//! bindings and a function for each [`Port`]. The body defines
//! `fn run(group: Index, thread: u32)`, and has one type parameter, `T`; see [`library`].
//!
//! The source depends on structure alone. Sizes, offsets and scalars are arguments, so one kernel
//! serves every size, and finding it in the cache builds no text.

mod access;
mod encode;
mod library;
mod list;
mod native;
mod port;
mod steps;
mod text;

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use warploom_wgsl::Formula;

pub(crate) use self::encode::Key;
use self::list::List;
pub(crate) use self::native::{Native, Window};
pub(crate) use self::port::Port;
use crate::dtype::Lane;
use crate::expr::Program;
use crate::scalar::Scalar;

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)+) => {{
        let _ = writeln!($text, $($format)+);
    }};
}
use emit;

/// One kernel, with its arguments and its grid.
pub(crate) struct Launch {
    pub(crate) name: &'static str,
    bodies: SmallVec<[&'static str; 1]>,
    /// What calls `run`.
    entry: &'static str,
    /// With this, the WGSL has no entry point.
    native: Option<Box<Native>>,
    /// Whether its arrays must stay in registers, however long the loops over them.
    unrolls: bool,
    /// What `T` stands for.
    value: Lane,
    /// `THREADS` is the size of a workgroup.
    pub(crate) constants: Constants,
    aliases: SmallVec<[(&'static str, Lane); 1]>,
    arguments: SmallVec<[(&'static str, Argument); 2]>,
    lists: Vec<List>,
    ports: Vec<Port>,
    scratch: Option<Scratch>,
    pub(crate) guest: Option<Arc<Guest>>,
    /// The most elements that any index must reach, which decides the width of `Index`.
    pub(crate) reach: usize,
    pub(crate) groups: usize,
}

pub(crate) type Constants = SmallVec<[(&'static str, u32); 4]>;

#[derive(Clone, Copy)]
enum Argument {
    /// Negative strides are indices too: the arithmetic wraps.
    Index(usize),
    Bits(Lane, u64),
}

/// The binding of the memory that an op's launches share, as the array `scratch`.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Scratch {
    pub(crate) element: &'static str,
    pub(crate) writes: bool,
}

impl Scratch {
    /// The scratch as a leaf's or a window's buffer.
    pub(crate) const BUFFER: usize = usize::MAX;

    /// The word that a kernel sets to report its op's fault.
    pub(crate) const FAULT: Self = Self { element: "u32", writes: true };
}

/// A user's formula within a kernel.
pub(crate) struct Guest {
    pub(crate) formula: Formula,
    /// The formula's definition, and what the body reaches it through.
    pub(crate) text: String,
}

impl Launch {
    pub(crate) fn new(
        name: &'static str,
        value: Lane,
        constants: &[(&'static str, u32)],
        groups: usize,
    ) -> Self {
        Self {
            name,
            bodies: SmallVec::new(),
            entry: include_str!("entry.wgsl"),
            native: None,
            unrolls: false,
            value,
            constants: Constants::from_slice(constants),
            aliases: SmallVec::new(),
            arguments: SmallVec::new(),
            lists: Vec::new(),
            ports: Vec::with_capacity(2),
            scratch: None,
            guest: None,
            reach: 0,
            groups,
        }
    }

    pub(crate) fn body(&mut self, wgsl: &'static str) -> &mut Self {
        self.bodies.push(wgsl);
        self
    }

    /// Has the body define `fn run(group: Index, thread: u32, subgroup: u32)`.
    pub(crate) fn by_subgroups(&mut self) -> &mut Self {
        self.entry = include_str!("entry_subgroups.wgsl");
        self
    }

    /// A kernel with a guest is left as it is.
    pub(crate) fn unrolled(&mut self) -> &mut Self {
        self.unrolls = true;
        self
    }

    pub(crate) fn native(&mut self, native: Native) -> &mut Self {
        self.native = Some(Box::new(native));
        self
    }

    /// Makes `Index` wide enough for this many elements.
    pub(crate) fn reaching(&mut self, count: usize) -> &mut Self {
        self.reach = self.reach.max(count);
        self
    }

    pub(crate) fn constant(&mut self, name: &'static str, value: u32) -> &mut Self {
        self.constants.push((name, value));
        self
    }

    pub(crate) fn alias(&mut self, name: &'static str, lane: Lane) -> &mut Self {
        self.aliases.push((name, lane));
        self
    }

    /// Defines `args.name`, of type `Index`.
    pub(crate) fn index(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.arguments.push((name, Argument::Index(value)));
        self
    }

    /// Defines `args.name`, of type `u32`.
    pub(crate) fn word(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.arguments.push((name, Argument::Bits(Lane::U32, value as u64)));
        self
    }

    /// Defines `args.name`, of type `T`.
    pub(crate) fn real(&mut self, name: &'static str, value: f64) -> &mut Self {
        self.number(name, self.value, value)
    }

    /// Defines `args.name`, of the lane's type.
    pub(crate) fn number(&mut self, name: &'static str, lane: Lane, value: f64) -> &mut Self {
        self.arguments.push((name, Argument::Bits(lane, Scalar::Float(value).bits(lane))));
        self
    }

    /// Defines `fn name() -> vec4<i32>`.
    pub(crate) fn vector(&mut self, name: &'static str, values: [usize; 4]) -> &mut Self {
        self.lists.push(List::vector(name, values));
        self
    }

    /// Defines `fn name() -> array<lane, _>`.
    pub(crate) fn array(&mut self, name: &'static str, lane: Lane, values: &[f64]) -> &mut Self {
        self.lists.push(List::array(name, lane, values));
        self
    }

    /// Defines the function `name`; see [`Port`].
    pub(crate) fn port(&mut self, name: &'static str, program: Program, lanes: u32) -> &mut Self {
        self.with(Port::new(name, program, lanes as usize))
    }

    pub(crate) fn with(&mut self, port: Port) -> &mut Self {
        self.reaching(port.reach()).ports.push(port);
        self
    }

    pub(crate) fn scratch(&mut self, scratch: Scratch) -> &mut Self {
        self.scratch = Some(scratch);
        self
    }

    pub(crate) fn has_scratch(&self) -> bool {
        self.scratch.is_some()
    }

    /// Visits the fields of `args` in order. A name is only formatted if the visitor does so.
    fn each_argument(&self, grid_width: u32, visit: &mut impl FnMut(fmt::Arguments, Argument)) {
        visit(format_args!("groups"), Argument::Index(self.groups));
        visit(format_args!("grid_width"), Argument::Index(grid_width as usize));
        visit(format_args!("zero"), Argument::Bits(Lane::U32, 0));
        for &(name, argument) in &self.arguments {
            visit(format_args!("{name}"), argument);
        }
        self.lists.iter().for_each(|list| list.each_argument(visit));
        self.ports.iter().for_each(|port| port.each_argument(visit));
    }
}
