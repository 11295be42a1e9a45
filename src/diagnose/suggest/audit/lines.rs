//! Reading a line at a time, in pieces of limited size, since an export can be one endless line.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

const MAX_PIECE_BYTES: u64 = 1 << 20;
/// An event at level `RequestResponse` holds two objects.
pub(super) const MAX_RECORD_BYTES: usize = 32 << 20;

pub(super) struct Lines<'a, R> {
    input: R,
    piece: Vec<u8>,
    taken: usize,
    ends_line: bool,
    number: u64,
    has_named_member: bool,
    allowance: &'a Allowance,
}

/// How many more bytes a parser may take. It keeps a whole string in memory, however long that is.
#[derive(Default)]
pub(super) struct Allowance(Cell<usize>);

impl Allowance {
    /// For the next record.
    pub(super) fn renew(&self) {
        self.0.set(MAX_RECORD_BYTES);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

impl<'a, R: BufRead> Lines<'a, R> {
    pub(super) fn new(input: R, allowance: &'a Allowance) -> Self {
        Self {
            input,
            piece: Vec::new(),
            taken: 0,
            ends_line: true,
            number: 0,
            has_named_member: false,
            allowance,
        }
    }

    /// Reads the next piece if this one is used up. False at the end of the input.
    pub(super) fn fill(&mut self) -> io::Result<bool> {
        if self.rest().is_empty() {
            self.piece.clear();
            self.taken = 0;
            let mut input = self.input.by_ref().take(MAX_PIECE_BYTES);
            let size = input.read_until(b'\n', &mut self.piece)? as u64;
            self.number += u64::from(self.ends_line && size > 0);
            self.ends_line = self.piece.ends_with(b"\n") || size < MAX_PIECE_BYTES;
            self.has_named_member = self.has_named_member || names_member(&self.piece);
        }
        Ok(!self.rest().is_empty())
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Whether any line so far has named a member that only audit events have.
    pub(super) fn has_named_member(&self) -> bool {
        self.has_named_member
    }

    pub(super) fn piece(&self) -> &[u8] {
        &self.piece
    }

    /// What is left of the piece.
    pub(super) fn rest(&self) -> &[u8] {
        self.piece.get(self.taken..).unwrap_or_default()
    }

    pub(super) fn ends_line(&self) -> bool {
        self.ends_line
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.taken += bytes;
    }

    pub(super) fn skip_line(&mut self) -> io::Result<()> {
        self.taken = self.piece.len();
        if !std::mem::replace(&mut self.ends_line, true) {
            self.input.skip_until(b'\n')?;
        }
        Ok(())
    }
}

fn names_member(piece: &[u8]) -> bool {
    let text = String::from_utf8_lossy(piece);
    text.contains("auditID") || text.contains("requestReceivedTimestamp")
}

impl<R: BufRead> Read for Lines<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance.is_spent() {
            return Err(io::Error::other("a record has more than 32 MiB"));
        }
        self.fill()?;
        let size = self.rest().read(buffer)?;
        self.skip(size);
        self.allowance.0.update(|left| left.saturating_sub(size));
        Ok(size)
    }
}
