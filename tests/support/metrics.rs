//! A scrape in the Prometheus text format.

pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The sum of the samples called `name` that carry all of `labels`; zero if there are none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let wanted: Vec<_> = labels
            .iter()
            .map(|(key, value)| format!("{key}=\"{value}\""))
            .collect();
        let has = |set: &str, label: &String| {
            set.contains(&format!("{{{label}")) || set.contains(&format!(",{label}"))
        };
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(set, _)| set.is_empty() || set.starts_with('{'))
            .filter(|(set, _)| wanted.iter().all(|label| has(set, label)))
            .map(|(_, value)| value.parse::<f64>().expect("a sample's value"))
            .fold(0.0, |sum, value| sum + value)
    }
}
