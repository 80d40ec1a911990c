//! The text of a port: its bindings, and the function that finds, reads and writes its leaves.
//!
//! WGSL has no type narrower than a word, so such elements are unpacked from words. A store
//! writes whole words where it can, and otherwise changes its part of a word atomically, which
//! the translator replaces by a narrow store.

use std::fmt::Write;

use super::port::{Pattern, Port, is_scratch, stores};
use super::{emit, steps};
use crate::backend::Limits;
use crate::dtype::DType;
use crate::expr::{Action, Program};

/// The storage bindings declared so far.
pub(super) struct Bindings {
    pub(super) text: String,
    count: usize,
    /// If so, what only reads the scratch is declared to write too: wgpu takes a buffer in one way at a time.
    writes_scratch: bool,
}

impl Bindings {
    pub(super) fn new(writes_scratch: bool) -> Self {
        Self { text: String::new(), count: 0, writes_scratch }
    }

    pub(super) fn declare(&mut self, name: &str, element: &str, writes: bool) {
        self.count += 1;
        let (binding, access) = (self.count, if writes { "read_write" } else { "read" });
        emit!(
            self.text,
            "@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;"
        );
    }
}

/// A leaf's buffer, as an array of chunks: scalars or vectors of words or of the leaf's own type.
struct Buffer {
    name: String,
    dtype: DType,
    is_scratch: bool,
    /// The elements in a chunk.
    chunk: usize,
    /// A buffer larger than a binding is bound as several pages, of this many chunks each.
    pages: usize,
    page_chunks: usize,
}

impl Buffer {
    fn new(port: &Port, index: usize, limits: &Limits) -> Self {
        let leaf = &port.program.leaves[index];
        let size = leaf.dtype.size();
        let lanes = if port.patterns[index] == Pattern::Vector { port.lanes } else { 1 };
        let bytes = (lanes * size).clamp(4, 16);
        Self {
            name: format!("{}{index}", port.name),
            dtype: leaf.dtype,
            is_scratch: is_scratch(leaf),
            chunk: bytes / size,
            pages: limits.pages(leaf.extent * size),
            page_chunks: limits.page_bytes() / bytes,
        }
    }

    /// The elements in one component of a chunk.
    fn packed(&self) -> usize {
        (4 / self.dtype.size()).max(1)
    }

    fn chunk_type(&self) -> String {
        let component =
            if self.packed() > 1 { "u32".into() } else { self.dtype.lane().to_string() };
        match self.chunk / self.packed() {
            1 => component,
            width => format!("vec{width}<{component}>"),
        }
    }

    /// Declares the pages, and returns `statement` for the one that holds chunk `i`.
    fn paged(
        &self,
        bindings: &mut Bindings,
        element: &str,
        writes: bool,
        statement: impl Fn(&str) -> String,
    ) -> String {
        let (name, size) = (&self.name, self.page_chunks);
        if self.pages == 1 {
            bindings.declare(name, element, writes);
            return statement(&format!("{name}[i]"));
        }
        let mut text = format!("switch u32(i / {size}) {{\n");
        for page in 0..self.pages {
            bindings.declare(&format!("{name}_page{page}"), element, writes);
            let label = if page == 0 { "default".into() } else { format!("case {page}u") };
            emit!(
                text,
                "        {label} {{ {} }}",
                statement(&format!("{name}_page{page}[i % {size}]"))
            );
        }
        text + "    }"
    }

    /// Defines `NAME_read(i)`, for chunk `i`.
    fn reader(&self, bindings: &mut Bindings) -> String {
        let (name, ty) = (&self.name, self.chunk_type());
        let writes = self.is_scratch && bindings.writes_scratch;
        let body = self.paged(bindings, &ty, writes, |place| format!("return {place};"));
        format!("fn {name}_read(i: Index) -> {ty} {{\n    {body}\n}}\n\n")
    }

    /// Defines `NAME_write(i, chunk)`.
    fn writer(&self, bindings: &mut Bindings) -> String {
        let (name, ty) = (&self.name, self.chunk_type());
        let body = self.paged(bindings, &ty, true, |place| format!("{place} = chunk;"));
        format!("fn {name}_write(i: Index, chunk: {ty}) {{\n    {body}\n}}\n\n")
    }

    /// The name of the function that writes one narrow element.
    fn narrow_writer_name(&self) -> String {
        // The translator's form names one binding.
        let prefix = if self.pages == 1 { "wl_" } else { "" };
        format!("{prefix}store{}_{}", 8 * self.dtype.size(), self.name)
    }

    fn narrow_writer(&self, bindings: &mut Bindings) -> String {
        let (packed, bits) = (self.packed(), 8 * self.dtype.size());
        let mask = (1 << bits) - 1;
        let update = |place: &str| {
            format!("atomicAnd(&{place}, ~({mask}u << shift)); atomicOr(&{place}, bits << shift);")
        };
        format!(
            "fn {}(at: Index, bits: u32) {{\n    let i = at / {packed};\n    let shift = u32(at % {packed}) * {bits};\n    {}\n}}\n\n",
            self.narrow_writer_name(),
            self.paged(bindings, "atomic<u32>", true, update)
        )
    }

    /// The element in `word`, `place` elements up.
    fn unpack(&self, word: &str, place: &str) -> String {
        if self.packed() == 1 {
            return word.into();
        }
        steps::from_bits(self.dtype, &format!("{word} >> ({place} * {})", 8 * self.dtype.size()))
    }

    /// One component of a chunk. With too few `values`, the rest of the word is zero.
    fn pack(&self, values: &[String]) -> String {
        let bits = 8 * self.dtype.size();
        if self.packed() == 1 {
            values[0].clone()
        } else if self.dtype.is_fp8() {
            let part = |(place, value): (usize, &String)| {
                format!("({} << {})", steps::to_fp8(self.dtype, value), place * bits)
            };
            values.iter().enumerate().map(part).collect::<Vec<_>>().join(" | ")
        } else if self.dtype.is_float() {
            steps::pack_halves(self.dtype, &values[0], values.get(1).map_or("0", String::as_str))
        } else {
            let part = |(place, value)| {
                format!("((u32({value}) & {}) << {})", (1 << bits) - 1, place * bits)
            };
            values.iter().enumerate().map(part).collect::<Vec<_>>().join(" | ")
        }
    }
}

/// The functions of `port`. Its buffers are declared in the order of its leaves.
pub(super) fn print(port: &Port, limits: &Limits, bindings: &mut Bindings) -> String {
    let (name, program) = (port.name, &port.program);
    let buffers: Vec<_> =
        (0..program.leaves.len()).map(|leaf| Buffer::new(port, leaf, limits)).collect();
    let mut text = String::new();
    for (index, buffer) in
        buffers.iter().enumerate().filter(|(index, _)| program.leaves[*index].buffer.is_some())
    {
        text += &match stores(program, index) {
            false => buffer.reader(bindings),
            true if buffer.packed() > 1 && port.patterns[index] != Pattern::Vector => {
                buffer.narrow_writer(bindings)
            }
            true => buffer.writer(bindings),
        };
    }
    text += &steps::values(name, program);
    if !port.ragged {
        return text + &Body::new(port, &buffers, port.lanes).function(name);
    }

    text += &Body::new(port, &buffers, 1).function(&format!("{name}_one"));
    emit!(text, "fn {name}{} {{", signature(port, port.lanes));
    if program.result().is_some() {
        for lane in 0..port.lanes {
            emit!(
                text,
                "    if i + {lane} < args.{name}_count {{ {name}_one(i + {lane}, array(result[{lane}])); }}"
            );
        }
    } else {
        let one = |lane| format!("{name}_one(min(i + {lane}, args.{name}_count - 1))[0]");
        emit!(
            text,
            "    return array({});",
            (0..port.lanes).map(one).collect::<Vec<_>>().join(", ")
        );
    }
    text + "}\n\n"
}

fn signature(port: &Port, lanes: usize) -> String {
    let Program { shape, leaves, .. } = &port.program;
    let place = match port.by_coordinates {
        true => (0..shape.len()).map(|axis| format!("axis{axis}: u32")).collect(),
        false => vec!["i: Index".to_owned()],
    };
    let place = place.join(", ");
    match port.program.result() {
        Some(lane) if port.gives_words() => {
            let words = lanes * leaves[leaves.len() - 1].dtype.size() / 4;
            format!("({place}, result: array<{lane}, {lanes}>) -> array<u32, {words}>")
        }
        Some(lane) => format!("({place}, result: array<{lane}, {lanes}>)"),
        None => format!("({place}) -> array<{}, {lanes}>", port.program.lane()),
    }
}

/// The statements of a port's function, for lanes that lie in one row.
struct Body<'a> {
    port: &'a Port,
    buffers: &'a [Buffer],
    lanes: usize,
    text: String,
}

impl<'a> Body<'a> {
    fn new(port: &'a Port, buffers: &'a [Buffer], lanes: usize) -> Self {
        Self { port, buffers, lanes, text: String::new() }
    }

    fn function(mut self, function: &str) -> String {
        let (name, program) = (self.port.name, &self.port.program);
        if !self.port.by_coordinates {
            self.find_coordinates();
        }
        self.locate();
        // For each input of the program, its value in each lane.
        let mut inputs = Vec::new();
        for (register, step) in program.steps.iter().enumerate() {
            let call = |inputs: &[Vec<String>], lane: usize| {
                let operands: Vec<_> = inputs.iter().map(|lanes| lanes[lane].as_str()).collect();
                format!("{name}_value{register}({})", operands.join(", "))
            };
            match step.action {
                Action::Load(leaf) => inputs.push(self.read(leaf as usize)),
                Action::Position(leaf) => inputs.push(
                    self.each(|lane| format!("{}({})", step.lane, self.place(leaf as usize, lane))),
                ),
                Action::Result => inputs.push(self.each(|lane| format!("result[{lane}]"))),
                Action::Store(leaf, _) => {
                    self.write(leaf as usize, &self.each(|lane| call(&inputs, lane)))
                }
                _ => {}
            }
            if register + 1 == program.steps.len() && program.result().is_none() {
                let values = self.each(|lane| call(&inputs, lane)).join(",\n        ");
                emit!(self.text, "    return array(\n        {values});");
            }
        }
        format!("fn {function}{} {{\n{}}}\n\n", signature(self.port, self.lanes), self.text)
    }

    fn each(&self, value: impl Fn(usize) -> String) -> Vec<String> {
        (0..self.lanes).map(value).collect()
    }

    /// Defines the coordinates of position `i`.
    fn find_coordinates(&mut self) {
        let (name, program) = (self.port.name, &self.port.program);
        let last = program.shape.len() - 1;
        emit!(self.text, "    let rest{last} = i;");
        for axis in (1..=last).rev() {
            emit!(self.text, "    let rest{} = rest{axis} / args.{name}_size{axis};", axis - 1);
            emit!(
                self.text,
                "    let axis{axis} = rest{axis} - rest{} * args.{name}_size{axis};",
                axis - 1
            );
        }
        emit!(self.text, "    let axis0 = rest0;");
    }

    /// Defines each leaf's first place.
    fn locate(&mut self) {
        let (name, program) = (self.port.name, &self.port.program);
        let last = program.shape.len() - 1;
        for leaf in 0..program.leaves.len() {
            let term = |axis| format!(" + Index(axis{axis}) * args.{name}{leaf}_stride{axis}");
            let terms: String = self.port.strided_axes(leaf).map(term).collect();
            let unit = if self.port.patterns[leaf] == Pattern::Vector {
                format!(" + Index(axis{last})")
            } else {
                String::new()
            };
            emit!(self.text, "    let at{leaf} = args.{name}{leaf}_offset{terms}{unit};");
        }
    }

    /// The place of a lane in a leaf that is not a vector.
    fn place(&self, leaf: usize, lane: usize) -> String {
        let (name, last) = (self.port.name, self.port.program.shape.len() - 1);
        match self.port.patterns[leaf] {
            Pattern::Strided if lane > 0 => {
                format!("(at{leaf} + {lane} * args.{name}{leaf}_stride{last})")
            }
            _ => format!("at{leaf}"),
        }
    }

    fn read(&mut self, leaf: usize) -> Vec<String> {
        let buffer = &self.buffers[leaf];
        let (name, chunk, packed) = (&buffer.name, buffer.chunk, buffer.packed());
        if self.port.patterns[leaf] == Pattern::Vector {
            for part in 0..self.lanes / chunk {
                emit!(
                    self.text,
                    "    let in{leaf}_{part} = {name}_read(at{leaf} / {chunk} + {part});"
                );
            }
            return self.each(|lane| {
                let component = if chunk > packed {
                    format!("[{}]", lane % chunk / packed)
                } else {
                    String::new()
                };
                buffer.unpack(
                    &format!("in{leaf}_{}{component}", lane / chunk),
                    &format!("{}u", lane % packed),
                )
            });
        }
        let distinct = if self.port.patterns[leaf] == Pattern::Fixed { 1 } else { self.lanes };
        for lane in 0..distinct {
            let at = self.place(leaf, lane);
            let value = buffer
                .unpack(&format!("{name}_read({at} / {packed})"), &format!("u32({at} % {packed})"));
            emit!(self.text, "    let in{leaf}_{lane} = {value};");
        }
        self.each(|lane| format!("in{leaf}_{}", lane % distinct))
    }

    fn write(&mut self, leaf: usize, values: &[String]) {
        let buffer = &self.buffers[leaf];
        let (name, chunk, packed) = (&buffer.name, buffer.chunk, buffer.packed());
        if self.port.gives_words() {
            let word = |values| format!("bitcast<u32>({})", buffer.pack(values));
            let words: Vec<_> = values.chunks(packed).map(word).collect();
            return emit!(self.text, "    return array({});", words.join(", "));
        }
        if self.port.patterns[leaf] == Pattern::Vector {
            for (part, values) in values.chunks(chunk).enumerate() {
                let components: Vec<_> =
                    values.chunks(packed).map(|values| buffer.pack(values)).collect();
                let value = format!(
                    "{}(\n        {})",
                    buffer.chunk_type(),
                    components.join(",\n        ")
                );
                emit!(self.text, "    {name}_write(at{leaf} / {chunk} + {part}, {value});");
            }
            return;
        }
        let writer = if packed > 1 { buffer.narrow_writer_name() } else { format!("{name}_write") };
        for (lane, value) in values.chunks(1).enumerate() {
            let at = self.place(leaf, lane);
            emit!(self.text, "    {writer}({at}, {});", buffer.pack(value));
        }
    }
}
