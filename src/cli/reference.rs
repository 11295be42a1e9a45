//! Keeps `docs/cli.md` in step with the flags. `UPDATE_GENERATED=1 cargo test --lib reference` rewrites it.

use std::fmt::Write as _;
use std::{env, fs};

use clap::{Arg, Command, CommandFactory as _};

use super::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");
const MARKER: &str =
    "<!-- The rest is generated: UPDATE_GENERATED=1 cargo test --lib reference -->\n";

fn commands() -> Vec<Command> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    cli.get_subcommands().cloned().collect()
}

fn section(mut command: Command) -> String {
    let usage = command.render_usage().to_string();
    let about = command
        .get_long_about()
        .or(command.get_about())
        .unwrap()
        .to_string();
    let about = about.replacen("\n\n", ".\n\n", 1);
    let mut text = format!(
        "\n## {}\n\n{}.\n\n",
        command.get_name(),
        about.trim_end_matches('.')
    );
    writeln!(
        text,
        "```text\n{usage}\n\n{}\n```",
        command.get_after_help().unwrap()
    )
    .unwrap();
    let shown = command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help");
    let rows: String = shown.map(row).collect();
    if !rows.is_empty() {
        write!(text, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    text
}

fn row(argument: &Arg) -> String {
    let short = argument
        .get_short()
        .map(|letter| format!("-{letter}, "))
        .unwrap_or_default();
    let help = argument
        .get_long_help()
        .or(argument.get_help())
        .unwrap()
        .to_string();
    let mut meaning = format!(
        "{}.",
        help.replace("\n\n", ". ")
            .replace(".. ", ". ")
            .trim_end_matches('.')
    );
    let mut add = |label: &str, values: Vec<String>| {
        if !values.is_empty() {
            write!(meaning, " {label} `{}`.", values.join("`, `")).unwrap();
        }
    };
    let text = |value: &std::ffi::OsStr| value.to_string_lossy().into_owned();
    if argument.get_action().takes_values() {
        add(
            "One of",
            argument
                .get_possible_values()
                .iter()
                .map(|value| value.get_name().to_owned())
                .collect(),
        );
        add(
            "Default:",
            argument
                .get_default_values()
                .iter()
                .map(|value| text(value))
                .collect(),
        );
    }
    add(
        "Variable:",
        argument.get_env().into_iter().map(text).collect(),
    );
    format!(
        "| `{short}{argument}` | {} |\n",
        meaning.replace('|', "\\|").replace('\n', " ")
    )
}

#[test]
fn the_page_matches_the_flags() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARKER).expect("the page has its marker");
    let sections: String = commands().into_iter().map(section).collect();
    let expected = format!("{introduction}{MARKER}{sections}");
    if env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(PAGE, expected).unwrap();
    } else {
        assert!(
            page == expected,
            "docs/cli.md has drifted: UPDATE_GENERATED=1 cargo test --lib reference"
        );
    }
}

#[test]
fn every_command_shows_an_example() {
    for command in commands() {
        let example = format!("deconflict {}", command.get_name());
        let help = command.get_after_help().map(ToString::to_string);
        assert!(
            help.is_some_and(|help| help.contains(&example)),
            "{example}"
        );
    }
}
