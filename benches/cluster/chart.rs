//! Draws writes a second against writers, as SVG.

use std::{fmt::Write as _, fs, path::Path};

const SERIES: [(&str, &str); 2] = [
    ("with deconflict", "#1a7f37"),
    ("retrying 10 ms apart", "#bc4c00"),
];
const LEFT: f64 = 70.0;
const WIDTH: f64 = 480.0;
const BOTTOM: f64 = 270.0;
const HEIGHT: f64 = 220.0;
const GRID_STEP: f64 = 200.0;

/// `points` are the writers, and the rate of each series.
pub fn save(points: &[(usize, [f64; 2])]) {
    let highest = points
        .iter()
        .flat_map(|(_, rates)| *rates)
        .fold(0.0, f64::max);
    let steps = (highest / GRID_STEP).ceil();
    let x = |index: usize| LEFT + WIDTH * (index as f64 + 0.5) / points.len() as f64;
    let y = |rate: f64| BOTTOM - HEIGHT * rate / (steps * GRID_STEP);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, words: &str| {
        format!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{words}</text>"#
        )
    };

    let mut parts = vec![r#"<rect width="580" height="320" fill="white"/>"#.to_owned()];
    for rate in (0..=steps as u32).map(|step| f64::from(step) * GRID_STEP) {
        parts.push(format!(
            r##"<path d="M{LEFT} {:.0}h{WIDTH}" stroke="#ddd"/>"##,
            y(rate)
        ));
        parts.push(text(
            LEFT - 8.0,
            y(rate) + 4.0,
            "end",
            "#333",
            &rate.to_string(),
        ));
    }
    for (index, (writers, _)) in points.iter().enumerate() {
        parts.push(text(
            x(index),
            BOTTOM + 18.0,
            "middle",
            "#333",
            &writers.to_string(),
        ));
    }
    parts.push(text(
        LEFT + WIDTH / 2.0,
        BOTTOM + 40.0,
        "middle",
        "#333",
        "writers on one object",
    ));
    parts.push(text(20.0, 26.0, "start", "#333", "writes a second"));
    for (series, (name, colour)) in SERIES.into_iter().enumerate() {
        let mut line = String::new();
        for (index, (_, rates)) in points.iter().enumerate() {
            let (x, y) = (x(index), y(rates[series]));
            let _ = write!(line, "{x:.0},{y:.0} ");
            parts.push(format!(
                r#"<circle cx="{x:.0}" cy="{y:.0}" r="4" fill="{colour}"/>"#
            ));
        }
        parts.push(format!(
            r#"<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>"#
        ));
        parts.push(text(
            280.0 + 130.0 * series as f64,
            26.0,
            "start",
            colour,
            name,
        ));
    }

    let head = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 580 320" width="580" font-family="sans-serif" font-size="13">"#;
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("contention.svg");
    fs::write(&path, format!("{head}\n{}\n</svg>\n", parts.join("\n")))
        .expect("the chart is written");
    eprintln!("the chart is in {}", path.display());
}
