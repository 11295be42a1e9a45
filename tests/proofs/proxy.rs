//! A TCP proxy on loopback, in the place of a load balancer in front of the replicas.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use support::Port;

pub struct Proxy {
    pub port: Port,
    route: Arc<Mutex<Route>>,
}

struct Route {
    backend: SocketAddr,
    callers: Vec<TcpStream>,
}

impl Proxy {
    pub fn to(backend: SocketAddr) -> Self {
        let port = Port::reserve();
        let listener = TcpListener::bind(port.address()).unwrap();
        let callers = Vec::new();
        let route = Arc::new(Mutex::new(Route { backend, callers }));
        let shared = route.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                // A caller that cannot be connected is hung up on.
                let _ = shared.lock().unwrap().connect(caller);
            }
        });
        Self { port, route }
    }

    /// Cuts every connection, with any review under way: the API server would keep one for ever.
    pub fn switch_to(&self, backend: SocketAddr) {
        let mut route = self.route.lock().unwrap();
        route.backend = backend;
        for caller in route.callers.drain(..) {
            let _ = caller.shutdown(Shutdown::Both);
        }
    }
}

impl Route {
    fn connect(&mut self, caller: TcpStream) -> io::Result<()> {
        let backend = TcpStream::connect(self.backend)?;
        for (from, to) in [(&caller, &backend), (&backend, &caller)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            to.set_nodelay(true)?;
            thread::spawn(move || {
                let _ = io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Both)
            });
        }
        self.callers.push(caller);
        Ok(())
    }
}
