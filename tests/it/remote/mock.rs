//! An HTTP server whose strings the test holds: it shows each request as it came, and sends exactly
//! the bytes that the test chooses, broken ones included.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::eventually;

pub struct Mock {
    pub address: SocketAddr,
    requests: Receiver<Exchange>,
}

/// A request that waits for its reply.
pub struct Exchange {
    pub verb: String,
    pub target: String,
    pub body: String,
    /// Which connection it came on, counted from 0.
    pub connection: usize,
    headers: BTreeMap<String, String>,
    link: TcpStream,
    hung_up: Arc<AtomicBool>,
}

/// A reply that is being streamed.
pub struct Stream(Exchange);

impl Mock {
    pub fn new() -> Mock {
        Mock::handling(Some)
    }

    pub fn without_stream() -> Mock {
        Mock::handling(|exchange| {
            if exchange.verb != "GET" || exchange.header("last-event-id").is_some() {
                return Some(exchange);
            }
            exchange.status(405);
            None
        })
    }

    /// `handle` replies to a request itself, or gives it back for the test to take.
    pub fn handling(handle: impl Fn(Exchange) -> Option<Exchange> + Send + Sync + 'static) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (sender, requests) = channel();
        let handle = Arc::new(handle);
        std::thread::spawn(move || {
            for (connection, link) in listener.incoming().flatten().enumerate() {
                let (sender, handle) = (sender.clone(), handle.clone());
                std::thread::spawn(move || {
                    let (mut reader, hung_up) = (BufReader::new(link), Arc::default());
                    while let Some(exchange) = Exchange::read(&mut reader, connection, &hung_up) {
                        let _ = handle(exchange).map(|exchange| sender.send(exchange));
                    }
                    hung_up.store(true, Ordering::SeqCst);
                });
            }
        });
        Mock { address, requests }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    #[track_caller]
    pub fn next(&self) -> Exchange {
        let exchange = self.requests.recv_timeout(Duration::from_secs(60));
        exchange.expect("no request came")
    }

    /// The next request, which must have this HTTP or JSON-RPC method.
    #[track_caller]
    pub fn expect(&self, method: &str) -> Exchange {
        let exchange = self.next();
        let fits = exchange.verb == method || exchange.json()["method"] == method;
        assert!(fits, "not {method}: {} {}", exchange.verb, exchange.body);
        exchange
    }

    #[track_caller]
    pub fn assert_unvisited(&self) {
        assert!(self.requests.try_recv().is_err(), "a request came");
    }
}

impl Exchange {
    fn read(
        reader: &mut BufReader<TcpStream>,
        connection: usize,
        hung_up: &Arc<AtomicBool>,
    ) -> Option<Exchange> {
        let mut lines = reader.lines().map_while(Result::ok);
        let first = lines.next()?;
        let headers: BTreeMap<_, _> = lines
            .map_while(|line| {
                let (name, value) = line.split_once(':')?;
                Some((name.to_lowercase(), value.trim().to_owned()))
            })
            .collect();
        let length = headers
            .get("content-length")
            .map_or(0, |n| n.parse().unwrap());
        let mut body = String::new();
        reader.take(length).read_to_string(&mut body).ok()?;
        let link = reader.get_ref().try_clone().ok()?;
        link.set_nodelay(true).ok()?;
        let mut words = first.split(' ').map(str::to_owned);
        Some(Exchange {
            verb: words.next()?,
            target: words.next()?,
            body,
            connection,
            headers,
            link,
            hung_up: hung_up.clone(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// Each of `headers` is a whole line.
    pub fn reply(self, status: u16, headers: &[&str], body: impl Display) {
        self.reply_bytes(status, headers, body.to_string().as_bytes());
    }

    pub fn reply_bytes(mut self, status: u16, headers: &[&str], body: &[u8]) {
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let length = body.len();
        let head = format!("HTTP/1.1 {status} X\r\n{headers}content-length: {length}\r\n\r\n");
        self.write([head.as_bytes(), body].concat());
    }

    pub fn status(self, status: u16) {
        self.reply(status, &[], "");
    }

    pub fn reply_json(self, status: u16, body: impl Display) {
        self.reply(status, &["content-type: application/json"], body);
    }

    pub fn response(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.json()["id"], "result": result})
    }

    pub fn answer(self, result: Value) {
        let response = self.response(result);
        self.reply_json(200, response);
    }

    pub fn open_session(self, id: &str) {
        let response = self.response(super::opening_result());
        self.reply(200, &[&format!("mcp-session-id: {id}")], response);
    }

    pub fn stream(self) -> Stream {
        self.stream_as("text/event-stream; charset=utf-8")
    }

    pub fn stream_as(mut self, media_type: &str) -> Stream {
        let headers = format!("content-type: {media_type}\r\ntransfer-encoding: chunked");
        self.write(format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n"));
        Stream(self)
    }

    pub fn cut(self) {
        self.link.shutdown(Shutdown::Both).unwrap();
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        // The proxy hangs up on some replies before their end.
        let _ = self.link.write_all(bytes.as_ref());
    }
}

impl Stream {
    pub fn send(&mut self, text: &str) -> &mut Stream {
        self.send_bytes(text.as_bytes())
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> &mut Stream {
        self.0
            .write([format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat());
        self
    }

    pub fn event(&mut self, message: impl Display) -> &mut Stream {
        self.send(&format!("data: {message}\n\n"))
    }

    pub fn end(&mut self) {
        self.send("");
    }

    pub fn cut(&mut self) {
        self.0.link.shutdown(Shutdown::Both).unwrap();
    }

    #[track_caller]
    pub fn await_hang_up(&self) {
        let hung_up = || self.0.hung_up.load(Ordering::SeqCst).then_some(());
        eventually("the proxy to hang up", hung_up);
    }
}
