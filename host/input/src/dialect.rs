//! Where kubectl's YAML 1.1 and the parser's YAML 1.2 part ways. The parser shows the place, and
//! the text there is spelt again so that both read it as kubectl does. Lines keep their numbers.

use std::ops::Range;

use granit_parser::{ErrorKind, Parser, ScanError, Span};

pub(super) struct Respelling {
    pub range: Range<usize>,
    pub text: String,
}

impl Respelling {
    fn space_at(at: usize) -> Self {
        Self { range: at..at, text: " ".into() }
    }

    fn quoted(text: &str, range: Range<usize>, content: &str) -> Self {
        let lines = "\n ".repeat(text[range.clone()].matches('\n').count());
        Self { text: serde_json::Value::from(content).to_string() + &lines, range }
    }
}

/// For text that the parser refuses and kubectl reads.
pub(super) fn of_error(text: &str, error: &ScanError) -> Option<Respelling> {
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    // `---# comment`
    let mut separators = text.match_indices("---#").map(|found| found.0).take_while(|it| *it <= at);
    if let Some(start) = separators.find(|it| *it == 0 || text[..*it].ends_with('\n')) {
        return Some(Respelling::space_at(start + "---".len()));
    }
    match error.kind() {
        // `[-f, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            Some(Respelling::quoted(text, at..at + 1, "-"))
        }
        // `"a"# comment`
        ErrorKind::CommentNotSeparated => Some(Respelling::space_at(at)),
        // `"it\'s"`, reported at the opening quote
        ErrorKind::UnknownQuotedScalarEscape => {
            let is_escape = |found: &usize| {
                rest[..*found].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0
            };
            let backslash = at + rest.match_indices(r"\'").map(|found| found.0).find(is_escape)?;
            Some(Respelling { range: backslash..backslash + 1, text: String::new() })
        }
        // Between brackets, indentation means nothing, so it may have tabs.
        ErrorKind::TabInBlockIndentation => {
            let start = text[..at].rfind('\n')? + 1;
            let end = text.len() - text[start..].trim_start_matches([' ', '\t']).len();
            let before = Parser::new_from_str(&text[..start]).find_map(Result::err)?;
            (matches!(before.kind(), ErrorKind::UnclosedFlowCollection { .. })
                && text[start..end].contains('\t'))
            .then(|| Respelling { range: start..end, text: " ".repeat(end - start) })
        }
        // `*name: value`
        _ => {
            let name = rest.strip_prefix('*')?;
            let length = name.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')?;
            (length > 0 && name[length..].starts_with(':'))
                .then(|| Respelling::space_at(at + 1 + length))
        }
    }
}

/// For unquoted text between brackets, which the parser reads without an error but otherwise.
pub(super) fn of_unquoted(text: &str, content: &str, span: Span) -> Option<Respelling> {
    let Range { start, end } = span.byte_range().filter(|range| !range.is_empty())?;
    // `[?a]` holds the key `a`.
    if content.starts_with('?') {
        return content
            .chars()
            .nth(1)
            .filter(|next| *next != ' ')
            .map(|_| Respelling::space_at(start + 1));
    }
    // The colon in `[a:, b]` belongs to the text.
    let after = text.get(end..)?;
    let colon = after.len() - after.trim_start_matches([' ', '\t', '\n']).len();
    let gap = Some(&after[..colon]).filter(|gap| !gap.contains('\n')).unwrap_or(" ");
    after[colon..]
        .strip_prefix(':')?
        .starts_with([',', ']', '}'])
        .then(|| Respelling::quoted(text, start..end + colon + 1, &format!("{content}{gap}:")))
}
