//! What is wrong with a file, and what its author probably meant.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub file: String,
    /// Counted from 1. Absent when the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
}

impl Error {
    /// About a file as a whole.
    pub fn new(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line: None, message: message.into() }
    }

    /// For a parser, whose caller names the file.
    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new("", message) }
    }
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Longer than any real key, and it keeps the quadratic comparison cheap.
    const LONGEST: usize = 256;
    if word.len() > LONGEST {
        return None;
    }
    let fold = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = fold(word);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let folded = fold(candidate);
            let distance = strsim::damerau_levenshtein(&word, &folded);
            let shortened = word.len().min(folded.len()) >= 4
                && (folded.starts_with(&word) || word.starts_with(&folded));
            (distance <= (word.len().max(folded.len()) / 3).max(1) || shortened)
                .then_some((distance, candidate))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Says that `word` is not a valid `noun`, and which one was probably meant.
pub(crate) fn unknown(noun: &str, word: &str, valid: &[&str]) -> String {
    let word_shown = word.escape_debug();
    match nearest(word, valid.iter().copied()) {
        Some(meant) => format!("unknown {noun} `{word_shown}`; did you mean `{meant}`?"),
        None if valid.is_empty() => format!("unknown {noun} `{word_shown}`"),
        None => {
            format!("unknown {noun} `{word_shown}`; the valid {noun}s are `{}`", valid.join("`, `"))
        }
    }
}
