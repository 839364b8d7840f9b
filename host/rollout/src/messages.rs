//! How statuses name and count objects.

use windlass_model::status::ObjectNote;
use windlass_model::{PrimaryKey, Program, text};

/// How many objects a status lists. It keeps a `PluginStatus` to a few kilobytes.
pub const LISTED: usize = 10;
/// The longest message about one object.
const NOTE_BYTES: usize = 600;

pub fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn note(object: String, reason: &str, message: &str) -> ObjectNote {
    let message = text::clip(&text::one_line(message), NOTE_BYTES);
    ObjectNote { object, reason: reason.to_owned(), message }
}

pub fn primary_name(program: &Program, key: &PrimaryKey) -> String {
    key.reference(&program.manifest).map_or_else(|| "the cluster".to_owned(), |it| it.to_string())
}
