//! A proxy like those that `HTTPS_PROXY` names, which leads to one server whatever it is asked for.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::endpoint::Received;

/// It runs until the test binary ends.
pub struct Tunnel {
    pub url: String,
    request_lines: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let tunnel = Self { url, request_lines: Arc::default() };
        let request_lines = tunnel.request_lines.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Some(request) = Received::read(&client) else { continue };
                request_lines.lock().unwrap().push(request.line);
                std::io::Write::write_all(&mut client, b"HTTP/1.1 200 OK\r\n\r\n").ok();
                let server = TcpStream::connect(server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        });
        tunnel
    }

    /// The first line of each request so far, such as `CONNECT example.com:443`.
    pub fn request_lines(&self) -> Vec<String> {
        self.request_lines.lock().unwrap().clone()
    }
}
