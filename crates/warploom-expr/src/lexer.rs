//! Splits an expression into tokens.

use warploom::Scalar;

use crate::error::{Fault, Result, Span};

/// Longer symbols come before those that they start with.
const SYMBOLS: [&str; 27] = [
    "...", "**", "//", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%", "@", "<", ">", "&", "|",
    "^", "~", "(", ")", "[", "]", ",", ":", "=", ".",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Number(Scalar),
    Text(&'a str),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

pub(crate) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Span)>> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let (token, length) =
            next(rest, first).map_err(|fault| fault.at(&(start..start + first.len_utf8())))?;
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, text.len()..text.len()));
    Ok(tokens)
}

fn in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The token at the start of `rest`, and its length.
fn next(rest: &str, first: char) -> Result<(Token<'_>, usize)> {
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        return number(rest);
    }
    if in_word(first) {
        let length = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
        return Ok((Token::Name(&rest[..length]), length));
    }
    if first == '\'' || first == '"' {
        let (text, _) =
            rest[1..].split_once(first).ok_or_else(|| Fault::new("this string is never closed"))?;
        return Ok((Token::Text(text), text.len() + 2));
    }
    let symbol = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
    symbol
        .map(|symbol| (Token::Symbol(symbol), symbol.len()))
        .ok_or_else(|| Fault::new(format!("{first:?} has no meaning here")))
}

fn number(rest: &str) -> Result<(Token<'_>, usize)> {
    let radix =
        [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| rest.starts_with(prefix));
    let exponent_sign = |at: usize, c| {
        matches!(c, '+' | '-') && radix.is_none() && rest[..at].ends_with(['e', 'E'])
    };
    let end = rest.char_indices().find(|&(at, c)| !in_word(c) && c != '.' && !exponent_sign(at, c));
    let written = &rest[..end.map_or(rest.len(), |(at, _)| at)];
    let digits = written.replace('_', "");
    let value = match radix {
        Some((prefix, radix)) => {
            i64::from_str_radix(&digits[prefix.len()..], radix).ok().map(Scalar::Int)
        }
        None if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits.parse().ok().map(Scalar::Int)
        }
        None => digits.parse().ok().map(Scalar::Float),
    };
    let refusal =
        || Fault::new(format!("{written} is neither a float nor an integer that fits in 64 bits"));
    Ok((Token::Number(value.ok_or_else(refusal)?), written.len()))
}
