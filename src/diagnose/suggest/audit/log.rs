//! Streaming the events of an audit log, in constant memory.

use std::io::{self, BufRead, Read};

use serde::de::{
    DeserializeSeed as _, IgnoredAny,
    value::{self, MapDeserializer},
};
use serde_json::Deserializer;

use super::{
    envelope::Sink,
    event::Event,
    lines::{Allowance, Lines},
    text,
};
use crate::diagnose::suggest::message::{APPLY_FAILED, STALE};

/// One of these is in the header of the CSV that Logs Insights or Log Analytics exports.
const CSV_COLUMNS: [&str; 3] = ["@message", "log_s", "ResponseStatus"];

/// How the reading went. Damage does not end it, since the rest of a log is still evidence.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) events: u64,
    /// Whether there was nothing but white space.
    pub(crate) is_blank: bool,
    /// Records that are no audit events, and the line of the first.
    pub(crate) unreadable: u64,
    pub(crate) first_unreadable_line: Option<u64>,
    /// The first line of plain words, such as a heading. It cannot be what is left of an event.
    pub(crate) first_remark_line: Option<u64>,
    /// A log that is being written often ends in half a line.
    pub(crate) unfinished_line: Option<u64>,
    pub(crate) has_more_pages: bool,
    /// Whether the text has the words of audit events, even if none could be read.
    pub(crate) mentions_events: bool,
    /// What ended the reading before the end of the input.
    pub(crate) interruption: Option<io::Error>,
    /// The first line before any event that tells of a 409. People mistake a client's log for an audit log.
    pub(crate) first_conflict_line: Option<u64>,
}

struct Scan<'a, R> {
    lines: Lines<'a, R>,
    sink: Sink<'a>,
    allowance: &'a Allowance,
    reading: Reading,
}

/// Calls `visit` for each event. They may stand one to a line, after a prefix as `kubectl logs`
/// adds it, indented as `jq` prints them, in an array, in an `EventList` or in a cloud's export.
pub(crate) fn read(input: impl Read, mut visit: impl FnMut(&Event)) -> Reading {
    let allowance = Allowance::default();
    let text = match text::open(input) {
        Ok(text) => text,
        Err(error) => {
            return Reading {
                interruption: Some(error),
                ..Reading::default()
            };
        }
    };
    let mut scan = Scan {
        lines: Lines::new(text, &allowance),
        sink: Sink::new(&mut visit, &allowance),
        allowance: &allowance,
        reading: Reading {
            is_blank: true,
            ..Reading::default()
        },
    };
    let interruption = scan.all().err();
    Reading {
        events: scan.sink.events,
        has_more_pages: scan.sink.has_more_pages
            || scan.sink.total > scan.sink.events + scan.reading.unreadable,
        mentions_events: scan.lines.has_named_member(),
        interruption,
        ..scan.reading
    }
}

impl<R: BufRead> Scan<'_, R> {
    fn all(&mut self) -> io::Result<()> {
        self.lines.fill()?;
        if is_csv_header(self.lines.piece()) {
            self.reading.is_blank = false;
            return self.csv_rows();
        }
        while self.lines.fill()? {
            self.note_conflict();
            let rest = self.lines.rest();
            self.reading.is_blank &= rest.trim_ascii().is_empty();
            // The items of an outermost array count as records, so damage to one spares the others.
            let is_punctuation = |byte: &u8| byte.is_ascii_whitespace() || b"[],".contains(byte);
            let start = match rest.iter().position(|byte| !is_punctuation(byte)) {
                None => {
                    self.lines.skip(rest.len());
                    continue;
                }
                Some(_) if is_klog_message(rest) => None,
                Some(start) if matches!(rest.get(start), Some(b'"' | b'{')) => Some(start),
                Some(_) => object_after_prefix(rest),
            };
            match start {
                Some(start) => {
                    self.lines.skip(start);
                    self.json_record()?;
                }
                None => self.skip_text()?,
            }
        }
        Ok(())
    }

    fn skip_text(&mut self) -> io::Result<()> {
        let line = self.lines.number();
        if looks_like_remains(self.lines.rest()) || !self.lines.ends_line() {
            self.reading.add_unreadable(1, line);
        } else {
            self.reading.first_remark_line.get_or_insert(line);
        }
        self.lines.skip_line()
    }

    fn json_record(&mut self) -> io::Result<()> {
        let line = self.lines.number();
        let rest = self.lines.rest();
        // A record is kept to its line unless that plainly goes on, so half a line cannot swallow the next.
        let goes_on = matches!(rest.trim_ascii_end().last(), Some(b'{' | b'[' | b','));
        let is_last_of_many = line > 1 && self.lines.ends_line() && !rest.ends_with(b"\n");
        let outcome = if goes_on || !self.lines.ends_line() {
            let mut json = Deserializer::from_reader(&mut self.lines);
            self.sink.next_record().deserialize(&mut json)
        } else {
            let mut json = Deserializer::from_slice(rest);
            let outcome = self.sink.next_record().deserialize(&mut json);
            let size = json.into_iter::<IgnoredAny>().byte_offset();
            self.lines.skip(size);
            outcome
        };
        self.note_conflict();
        let strays = std::mem::take(&mut self.sink.strays);
        self.reading.add_unreadable(strays, line);
        match outcome {
            Ok(is_known) => {
                self.reading.add_unreadable(u64::from(!is_known), line);
                return Ok(());
            }
            Err(error) if error.is_io() && !self.allowance.is_spent() => return Err(error.into()),
            Err(error) if error.is_eof() && is_last_of_many => {
                self.reading.unfinished_line = Some(line)
            }
            Err(_) => self.reading.add_unreadable(1, self.lines.number()),
        }
        self.lines.skip_line()
    }

    fn csv_rows(&mut self) -> io::Result<()> {
        self.allowance.renew();
        let mut table = csv::ReaderBuilder::new()
            .flexible(true)
            .from_reader(&mut self.lines);
        let header = table.headers()?.clone();
        for row in table.records() {
            let row = row?;
            let cells = MapDeserializer::<_, value::Error>::new(header.iter().zip(&row));
            let is_known = self.sink.next_record().deserialize(cells).unwrap_or(false);
            let line = row.position().map_or(0, csv::Position::line);
            self.reading.add_unreadable(u64::from(!is_known), line);
        }
        Ok(())
    }

    fn note_conflict(&mut self) {
        if self.sink.events == 0 && self.reading.first_conflict_line.is_none() {
            let line = String::from_utf8_lossy(self.lines.piece());
            let has_conflict = [STALE, APPLY_FAILED].iter().any(|it| line.contains(it));
            self.reading.first_conflict_line = has_conflict.then(|| self.lines.number());
        }
    }
}

impl Reading {
    fn add_unreadable(&mut self, records: u64, line: u64) {
        if records > 0 {
            self.unreadable += records;
            self.first_unreadable_line.get_or_insert(line);
        }
    }
}

/// logcli puts labels such as `{job="audit"}` before a line, so a brace that a key follows goes first.
fn object_after_prefix(line: &[u8]) -> Option<usize> {
    let mut braces = (0..line.len()).filter(|&index| line[index] == b'{');
    let first = braces.clone().next();
    let has_key = |&index: &usize| matches!(line[index + 1..].trim_ascii_start(), [] | [b'"', ..]);
    braces.find(has_key).or(first)
}

/// An API server that logs events to standard output mixes its own messages with them. Those start
/// like `I0102 15:04:05`, perhaps after a prefix, and may quote any JSON.
fn is_klog_message(line: &[u8]) -> bool {
    let is_header = |start: &[u8]| match start {
        [b'I' | b'W' | b'E' | b'F', date @ .., b' ', _, _, b':'] => {
            date.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    let prefix = line.split(|byte| b"{\"".contains(byte)).next();
    prefix.is_some_and(|prefix| prefix.windows(9).any(is_header))
        && !contains_any(line, &[r#""auditID":"#, r#""verb":"#])
}

/// Whether a line in which no record starts has the punctuation of JSON. A quote alone is prose.
fn looks_like_remains(line: &[u8]) -> bool {
    let closes_object = matches!(line.trim_ascii_end(), [.., b'}'] | [.., b'}', b',' | b']']);
    !is_klog_message(line)
        && (closes_object || contains_any(line, &["\":\"", "\": \"", "\":[", "\",\"", "\"}"]))
}

fn contains_any(line: &[u8], parts: &[&str]) -> bool {
    let line = String::from_utf8_lossy(line);
    parts.iter().any(|part| line.contains(part))
}

fn is_csv_header(line: &[u8]) -> bool {
    let is_known = |name: &str| CSV_COLUMNS.contains(&name);
    !line.contains(&b'{')
        && csv::Reader::from_reader(line)
            .headers()
            .is_ok_and(|header| header.iter().any(is_known))
}

#[cfg(test)]
mod tests {
    use std::io::Write as _;

    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::{super::lines::MAX_RECORD_BYTES, *};

    const EVENT: &str = r#"{"verb":"get","user":{"username":"zoë"}}"#;

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_way_to_save_two_events_gives_two() {
        let event: serde_json::Value = serde_json::from_str(EVENT).unwrap();
        let lines = format!("{EVENT}\n{EVENT}\n");
        let marked = format!("\u{feff}{event:#}\r\n\r\n{event:#}");
        for bytes in [
            lines.clone().into_bytes(),
            [gzip(EVENT), gzip("\n"), gzip(EVENT)].concat(),
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("node-1 {EVENT}\nnode-2 {EVENT}").into_bytes(),
            format!("{}", json!([event, event])).into_bytes(),
            format!("{:#}", json!([event, event])).into_bytes(),
            format!(
                "{:#}",
                json!({"kind": "EventList", "items": [event, event]})
            )
            .into_bytes(),
        ] {
            let reading = read(bytes.as_slice(), |event| assert_eq!(event.user(), "zoë"));
            assert_eq!((reading.events, reading.unreadable), (2, 0), "{reading:?}");
            assert!(reading.interruption.is_none());
        }
    }

    #[test]
    fn wrappers_nest_only_so_deep() {
        let nested = |depth| {
            format!(
                "{}{EVENT}{}",
                r#"{"data":"#.repeat(depth),
                "}".repeat(depth)
            )
        };
        for (depth, events) in [(12, 1), (13, 0), (100_000, 0)] {
            let reading = read(nested(depth).as_bytes(), |_| {});
            assert_eq!((reading.events, reading.unreadable), (events, 1 - events));
        }
    }

    #[test]
    fn damage_is_counted_and_passed_over() {
        let endless = "x".repeat(MAX_RECORD_BYTES + 5);
        let log = format!("{EVENT}\n{{\"verb\":\n{endless}\n{{\"kind\":\"Pod\"}}\n{EVENT}\n");
        let reading = read(log.as_bytes(), |_| {});
        assert_eq!(
            (
                reading.events,
                reading.unreadable,
                reading.first_unreadable_line
            ),
            (2, 3, Some(2))
        );
    }

    #[test]
    fn only_the_remains_of_an_event_are_damage() {
        for (line, damaged) in [
            (r#"I0102 15:04:05.000001 1 a.go:1] "Starting" name="x""#, 0),
            (
                r#"[pod/a] E0102 15:04:05.1 1 a.go:1] failed: &Status{Code:500}"#,
                0,
            ),
            (
                r#"W0102 15:04:05.1 1 a.go:1] cannot reach {"Addr":"etcd"}"#,
                0,
            ),
            (r#"Trace[1]: ---"Objects listed" 500ms"#, 0),
            (r#"ion.k8s.io/decision":"allow"}}"#, 1),
            (r#"I0102 15:04:05.1 1 a.go:1] {"auditID":"a","ver"#, 1),
        ] {
            let reading = read(format!("{EVENT}\n{line}\n{EVENT}\n").as_bytes(), |_| {});
            assert_eq!((reading.events, reading.unreadable), (2, damaged), "{line}");
        }
    }

    #[test]
    fn a_quoted_comma_does_not_divide_a_csv_header() {
        assert!(is_csv_header(b"\"a,b\",\"@message\"\r\n"));
        assert!(!is_csv_header(b"\"a,@message\",b\n"));
    }

    #[test]
    fn an_export_may_outgrow_a_record_but_no_record_may() {
        let item =
            json!({"message": EVENT, "padding": "x".repeat(MAX_RECORD_BYTES / 10)}).to_string();
        let export = format!(r#"{{"events":[{}]}}"#, vec![item; 12].join(","));
        assert!(export.len() > MAX_RECORD_BYTES);
        let endless = format!(r#"{{"message":"{}"}}"#, "x".repeat(MAX_RECORD_BYTES));
        let reading = read(format!("{export}\n{endless}\n{EVENT}").as_bytes(), |_| {});
        assert_eq!((reading.events, reading.unreadable), (13, 1));
    }

    #[test]
    fn a_cut_archive_keeps_what_came_before() {
        let whole = gzip(&format!("{EVENT}\n"));
        let reading = read(&[whole.as_slice(), &whole[..15]].concat()[..], |_| {});
        assert_eq!(reading.events, 1);
        assert!(reading.interruption.is_some());
    }
}
