//! A user who does just what `suggest --error` prints, and answers only what it asks.

use serde_json::Value;

use super::project::{Options, Project};
use crate::diagnosis::run::{Run, assert_contains};

/// Some words of a question, and the argument that answers it.
pub type Answer<'a> = (&'a str, &'a str);

pub const KEEP_LIVE: Answer<'_> = ("whose value should win", "--keep=live");
pub const KEEP_MANIFEST: Answer<'_> = ("whose value should win", "--keep=manifest");

/// Two values for Secrets, in base64. No output may hold them, encoded or not.
pub const KEYS: [&str; 2] = ["b3BlbnNlc2FtZTAx", "b3BlbnNlc2FtZTAy"];

pub struct Followed {
    /// All that was printed beside the questions.
    pub questions: String,
    /// The last answer.
    pub advice: Run,
    pub commands: usize,
    pub options: Options,
}

impl Project {
    /// Deploys, which has to fail, and follows the advice. Just the questions of `answers` have to come.
    /// The next deploy has to pass if the advice exits with 0, and else to fail as it says.
    #[track_caller]
    pub fn follow(&self, objects: &[Value], answers: &[Answer<'_>]) -> Followed {
        let error = self.deploy(objects).exits(1).stderr;
        self.follow_error(&error, &["-n", &self.name], objects, answers)
    }

    #[track_caller]
    pub fn follow_error(
        &self,
        error: &str,
        flags: &[&str],
        objects: &[Value],
        answers: &[Answer<'_>],
    ) -> Followed {
        println!("{error}");
        let (questions, advice) = self.ask(error, flags, answers);
        self.write("fix.yaml", &advice.stdout);
        let lines = || advice.stderr.lines();
        let commands = Vec::from_iter(lines().filter(|it| it.starts_with("  kubectl ")));
        commands.iter().for_each(|command| self.shell(command));
        let between = |start: &str, end: &str| {
            let found = lines().filter_map(|it| it.split_once(start)?.1.split_once(end));
            let words = Vec::from_iter(found.map(|(words, _)| words));
            (!words.is_empty()).then(|| words.join(", "))
        };
        let options = Options {
            force: between("force: deploy once with ", ". That overwrites"),
            computed_fields: between(", add ", " to computed_fields"),
        };

        let next = (self.tool)(self, objects, &options);
        if advice.code == Some(0) {
            next.exits(0);
        } else {
            assert_eq!(advice.code, Some(1));
            assert_contains(&advice.stderr, &["will still fail"]);
            next.exits(1);
        }
        if options.force.is_some() {
            let unforced = Options {
                force: None,
                ..options.clone()
            };
            (self.tool)(self, objects, &unforced).exits(0);
        }
        Followed {
            questions,
            commands: commands.len(),
            advice,
            options,
        }
    }

    /// Runs the command that `doctor` prints for kubectl's conflict on the Deployment.
    #[track_caller]
    pub fn follow_doctor(&self) {
        let owners = || self.owners("deploy/web", "kubectl");
        self.shell(owners()["fix"].as_str().unwrap());
        support::eventually("all is clear", || owners()["status"] == "Pass");
    }

    #[track_caller]
    fn ask(&self, error: &str, flags: &[&str], answers: &[Answer<'_>]) -> (String, Run) {
        let (mut flags, mut unused) = (flags.to_vec(), answers.to_vec());
        let mut questions = String::new();
        loop {
            let advice = self.suggest(error, &flags);
            let printed = format!("{}{}", advice.stderr, advice.stdout);
            println!("$ suggest {}\n{}", flags.join(" "), advice.stderr);
            for secret in KEYS.into_iter().chain(["opensesame"]) {
                assert!(!printed.contains(secret), "{printed}");
            }
            let lines = advice.stderr.lines();
            let asked = Vec::from_iter(lines.filter(|it| it.starts_with("Still to know: ")));
            if asked.is_empty() {
                assert!(unused.is_empty(), "nobody asked for {unused:?}");
                return (questions, advice);
            }
            assert_eq!(advice.code, Some(2));
            assert!(!printed.contains("deploy once with"), "{printed}");
            let is_asked = |line: &str, answer: &Answer<'_>| line.contains(answer.0);
            for line in &asked {
                assert!(unused.iter().any(|it| is_asked(line, it)), "{line}");
            }
            let given = unused.extract_if(.., |it| asked.iter().any(|line| is_asked(line, it)));
            flags.extend(given.map(|(_, flag)| flag));
            questions += &printed;
        }
    }
}

impl Followed {
    /// Checks that just these cures are given, and that the exit code goes with them.
    #[track_caller]
    pub fn by(self, cures: &[&str]) -> Self {
        let all = [
            "computed_fields",
            "force",
            "formerManagers",
            "none",
            "versionInApply",
            "wait",
            "yield",
        ];
        let is_given = |cure: &&str| {
            let mut lines = self.advice.stderr.lines();
            lines.any(|line| line.starts_with(&format!("{cure}: ")))
        };
        assert_eq!(Vec::from_iter(all.into_iter().filter(is_given)), cures);
        assert_eq!(self.advice.code, Some(cures.contains(&"none").into()));
        let needs_registration =
            |it: &&str| ["formerManagers", "versionInApply", "yield"].contains(it);
        assert_eq!(self.commands > 0, cures.iter().any(needs_registration));
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_contains(&self.advice.stderr, parts);
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(!self.advice.stderr.contains(part), "{part}");
        self
    }

    #[track_caller]
    pub fn asked_with(self, parts: &[&str]) -> Self {
        assert_contains(&self.questions, parts);
        self
    }

    pub fn specs(&self) -> Vec<Value> {
        specs_in(&self.advice)
    }
}

/// Those of the printed registrations.
pub fn specs_in(advice: &Run) -> Vec<Value> {
    let objects = advice.objects().into_iter();
    let found = objects.filter(|it| it["kind"] == "RegisteredClient");
    found.map(|mut it| it["spec"].take()).collect()
}
