//! The client under test. Registered or not, it is the same code on one kept connection.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use support::{Client, Reply, Scene, config_map};

/// The round trip of a pipeline or a laptop.
pub const FAR: Duration = Duration::from_millis(20);

/// Counts in one key of an object, and continues from the object that each write returns.
pub struct Writer {
    client: Client,
    key: String,
    object: Value,
    /// The pause before a retry.
    backoff: Duration,
    /// What the network adds to each request.
    pub round_trip: Duration,
    pub acknowledged: u64,
    pub first_try: u64,
}

impl Writer {
    pub fn new(client: Client, object: &Value, key: &str, backoff: Duration) -> Self {
        Self {
            client,
            key: key.to_owned(),
            object: object.clone(),
            backoff,
            round_trip: Duration::ZERO,
            acknowledged: 0,
            first_try: 0,
        }
    }

    pub fn increment(&mut self) {
        let key = &self.key;
        let add_one =
            |object: &mut Value| object["data"][key] = (count(object, key) + 1).to_string().into();
        let (stored, retries) = put_until_done(
            &self.client,
            self.object.take(),
            add_one,
            self.backoff,
            self.round_trip,
        );
        self.object = stored;
        self.acknowledged += 1;
        self.first_try += u64::from(retries == 0);
    }

    pub fn assert_nothing_lost(&self) {
        let stored = count(&self.client.get(&self.object).ok(), &self.key);
        assert_eq!(
            stored, self.acknowledged,
            "acknowledged writes to {} were lost",
            self.key
        );
    }
}

fn count(object: &Value, key: &str) -> u64 {
    object["data"][key]
        .as_str()
        .map_or(0, |text| text.parse().expect("a count"))
}

/// PUT, and after each 409 GET and PUT again. Returns the stored object and the retries.
pub fn put_until_done(
    client: &Client,
    mut object: Value,
    edit: impl Fn(&mut Value),
    backoff: Duration,
    round_trip: Duration,
) -> (Value, u32) {
    let across = |request: &dyn Fn() -> Reply| {
        thread::sleep(round_trip / 2);
        let reply = request();
        thread::sleep(round_trip / 2);
        reply
    };
    for retries in 0.. {
        edit(&mut object);
        let reply = across(&|| client.put(&object));
        if reply.is_ok() {
            return (reply.ok(), retries);
        }
        reply.expect_code(409);
        thread::sleep(backoff);
        object = across(&|| client.get(&object)).ok();
    }
    unreachable!("the retries never end")
}

pub fn two_kilobyte_config_map(scene: &Scene) -> Value {
    scene.create(config_map(json!({"payload": "x".repeat(2000)})))
}

/// The registered user, or one who is not, each with a connection of its own.
pub fn connect(scene: &Scene, registered: bool) -> Client {
    let client = scene
        .cluster()
        .user(if registered {
            &scene.name
        } else {
            "unregistered"
        })
        .manager("client");
    client.get_path("/version").ok();
    client
}
