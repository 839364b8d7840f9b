//! YAML syntax: builds trees from the parser's events, with anchors and merge keys.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{
    ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle, Tag,
};
use serde_json::Value;

use crate::dialect::{self, Respelling};
use crate::tree::{Entries, MAX_DEPTH, Position, Rules, Tree, too_deep};
use crate::{Error, scalar};

/// How many values the anchors and aliases of one file may copy, in all.
const MAX_ALIASED_VALUES: usize = 250_000;
/// How much text the anchors and aliases of one file may copy, in all.
const MAX_ALIASED_BYTES: usize = 16 << 20;
const CORE_TAGS: &str = "tag:yaml.org,2002:";
/// Each respelling reads the text before it again. This allows hundreds in a file of usual size.
const MAX_REREAD_BYTES: usize = 16 << 20;

pub(super) fn read(text: &str, rules: Rules) -> Result<Vec<Tree>, Error> {
    let (mut text, mut reread) = (Cow::Borrowed(text), 0);
    loop {
        let Respelling { range, text: spelling } = match parse(&text, rules) {
            Ok(trees) => return Ok(trees),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Respell(respelling)) => respelling,
        };
        reread += range.end;
        if reread > MAX_REREAD_BYTES {
            let line = text[..range.start].matches('\n').count() + 1;
            let message = "too many places read differently in YAML 1.1 and 1.2; put values such \
                           as `-` in quotes, and a space after an alias and before a comment";
            return Err(Error::at(line, message));
        }
        text.to_mut().replace_range(range, &spelling);
    }
}

enum Stop {
    Error(Error),
    Respell(Respelling),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

fn parse(text: &str, rules: Rules) -> Result<Vec<Tree>, Stop> {
    let options = granit_parser::options! { emit_comments: false };
    let events = Parser::new_from_str_with_options(text, options);
    let (anchors, copied) = Default::default();
    Reader { text, events, rules, anchors, copied }.items(0, false)
}

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    rules: Rules,
    anchors: HashMap<usize, Tree>,
    copied: Copied,
}

impl<'a> Reader<'a> {
    /// What starts the next value, or None at the end of a list, a map or the file.
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Stop> {
        for next in &mut self.events {
            let (event, span) = next.map_err(|error| {
                dialect::of_error(self.text, &error)
                    .map_or_else(|| explain(self.text, &error).into(), Stop::Respell)
            })?;
            match event {
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => break,
                _ => return Ok(Some((event, span))),
            }
        }
        Ok(None)
    }

    fn items(&mut self, depth: usize, in_brackets: bool) -> Result<Vec<Tree>, Stop> {
        let mut items = Vec::new();
        while let Some(start) = self.next()? {
            items.push(self.tree(start, depth, in_brackets)?);
        }
        Ok(items)
    }

    fn entries(&mut self, depth: usize, in_brackets: bool) -> Result<Entries, Stop> {
        let (mut written, mut merged) = (Entries::new(), Entries::new());
        while let Some(start) = self.next()? {
            let line = start.1.start.line();
            let key = match &start.0 {
                Event::Scalar(key, ScalarStyle::Plain, _, None) if key == "<<" => None,
                _ => Some(self.rules.key(self.tree(start, depth, in_brackets)?, &written)?),
            };
            let Some(start) = self.next()? else { break };
            let value = self.tree(start, depth, in_brackets)?;
            match key {
                Some((key, position)) => drop(written.insert(key, value.placed_at(position))),
                None => merged.extend(to_merge(value, &written).map_err(|it| Error::at(line, it))?),
            }
        }
        merged.append(&mut written);
        Ok(merged)
    }

    fn tree(
        &mut self,
        (event, span): (Event, Span),
        depth: usize,
        in_brackets: bool,
    ) -> Result<Tree, Stop> {
        let position = Position { line: span.start.line(), column: span.start.col() };
        let here = |cause: String| Error::at(position.line, cause);
        let (tree, anchor) = match event {
            Event::Scalar(content, style, anchor, tag) => {
                if style == ScalarStyle::Plain {
                    if scalar::hides_syntax(&content) {
                        return Err(here(NO_BREAK_ADVICE.into()).into());
                    }
                    if in_brackets
                        && let Some(respelling) = dialect::of_unquoted(self.text, &content, span)
                    {
                        return Err(Stop::Respell(respelling));
                    }
                }
                let value = scalar_value(&content, style, tag.as_deref()).map_err(here)?;
                (self.rules.scalar(value, position)?, anchor)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => {
                return Err(too_deep(position.line).into());
            }
            Event::SequenceStart(style, anchor, tag) => {
                check_collection_tag(tag.as_deref(), "seq").map_err(here)?;
                (
                    Tree::list(
                        self.items(depth + 1, style == StructureStyle::Flow || in_brackets)?,
                        position,
                    ),
                    anchor,
                )
            }
            Event::MappingStart(style, anchor, tag) => {
                check_collection_tag(tag.as_deref(), "map").map_err(here)?;
                (
                    Tree::map(
                        self.entries(depth + 1, style == StructureStyle::Flow || in_brackets)?,
                        position,
                    ),
                    anchor,
                )
            }
            alias => {
                let target = alias.alias_id().and_then(|anchor| self.anchors.get(&anchor));
                let target = target.ok_or_else(|| {
                    here("this alias is inside the value that it refers to".into())
                })?;
                self.copied.count(&target.value, depth, position.line)?;
                return Ok(target.clone().placed_at(position));
            }
        };
        // Anchors are numbered from 1.
        if anchor != 0 {
            self.copied.count(&tree.value, depth, position.line)?;
            self.anchors.insert(anchor, tree.clone());
        }
        Ok(tree)
    }
}

/// What `<<` brings in. Of a list of maps, the first that has a key gives its value.
fn to_merge(source: Tree, above: &Entries) -> Result<Entries, String> {
    let maps = match source.value {
        Value::Array(items) => items.into_iter().zip(source.layout.parts).collect(),
        single => vec![(single, source.layout)],
    };
    let mut entries = Entries::new();
    for (value, layout) in maps.into_iter().rev() {
        let map = Tree { value, layout }.into_entries();
        entries.extend(map.ok_or("`<<` merges a map or a list of maps, as in `<<: *defaults`")?);
    }
    // kubectl lets `<<` overwrite the keys above it, and the YAML standard says the opposite.
    match entries.iter().find(|(key, it)| above.get(*key).is_some_and(|own| own.value != it.value))
    {
        None => Ok(entries),
        Some((key, _)) => Err(format!(
            "`<<` brings in `{}`, which is also set above it, and tools disagree on which wins; \
             move `<<` to the top of the map",
            key.escape_debug()
        )),
    }
}

/// What anchors and aliases have copied so far. It is counted before each copy is made.
#[derive(Default)]
struct Copied {
    values: usize,
    bytes: usize,
}

impl Copied {
    fn count(&mut self, value: &Value, depth: usize, line: usize) -> Result<(), Error> {
        self.values += 1;
        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return Err(too_deep(line)),
            Value::Array(items) => {
                items.iter().try_for_each(|item| self.count(item, depth + 1, line))?
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    self.bytes += key.len();
                    self.count(entry, depth + 1, line)?;
                }
            }
            Value::String(text) => self.bytes += text.len(),
            _ => {}
        }
        if self.values > MAX_ALIASED_VALUES || self.bytes > MAX_ALIASED_BYTES {
            let mebibytes = MAX_ALIASED_BYTES >> 20;
            let message = format!(
                "aliases expand to more than the limit of {MAX_ALIASED_VALUES} values or \
                 {mebibytes} MiB; use fewer, or split the file"
            );
            return Err(Error::at(line, message));
        }
        Ok(())
    }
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

fn explain(text: &str, error: &ScanError) -> Error {
    // An error at the very end is reported on the line after the last.
    let line = error.marker().line().clamp(1, text.lines().count().max(1));
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let indentation = &source[..source.len() - source.trim_start().len()];
    let advice = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(line),
        _ if indentation.contains('\t') => "indent with spaces, not tabs",
        _ if source.contains('\u{a0}') => NO_BREAK_ADVICE,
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
    Error::at(line, format!("not valid YAML: {}; {advice}", error.info()))
}
