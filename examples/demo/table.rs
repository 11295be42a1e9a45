//! The outcomes side by side.

use crate::play::Outcome;

pub fn print(titles: &[&str], without: &[Outcome], with: &[Outcome]) {
    let width = titles
        .iter()
        .map(|title| title.len())
        .max()
        .unwrap_or_default();
    let row =
        |title: &str, left: &str, right: &str| println!("{title:width$}   {left:18}   {right}");
    row("", "without deconflict", "with deconflict");
    for ((title, without), with) in titles.iter().zip(without).zip(with) {
        row(title, &cell(without), &cell(with));
        for warning in &with.warnings {
            println!("  {warning}");
        }
    }
}

fn cell(outcome: &Outcome) -> String {
    let mark = if outcome.is_right { "" } else { "WRONG: " };
    format!("{mark}{}", outcome.text)
}
