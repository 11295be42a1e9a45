//! Bearer tokens for users invented while the API server runs.
//!
//! A token file is read only at start, so the API server asks this process instead, once a token.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::super::http::TinyServer;

pub struct Tokens {
    users: Arc<Mutex<HashMap<String, Value>>>,
    server: TinyServer,
}

impl Tokens {
    pub fn start() -> Self {
        let users = Arc::<Mutex<HashMap<String, Value>>>::default();
        let known = users.clone();
        let server = TinyServer::start(move |body| {
            let mut review: Value = serde_json::from_slice(body).unwrap_or_default();
            let token = review["spec"]["token"].as_str().unwrap_or_default();
            review["status"] = match known.lock().unwrap().get(token) {
                Some(user) => json!({"authenticated": true, "user": user}),
                None => json!({"authenticated": false}),
            };
            (200, review.to_string().into_bytes())
        });
        Self { users, server }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn issue(&self, user: &str, groups: &[&str]) -> String {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the system has randomness");
        let token = format!("{:032x}", u128::from_le_bytes(bytes));
        let user = json!({"username": user, "groups": groups});
        self.users.lock().unwrap().insert(token.clone(), user);
        token
    }
}
