//! The time and the peak resident memory of one command.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use support::Sandbox;

use crate::common::{Samples, print_row, seconds};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// `None` without Linux's `/proc`.
    pub mebibytes: Option<u64>,
}

impl Cost {
    /// The median time and the highest peak.
    pub fn of_rounds(rounds: usize, mut round: impl FnMut() -> Self) -> Self {
        let costs = Vec::from_iter((0..rounds).map(|_| round()));
        Self {
            seconds: Samples::from_iter(costs.iter().map(|it| it.seconds)).median(),
            mebibytes: costs.iter().filter_map(|it| it.mebibytes).max(),
        }
    }

    /// The command has to exit with `code`, and to print `proof` that it did the whole work.
    pub fn of(sandbox: &Sandbox, command: &mut Command, code: i32, proof: &str) -> Self {
        let path = sandbox.path("printed");
        let file = File::create(&path).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        let mut mebibytes = None;
        let (seconds, status) = seconds(|| {
            let mut child = command.spawn().expect("the command starts");
            loop {
                // Linux forgets the peak once the process has ended.
                mebibytes = mebibytes.max(peak(child.id()));
                if let Some(status) = child.try_wait().unwrap() {
                    break status;
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        let printed = fs::read_to_string(path).unwrap();
        assert!(
            status.code() == Some(code) && printed.contains(proof),
            "{command:?} ended with {status}, and should have said {proof:?}:\n{printed:.3000}"
        );
        Self { seconds, mebibytes }
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:.3} s", self.seconds)?;
        self.mebibytes
            .map_or(Ok(()), |peak| write!(formatter, " and {peak} MiB"))
    }
}

pub fn print_growth(work: &str, [usual, tenfold]: [Cost; 2]) {
    print_row(
        &format!("{work}: ten times as many, against that"),
        &format!("{:.1}x", tenfold.seconds / usual.seconds),
        "at most 12x",
        &format!("{usual}; then {tenfold}"),
    );
}

fn peak(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? / 1024)
}
