//! The manual is true: its commands run, its references match the code, and its links lead somewhere.

mod links;
mod moving;
mod reader;
mod reference;
mod schema_tables;
mod shell;
mod tutorial;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// The text from one second-level heading up to another.
fn sections(page: &str, Range { start, end }: Range<&str>) -> String {
    let (_, rest) = page.split_once(&format!("\n## {start}\n")).expect(start);
    rest.split_once(&format!("\n## {end}\n")).expect(end).0.into()
}

/// The language and text of each code block.
fn code_blocks(markdown: &str) -> Vec<(String, String)> {
    let mut events = Parser::new(markdown);
    let mut blocks = Vec::new();
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else { continue };
        let language = match kind {
            CodeBlockKind::Fenced(language) => language.into_string(),
            CodeBlockKind::Indented => String::new(),
        };
        let text = events.by_ref().map_while(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        blocks.push((language, text.collect()));
    }
    blocks
}

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
