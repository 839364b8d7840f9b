//! What commands print: text or JSON on standard output, progress and warnings on standard error.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use windlass_model::text::one_line;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct OutputArgs {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_enum, default_value_t)]
    format: Format,
}

impl OutputArgs {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Prints `report` as JSON, or else `text`.
    pub fn show(&self, report: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.is_json() { print_json(report) } else { print(&text()) }
    }
}

/// Prints `text`, ended by a newline. A reader that has left, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let mut stdout = std::io::stdout().lock();
    match write!(stdout, "{text}{newline}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(report: &impl Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(report)?)
}

/// Says what is happening. Losing it must not stop the work, so errors are ignored.
pub fn progress(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", one_line(&message.to_string()));
}

pub fn warn(message: impl Display) {
    let label = Colour::Yellow.on(&std::io::stderr(), "warning:");
    let _ = writeln!(std::io::stderr(), "{label} {}", one_line(&message.to_string()));
}

#[derive(Clone, Copy, Debug)]
pub enum Colour {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Colour {
    /// `text` in this colour, if standard output shows colours.
    pub fn paint(self, text: impl Display) -> String {
        self.on(&std::io::stdout(), text)
    }

    fn on(self, stream: &impl IsTerminal, text: impl Display) -> String {
        if shows_colour(stream) {
            format!("\x1b[{}m{text}\x1b[0m", self as u8)
        } else {
            text.to_string()
        }
    }
}

/// Whether the stream is a terminal whose user has not set `NO_COLOR`.
pub fn shows_colour(stream: &impl IsTerminal) -> bool {
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !refused && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Rows of equal length in aligned columns, as kubectl prints them.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        text += cells.join("   ").trim_end();
        text.push('\n');
    }
    text
}

/// Such as `1 object` or `3 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The result of a command that compares, with the exit codes of `kubectl diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    None = 0,
    Found = 1,
    Trouble = 2,
}

impl Difference {
    /// Prints an error itself, since the usual exit code for one would read as a difference.
    pub fn exit_code(result: Result<Self>) -> ExitCode {
        let difference = result.unwrap_or_else(|error| {
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            Self::Trouble
        });
        ExitCode::from(difference as u8)
    }
}
