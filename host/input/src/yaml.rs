//! YAML syntax: feeds the parser's events to the tree builder, and explains its errors.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle, Tag};
use serde_json::Value;

use super::dialect::{self, Respelling};
use super::tree::{Builder, Position, Rules, Tree, too_deep};
use super::{Problem, scalar};

const CORE_TAGS: &str = "tag:yaml.org,2002:";
const NO_BREAK_SPACE: char = '\u{a0}';
/// Each respelling reads the text before it again. This allows hundreds in a file of usual size.
const MAX_REREAD_BYTES: usize = 16 << 20;

pub(super) fn read(text: &str, rules: Rules) -> Result<Vec<Tree>, Problem> {
    let (mut text, mut reread) = (Cow::Borrowed(text), 0);
    loop {
        let Respelling { range, text: spelling } = match parse(&text, rules) {
            Ok(trees) => return Ok(trees),
            Err(Stop::Problem(problem)) => return Err(problem),
            Err(Stop::Respell(respelling)) => respelling,
        };
        reread += range.end;
        if reread > MAX_REREAD_BYTES {
            let line = text[..range.start].matches('\n').count() + 1;
            let message = "too many places read differently in YAML 1.1 and 1.2; put values such \
                           as `-` in quotes, and a space after an alias and before a comment";
            return Err(Problem::at(line, message));
        }
        text.to_mut().replace_range(range, &spelling);
    }
}

enum Stop {
    Problem(Problem),
    Respell(Respelling),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

fn parse(text: &str, rules: Rules) -> Result<Vec<Tree>, Stop> {
    let mut builder = Builder::new(rules);
    let mut open_brackets = 0_usize;
    let options = granit_parser::options! { emit_comments: false };
    for next in Parser::new_from_str_with_options(text, options) {
        let (event, span) = next.map_err(|error| {
            dialect::of_error(text, &error)
                .map_or_else(|| explain(text, &error).into(), Stop::Respell)
        })?;
        let position = Position { line: span.start.line(), column: span.start.col() };
        let here = |cause: String| Problem::at(position.line, cause);
        match event {
            Event::Scalar(content, ScalarStyle::Plain, _, None)
                if content == "<<" && builder.expects_key() =>
            {
                builder.merge_key(position);
            }
            Event::Scalar(content, style, anchor, tag) => {
                if style == ScalarStyle::Plain {
                    if hides_syntax(&content) {
                        return Err(here(NO_BREAK_ADVICE.into()).into());
                    }
                    if open_brackets > 0
                        && let Some(respelling) = dialect::of_unquoted(text, &content, span)
                    {
                        return Err(Stop::Respell(respelling));
                    }
                }
                let value = scalar_value(&content, style, tag.as_deref()).map_err(here)?;
                builder.scalar(value, position, anchor)?;
            }
            Event::SequenceStart(style, anchor, tag) => {
                open_brackets += usize::from(style == StructureStyle::Flow);
                check_collection_tag(tag.as_deref(), "seq").map_err(here)?;
                builder.open_list(position, anchor)?;
            }
            Event::MappingStart(style, anchor, tag) => {
                open_brackets += usize::from(style == StructureStyle::Flow);
                check_collection_tag(tag.as_deref(), "map").map_err(here)?;
                builder.open_map(position, anchor)?;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                open_brackets = open_brackets.saturating_sub(1);
                builder.close()?;
            }
            Event::Alias(anchor) => builder.alias(anchor, position)?,
            _ => {}
        }
    }
    Ok(builder.finish())
}

/// A no-break space looks like indentation, or like the space after `:` or `-`, but is text.
fn hides_syntax(unquoted: &str) -> bool {
    unquoted.strip_prefix('-').unwrap_or(unquoted).starts_with(NO_BREAK_SPACE)
        || unquoted.contains(":\u{a0}")
}

fn scalar_value(content: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    match tag {
        Some(tag) => scalar::tagged(&core_name(tag)?, content),
        None if style == ScalarStyle::Plain => scalar::plain(content),
        None => Ok(content.into()),
    }
}

fn check_collection_tag(tag: Option<&Tag>, expected: &str) -> Result<(), String> {
    match tag.map(core_name).transpose()? {
        Some(name) if name != expected => {
            Err(format!("the tag `!!{name}` is not supported here; remove it"))
        }
        _ => Ok(()),
    }
}

/// kubectl drops other tags in silence, and with them the first word of `!important note`.
fn core_name(tag: &Tag) -> Result<String, String> {
    tag.suffix_in_namespace(CORE_TAGS).map(Into::into).ok_or_else(|| {
        "`!` starts a YAML tag, and custom tags are not supported; put the value in quotes if it \
         is text"
            .into()
    })
}

const NO_BREAK_ADVICE: &str = "this line has no-break spaces (U+00A0), as text copied from a web \
                               page does; replace them with ordinary spaces";

fn explain(text: &str, error: &ScanError) -> Problem {
    // An error at the very end is reported on the line after the last.
    let line = error.marker().line().clamp(1, text.lines().count().max(1));
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let indentation = &source[..source.len() - source.trim_start().len()];
    let advice = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        _ if indentation.contains('\t') => "indent with spaces, not tabs",
        _ if source.contains(NO_BREAK_SPACE) => NO_BREAK_ADVICE,
        _ if text.lines().take(line).any(|line| line.trim_start().starts_with("//")) => {
            "a comment starts with `#` in YAML, and JSON has none"
        }
        _ if text.lines().any(|line| line.starts_with("<<<<<<< ")) => {
            "the file has an unresolved merge conflict"
        }
        _ if source.starts_with("```") => "remove the Markdown fence",
        _ if source.contains("{{") => "if this is a template, render it first",
        ErrorKind::UnknownAnchor => {
            "`*` starts an alias, so define the anchor above it or put the value in quotes"
        }
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "check the indentation, and put a value that contains `: ` in quotes"
        }
        ErrorKind::SimpleKeyExpected => "a key needs a colon and a space after it",
        ErrorKind::UnknownQuotedScalarEscape => "double the backslash, or use single quotes",
        ErrorKind::UnexpectedCharacter { .. } | ErrorKind::MissingAnchorOrAliasName => {
            "put the value in quotes"
        }
        _ => "check the indentation, quotes and brackets here and just above",
    };
    Problem::at(line, format!("not valid YAML: {}; {advice}", error.info()))
}
