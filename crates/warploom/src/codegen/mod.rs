//! WGSL for a launch: a generated prelude, then the kernel's static body.
//!
//! The prelude defines the launch's constants and aliases, `Index`, the uniform `args`, the
//! bindings and a function for each [`Port`]. The body defines
//! `fn run(group: Index, thread: u32)`, and has one type parameter, `T`; see [`library`].
//!
//! The source depends on structure alone. Sizes, offsets and scalars are arguments, so one kernel
//! serves every size, and finding it in the cache builds no text.

mod access;
mod library;
mod list;
mod native;
mod port;
mod steps;

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;
use warploom_wgsl::{Formula, Shader};

use self::list::List;
pub(crate) use self::native::{Native, Window};
pub(crate) use self::port::Port;
use crate::backend::{Bindings, Limits, Source, padded};
use crate::dtype::Lane;
use crate::error::{Bytes, Result, ensure, from_wgsl};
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

/// What a backend needs besides the kernel.
pub(crate) struct Encoded {
    /// Determines the source.
    pub(crate) key: Vec<u8>,
    pub(crate) arguments: Vec<u8>,
    /// A buffer of the task, an offset and a size in bytes. The scratch, if any, follows them.
    pub(crate) bindings: Bindings,
    pub(crate) grid: [u32; 3],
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

    pub(crate) fn encode(&self, limits: &Limits) -> Result<Encoded> {
        let (reach, most) = (self.reach, limits.narrow_count);
        let wide = reach > most;
        ensure!(
            !wide || limits.wide_index,
            Unsupported,
            "{reach} elements are more than the {most} that this driver can index"
        );

        let mut bindings = SmallVec::new();
        for leaf in self.ports.iter().flat_map(|port| port.program.buffers()) {
            let (buffer, bytes) =
                (leaf.buffer.unwrap_or_default(), padded(leaf.extent * leaf.dtype.size()));
            let page = if limits.pages(bytes) == 1 { bytes } else { limits.page_bytes() };
            bindings.extend(
                (0..bytes).step_by(page).map(|start| [buffer, start, page.min(bytes - start)]),
            );
        }
        let needed = bindings.len() + usize::from(self.has_scratch());
        ensure!(
            needed <= limits.bindings,
            Unsupported,
            "the operands need {needed} bindings of up to {}, and this driver has {}",
            Bytes(limits.binding_bytes),
            limits.bindings
        );

        let (mut arguments, grid) = (Vec::with_capacity(128), limits.fold(self.groups)?);
        self.each_argument(grid[0], &mut |_, argument| {
            let (bits, long) = match argument {
                Argument::Index(index) => (index as u64, wide),
                Argument::Bits(lane, bits) => (bits, lane.size() == 8),
            };
            if long {
                arguments.resize(arguments.len().next_multiple_of(8), 0);
                arguments.extend_from_slice(&bits.to_le_bytes());
            } else {
                arguments.extend_from_slice(&(bits as u32).to_le_bytes());
            }
        });
        arguments.resize(arguments.len().next_multiple_of(8), 0);
        ensure!(
            arguments.len() <= limits.argument_bytes,
            Unsupported,
            "the operands have too many axes for one kernel"
        );

        for window in self.native.iter().flat_map(|native| &native.windows) {
            bindings.push([window.buffer, 0, padded(window.bytes)]);
            window.map.inspect(|map| map.write(&mut arguments));
        }
        Ok(Encoded { key: self.key(limits, wide), arguments, bindings, grid })
    }

    /// The bodies' addresses stand for their text, and for the names that they expect.
    fn key(&self, limits: &Limits, wide: bool) -> Vec<u8> {
        let mut key = Recorder::new();
        (self.bodies.len(), self.constants.len(), self.arguments.len(), self.ports.len())
            .hash(&mut key);
        self.bodies.iter().for_each(|body| key.write_u64(body.as_ptr().addr() as u64));
        self.constants.iter().for_each(|(_, value)| value.hash(&mut key));
        (wide, self.value, &self.aliases, self.scratch).hash(&mut key);
        self.lists.iter().for_each(|list| list.len().hash(&mut key));
        self.ports.iter().for_each(|port| port.hash_structure(limits, &mut key));
        self.guest.as_ref().map(|guest| &guest.text).hash(&mut key);
        if let Some(native) = &self.native {
            (native.body.as_ptr().addr() as u64, native.shared_bytes).hash(&mut key);
        }
        key.0
    }

    pub(crate) fn source(&self, limits: &Limits) -> Result<Source> {
        let shader = Shader::trusted(&self.wgsl(limits)).and_then(|shader| match &self.guest {
            Some(guest) => guest.formula.guard_within(shader),
            None if self.unrolls && !limits.unrolls_freely => shader.unrolled(),
            None => Ok(shader),
        });
        let shader = shader.map_err(from_wgsl)?;
        match &self.native {
            Some(native) => self.native_source(native, &shader, limits),
            None => Source::wgsl(self.name, shader, limits),
        }
    }

    /// The source, for people.
    pub(crate) fn listing(&self, limits: &Limits) -> String {
        let native = self.native.as_ref().map(|native| self.cuda(native, limits));
        self.wgsl(limits) + &native.unwrap_or_default()
    }

    fn index_type(&self, limits: &Limits) -> &'static str {
        if self.reach > limits.narrow_count { "u64" } else { "u32" }
    }

    fn wgsl(&self, limits: &Limits) -> String {
        let mut text = String::new();
        emit!(text, "alias Index = {};", self.index_type(limits));
        self.aliases.iter().for_each(|(name, lane)| emit!(text, "alias {name} = {lane};"));
        self.constants.iter().for_each(|(name, value)| emit!(text, "const {name} = {value};"));

        emit!(text, "\nstruct Args {{");
        self.each_argument(0, &mut |name, argument| match argument {
            Argument::Index(_) => emit!(text, "    {name}: Index,"),
            Argument::Bits(lane, _) => emit!(text, "    {name}: {lane},"),
        });
        emit!(text, "}}\n\n@group(0) @binding(0) var<uniform> args: Args;");

        let writes_scratch = self.ports.iter().any(Port::writes_scratch);
        let mut bindings = access::Bindings::new(writes_scratch);
        let functions: String =
            self.ports.iter().map(|port| access::print(port, limits, &mut bindings)).collect();
        if let Some(Scratch { element, writes }) = self.scratch {
            bindings.declare("scratch", element, writes);
        }
        emit!(text, "{}", bindings.text);
        text += &steps::functions(self.ports.iter().map(|port| &port.program));
        text += &functions;
        self.lists.iter().for_each(|list| emit!(text, "{list}"));
        for body in self.bodies.iter().chain(self.native.is_none().then_some(&self.entry)) {
            emit!(text, "{}", library::instantiate(body, self.value, &self.aliases));
        }
        if let Some(guest) = &self.guest {
            emit!(text, "{}", guest.text);
        }
        library::link(text)
    }
}

/// Keeps what it is given, so that equal keys mean equal structure.
pub(crate) struct Recorder(pub(crate) Vec<u8>);

impl Recorder {
    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(512))
    }
}

impl Hasher for Recorder {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Enum discriminants, none of which passes 255.
    #[inline]
    fn write_isize(&mut self, discriminant: isize) {
        self.0.push(discriminant as u8);
    }

    /// Counts of lanes, axes, steps and pages.
    #[inline]
    fn write_usize(&mut self, count: usize) {
        self.write_u32(count as u32);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes themselves are the key")
    }
}
