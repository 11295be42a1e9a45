//! Stands in for kube-proxy, which needs nodes.
//!
//! The API server is told to reach the cluster's network through an HTTP CONNECT proxy, as managed
//! control planes do. This is that proxy. It hands each connection to one of the replicas, so the
//! Service, its port 443 and the certificate's name are used as they are.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;

use super::Sandbox;

pub struct Service {
    state: Arc<Mutex<State>>,
    configuration: PathBuf,
    _sandbox: Sandbox,
}

#[derive(Default)]
struct State {
    endpoints: Vec<SocketAddr>,
    connections: Vec<(SocketAddr, UnixStream)>,
    dialled: Option<String>,
}

impl Service {
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let socket = sandbox.path("proxy");
        let connection =
            json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
        let configuration = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        let listener = UnixListener::bind(socket).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || {
                    // Broken connections are what these tests are about.
                    let _ = forward(&caller, &state);
                    let _ = caller.shutdown(Shutdown::Both);
                });
            }
        });
        Self {
            state,
            configuration: sandbox.write("egress.json", configuration.to_string()),
            _sandbox: sandbox,
        }
    }

    pub fn api_server_flag(&self) -> String {
        format!(
            "--egress-selector-config-file={}",
            self.configuration.display()
        )
    }

    /// Sets the endpoints, and cuts the connections to any other.
    pub fn route_to(&self, endpoints: impl IntoIterator<Item = SocketAddr>) {
        let state = &mut *self.state.lock().unwrap();
        state.endpoints = endpoints.into_iter().collect();
        let is_stray = |(endpoint, _): &mut (SocketAddr, _)| !state.endpoints.contains(endpoint);
        for (_, caller) in state.connections.extract_if(.., is_stray) {
            let _ = caller.shutdown(Shutdown::Both);
        }
    }

    /// The address that the API server last asked for.
    pub fn dialled(&self) -> Option<String> {
        self.state.lock().unwrap().dialled.clone()
    }
}

fn forward(mut caller: &UnixStream, state: &Mutex<State>) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(caller)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let endpoint = {
        let mut state = state.lock().unwrap();
        state.dialled = head
            .first()
            .and_then(|line| line.split(' ').nth(1))
            .map(String::from);
        let endpoint = *state
            .endpoints
            .first()
            .ok_or(io::ErrorKind::ConnectionRefused)?;
        state.endpoints.rotate_left(1);
        state.connections.push((endpoint, caller.try_clone()?));
        endpoint
    };
    let replica = TcpStream::connect(endpoint)?;
    replica.set_nodelay(true)?;
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;

    let (mut from_caller, mut to_replica) = (caller.try_clone()?, replica.try_clone()?);
    thread::spawn(move || {
        let _ = io::copy(&mut from_caller, &mut to_replica);
        to_replica.shutdown(Shutdown::Both)
    });
    io::copy(&mut &replica, &mut caller).map(drop)
}
