//! A user's function that sees nothing but its arguments.

use std::sync::OnceLock;

use naga::{Scalar, TypeInner};

use crate::error::{Error, Result};
use crate::footprint::thread_bytes;
use crate::interpret::Interpreter;
use crate::layout::{numeric_name, scalar_name};
use crate::passes;
use crate::shader::{Feature, Shader, features};
use crate::standard::without_comments;
use crate::text::Text;

/// What waits for other threads, which need not be in the function.
const WAITS: [&str; 4] =
    ["workgroupBarrier", "storageBarrier", "textureBarrier", "subgroupBarrier"];

/// A WGSL expression over named scalars, or statements over an array, that give a scalar.
#[derive(Debug)]
pub struct Formula {
    text: Text,
    definition: String,
    result: Scalar,
    /// The function alone, not yet guarded.
    shader: Shader,
    interpreter: OnceLock<Result<Interpreter>>,
}

impl Formula {
    /// The name of the function in [`Self::definition`].
    pub const FUNCTION: &str = "formula";

    /// `names` must be plain identifiers.
    pub fn parse(expression: &str, names: &[(&str, Scalar)]) -> Result<Self> {
        // With these, text could end the function and declare something beside it.
        if let Some(mark) = expression.chars().find(|mark| ";{}".contains(*mark)) {
            return Err(Error::invalid(format!(
                "an expression cannot hold `{mark}`; statements need a Kernel"
            )));
        }
        let parameters: Vec<_> =
            names.iter().map(|(name, ty)| format!("{name}: {}", scalar_name(*ty))).collect();
        let head = format!("fn {}({})", Self::FUNCTION, parameters.join(", "));

        let (_, probe) = Text::parse(&format!("{head} {{ var wl_value = "), expression, "; }")?;
        let locals =
            probe.functions.iter().flat_map(|(_, function)| function.local_variables.iter());
        let value = locals.map(|it| it.1).find(|local| local.name.as_deref() == Some("wl_value"));
        let result = match value.map(|local| &probe.types[local.ty].inner) {
            Some(&TypeInner::Scalar(scalar)) => scalar,
            other => {
                let found = other.map(numeric_name).filter(|name| !name.is_empty());
                let found = found.unwrap_or("a composite".into());
                return Err(Error::invalid(format!(
                    "the expression gives {found}, not one number"
                )));
            }
        };

        let head = format!("{head} -> {} {{ return ", scalar_name(result));
        Self::between(&head, expression, "; }", result)
    }

    /// Statements that return a `scalar`, given `COUNT` of those as the array `values`.
    pub fn of_array(statements: &str, scalar: Scalar, count: usize) -> Result<Self> {
        // What is checked here must be what is parsed.
        let (statements, mut depth) = (without_comments(statements), 0);
        for mark in statements.chars() {
            depth += i32::from(mark == '{') - i32::from(mark == '}');
            if depth < 0 {
                return Err(Error::invalid("a `}` closes nothing; give only the function's body"));
            }
        }
        let mut words = statements.split(|it: char| !it.is_alphanumeric() && it != '_');
        if let Some(word) = words.find(|word| WAITS.contains(word)) {
            return Err(Error::invalid(format!("`{word}` needs a Kernel")));
        }
        let (name, ty) = (Self::FUNCTION, scalar_name(scalar));
        let head =
            format!("fn {name}(values: array<{ty}, {count}>) -> {ty} {{ const COUNT = {count}; ");
        Self::between(&head, &statements, "}", scalar)
    }

    fn between(head: &str, code: &str, tail: &str, result: Scalar) -> Result<Self> {
        let (text, module) = Text::parse(head, code, tail)?;
        let (info, guest) = (text.validate_subset(&module)?, Some(features(&module)));
        let shader = Shader { module, info, origin: String::new(), guest };
        shader.check(&text, "a function of numbers", |feature| feature != Feature::Subgroups)?;
        thread_bytes(&shader)?;
        let definition = format!("{head}{code}\n{tail}\n");
        Ok(Self { text, definition, result, shader, interpreter: OnceLock::new() })
    }

    /// The type of its value.
    pub fn result(&self) -> Scalar {
        self.result
    }

    /// The function, in WGSL.
    pub fn definition(&self) -> &str {
        &self.definition
    }

    /// Refuses it if it needs a feature that `device` does not have.
    pub fn check(&self, device: &str, has: impl Fn(Feature) -> bool) -> Result<()> {
        self.shader.check(&self.text, device, has)
    }

    /// A kernel whose source holds the [definition](Self::definition), with that function made safe.
    pub fn guard_within(&self, kernel: Shader) -> Result<Shader> {
        passes::guard(&Shader { guest: self.shader.guest.clone(), ..kernel }, Some(Self::FUNCTION))
    }

    /// The function, made safe, for the CPU to [call](Interpreter::call).
    pub fn interpreter(&self) -> Result<&Interpreter> {
        let build = || Interpreter::new(&passes::guard(&self.shader, None)?);
        self.interpreter.get_or_init(build).as_ref().map_err(Error::clone)
    }
}
