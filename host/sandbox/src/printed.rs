//! Turns what a guest writes to its standard streams into lines of the call's log.

use std::collections::VecDeque;

use windlass_model::{Call, Level};

use crate::trap::reported_panic;

/// A longer line is logged in pieces.
const MAX_LINE_BYTES: usize = 16 << 10;
/// Kept apart from the log, which may be full by the time that the guest crashes.
const STDERR_TAIL_BYTES: usize = 2048;

#[derive(Default)]
pub struct Printed {
    stdout: Line,
    stderr: Line,
    stderr_tail: VecDeque<u8>,
}

impl Printed {
    pub fn stdout(&mut self, bytes: &[u8], call: &mut Call) {
        self.stdout.write(bytes, Level::Info, call);
    }

    pub fn stderr(&mut self, bytes: &[u8], call: &mut Call) {
        // What follows an SDK's report is its interpreter going down.
        if reported_panic(call).is_some() {
            return;
        }
        self.stderr.write(bytes, Level::Warn, call);
        self.stderr_tail.extend(&bytes[bytes.len().saturating_sub(STDERR_TAIL_BYTES)..]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }

    /// Logs unfinished lines, and returns the end of stderr.
    pub fn finish(mut self, call: &mut Call) -> String {
        self.stdout.end(Level::Info, call);
        self.stderr.end(Level::Warn, call);
        String::from_utf8_lossy(self.stderr_tail.make_contiguous()).into_owned()
    }
}

#[derive(Default)]
struct Line(Vec<u8>);

impl Line {
    fn write(&mut self, bytes: &[u8], level: Level, call: &mut Call) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.0.len() >= MAX_LINE_BYTES {
                self.end(level, call);
            }
        }
    }

    fn end(&mut self, level: Level, call: &mut Call) {
        let text = self.0.trim_ascii_end();
        if !text.is_empty() {
            call.log(level, &String::from_utf8_lossy(text));
        }
        self.0.clear();
    }
}
