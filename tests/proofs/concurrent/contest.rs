//! Lets writers loose on one Widget, and checks what they were told.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

use super::model::{Acknowledged, Operation, Verb, check, version_number};
use super::writer::{Refused, Role, Workload, Writer};
use crate::proofs::habit::Habit;
use support::{Client, Scene, widget};

/// A run that has not met its goals after this many waves fails.
const MOST_WAVES: usize = 150;

pub struct Contest<'a> {
    scene: &'a Scene,
    workload: Workload,
    writers: Vec<Writer>,
    first: Value,
    /// The last few objects that anyone got back, as a lagging cache would serve them.
    recent: Mutex<Vec<Value>>,
    history: Mutex<Vec<Acknowledged>>,
    events: Mutex<BTreeMap<Event, usize>>,
    sent: AtomicUsize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Acknowledged(Option<Habit>),
    Merged(Verb),
    MergedStatus,
    SentAgain,
    /// A 409 with this reason code, for a writer with this habit.
    Refused(String, Option<Habit>),
}

impl<'a> Contest<'a> {
    pub fn new(scene: &'a Scene, user: &Client, roles: &[Role], workload: Workload) -> Self {
        let writer = |(index, role): (u64, &Role)| Writer::new(index, *role, user);
        let first = scene.create(widget_with_queue());
        Self {
            scene,
            workload,
            writers: (0..).zip(roles).map(writer).collect(),
            recent: vec![first.clone()].into(),
            first,
            history: Mutex::default(),
            events: Mutex::default(),
            sent: AtomicUsize::new(0),
        }
    }

    /// Each writer writes twice. With no pause at all, one write on a slow machine can lose the race
    /// for etcd until it times out, and nobody knows whether it was stored.
    ///
    /// `before_write` is told how many were sent so far.
    pub fn wave(&mut self, before_write: impl Fn(usize) + Sync) {
        let attempt = |writer: &mut Writer| {
            before_write(self.sent.fetch_add(1, Ordering::Relaxed));
            let recent = self.recent.lock().unwrap().clone();
            let request = writer.next_request(&recent, self.workload);
            let note = |event| *self.events.lock().unwrap().entry(event).or_default() += 1;
            if matches!(request.operation, Operation::Again(_)) {
                note(Event::SentAgain);
            }
            match writer.send(request) {
                Ok(write) => {
                    note(Event::Acknowledged(writer.role.habit));
                    let mut recent = self.recent.lock().unwrap();
                    recent.push(write.returned.clone());
                    if recent.len() > 3 {
                        recent.remove(0);
                    }
                    self.history.lock().unwrap().push(write);
                }
                Err(Refused(Some(reason))) => note(Event::Refused(reason, writer.role.habit)),
                Err(Refused(None)) => {}
            }
        };
        thread::scope(|scope| {
            for writer in &mut self.writers {
                scope.spawn(|| (0..2).for_each(|_| attempt(writer)));
            }
        });
    }

    /// Plays at least `least` waves, and then on until each of `goals` has happened.
    pub fn play_until(
        &mut self,
        least: usize,
        goals: &[Event],
        mut play: impl FnMut(&mut Self, usize),
    ) {
        for wave in 1..=MOST_WAVES {
            play(self, wave);
            let events = self.check();
            if wave >= least && goals.iter().all(|goal| events.contains_key(goal)) {
                println!("{wave} waves, {:?} writes: {events:?}", self.sent);
                return;
            }
        }
        panic!("not all of {goals:?} happened: {:?}", self.check());
    }

    /// Panics unless the history so far makes sense. Returns how often each event has happened.
    pub fn check(&self) -> BTreeMap<Event, usize> {
        let mut history = self.history.lock().unwrap();
        history.sort_by_key(|write| version_number(&write.returned));
        let merged = check(&self.first, &history, &self.scene.live(&self.first));
        let merged = merged.unwrap_or_else(|anomaly| {
            let story: Vec<_> = history.iter().map(Acknowledged::summary).collect();
            let latest = story[story.len().saturating_sub(30)..].join("\n");
            panic!("{anomaly:#?}\nThe last acknowledged writes:\n{latest}")
        });
        let mut events = self.events.lock().unwrap().clone();
        for write in merged {
            let event = match write.operation.is_to_status() {
                true => Event::MergedStatus,
                false => Event::Merged(write.verb),
            };
            *events.entry(event).or_default() += 1;
        }
        events
    }
}

pub fn widget_with_queue() -> Value {
    let queue: Vec<_> = (0..20)
        .map(|index| json!({"name": format!("item-{index}")}))
        .collect();
    widget(json!({"parts": queue}))
}
