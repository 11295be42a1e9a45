//! From what a terminal or a log shows to one line of words.

/// Narrower text was not wrapped by a terminal.
const MIN_WIDTH: usize = 40;
/// A line may hold any number of `[`, so the search for each one's end has to stop.
const MAX_LABEL_BYTES: usize = 256;
/// These begin a line of their own, also after one that is full by chance.
const OPENINGS: [&str; 6] = [
    "- .",
    "conflicts with",
    "Apply failed",
    "Error: ",
    "Please review",
    "level=",
];

/// The text as wrapped between words, and as a terminal wraps it, in the midst of them.
pub(super) fn readings(text: &str) -> [String; 2] {
    let mut plain = String::with_capacity(text.len());
    for line in text.lines() {
        plain.extend(anstream::adapter::strip_str(line.trim_end_matches('\r')));
        plain.push('\n');
    }
    let width = |line: &str| line.chars().count();
    let widest = plain.lines().map(width).max().unwrap_or(0);
    // Any text has a longest line. A wrapped one has several, or is as wide as terminals usually are.
    let mut full = (plain.lines().filter(|line| width(line) == widest)).map(without_prefix);
    let has_several = full.next().is_some_and(|first| full.any(|it| it != first));
    let may_be_wrapped = |next: &str| has_several || (widest % 20 == 0 && !next.contains(' '));
    [false, true].map(|is_cut_anywhere| {
        let (mut joined, mut continues) = (String::with_capacity(text.len()), false);
        let mut last_word = 0;
        for (line, next) in plain.lines().zip(plain.lines().skip(1).chain([""])) {
            let own = if continues {
                line
            } else {
                without_prefix(line).trim_start()
            };
            if let Some(space) = own.trim_end().rfind(' ') {
                last_word = joined.len() + space + 1;
            }
            joined.push_str(own);
            continues = widest >= MIN_WIDTH
                && width(line) == widest
                && !is_opening(next)
                && (is_cut_anywhere || (may_be_wrapped(next) && splits_field(line, next)));
            if !continues {
                let word = joined[last_word..].trim_end();
                if breaks_at_segment(word, without_prefix(next).trim_start()) {
                    joined.truncate(last_word + word.len());
                } else {
                    joined.push(' ');
                    last_word = joined.len();
                }
            }
        }
        // Ansible also prints the output as a JSON list of its lines.
        let joined = unescaped(&joined.replace("\", \"", " "));
        let joined = anstream::adapter::strip_str(&joined).to_string();
        let mut words = String::with_capacity(joined.len());
        words.extend(joined.split_whitespace().flat_map(|word| [word, " "]));
        words.pop();
        words
    })
}

fn is_opening(line: &str) -> bool {
    OPENINGS.iter().any(|words| line.starts_with(words))
}

/// Browsers and chats break a long field at a dot or a bracket, whatever the width of the line.
fn breaks_at_segment(word: &str, next: &str) -> bool {
    let is_step = |rest: &str| rest.starts_with(|it: char| it.is_ascii_alphabetic());
    let follows_dot = word.ends_with('.')
        && next.starts_with(|it: char| it.is_ascii_lowercase())
        && !is_opening(next)
        && !first_word(next).0.ends_with(':');
    word.starts_with('.')
        && !word.ends_with("\\n-")
        && !word.ends_with("...")
        && (follows_dot
            || next.strip_prefix('.').is_some_and(is_step)
            || next.starts_with("[name="))
}

/// Half a field would still look like one.
fn splits_field(line: &str, next: &str) -> bool {
    let last = line.rsplit(' ').next().unwrap_or_default();
    let first = next.split(' ').next().unwrap_or_default();
    last.starts_with('.')
        && !last.ends_with("\\n-")
        && first.starts_with(|it: char| it.is_ascii_lowercase() || "._[]\"=".contains(it))
        && !first.ends_with(':')
}

/// Drops what log viewers put before each line: times, `[labels]`, `name |` and the edges of boxes.
fn without_prefix(line: &str) -> &str {
    let is_time = |word: &str| {
        word.starts_with(|it: char| it.is_ascii_digit())
            && word.matches([':', '-', '/']).count() >= 2
            && word
                .chars()
                .all(|it| it.is_ascii_digit() || ":-/.,+TZ".contains(it))
    };
    // GitHub's logs have the job and the step in columns before the time.
    let columns = line.splitn(3, '\t').nth(2);
    let mut rest = columns
        .filter(|rest| rest.split(' ').next().is_some_and(is_time))
        .unwrap_or(line);
    loop {
        let label = rest.trim_start().strip_prefix('[').and_then(|it| {
            let end = it[..it.floor_char_boundary(MAX_LABEL_BYTES)].find(']')?;
            Some((&it[..end], &it[end + 1..]))
        });
        if let Some((_, after)) = label.filter(|(label, _)| !label.contains('=')) {
            rest = after;
            continue;
        }
        let (word, after) = first_word(rest);
        let is_edge = !word.contains(|it: char| it.is_alphanumeric() || "-*•.[\"\\:".contains(it));
        let is_stream = matches!(word, "stderr" | "stdout" | "F") || first_word(after).0 == "|";
        if word.is_empty() || !(is_edge || is_stream || is_time(word)) {
            return rest;
        }
        rest = after;
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

/// A logger escapes a message once for each layer of quotes around it.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.strip_prefix('u').and_then(|digits| digits.get(..4));
        let code = code.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        let (character, rest) = match (code, piece.strip_prefix(['n', 'r', 't'])) {
            (Some(character), _) => (Some(character), &piece[5..]),
            (None, Some(rest)) => (Some(' '), rest),
            (None, None) => (None, piece),
        };
        plain.extend(character);
        plain.push_str(rest);
    }
    plain
        .replace(['“', '”'], "\"")
        .replace(['\u{200b}', '\u{feff}', '│'], "")
}
