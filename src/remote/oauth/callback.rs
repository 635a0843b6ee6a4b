//! Receives the authorization server's redirect, from the browser on loopback or as an address that
//! a person pastes.

use std::io::BufRead;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;
use url::{Host, Url};

use super::error::LoginError;
use crate::remote::address::is_loopback;

/// A client that was registered by hand needs an address that is known beforehand.
const FIXED: &str = "http://127.0.0.1:17811/callback";
const ANY_PORT: &str = "http://127.0.0.1:0/callback";
/// The path, before the `state`, of our page that redirects to the authorization server.
const START: &str = "/sign-in/";
const MAX_REQUEST: u64 = 64 << 10;
const MAX_HEADERS: usize = 128;

pub struct Callback {
    listener: TcpListener,
    url: Url,
    /// The redirect URI, spelled as it was given.
    pub address: String,
}

/// The authorization server's answer.
pub struct Redirect {
    pub url: Url,
    browser: Option<TcpStream>,
}

impl Callback {
    pub async fn listen(given: Option<&str>, fixed: bool) -> Result<Callback, LoginError> {
        let address = given.unwrap_or(if fixed { FIXED } else { ANY_PORT });
        let mut url = (Url::parse(address).ok())
            .filter(|url| url.scheme() == "http" && is_loopback(url))
            .ok_or(LoginError::RedirectUri)?;
        let ip: IpAddr = match url.host() {
            Some(Host::Ipv4(ip)) if ip.is_loopback() => ip.into(),
            Some(Host::Ipv6(ip)) => ip.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let socket = SocketAddr::new(ip, url.port().unwrap_or(80));
        let failed = |source| LoginError::Listen {
            address: socket,
            source,
        };
        let listener = TcpListener::bind(socket).await.map_err(failed)?;
        let address = match socket.port() {
            0 => {
                let _ = url.set_port(Some(listener.local_addr().map_err(failed)?.port()));
                url.to_string()
            }
            _ => address.to_owned(),
        };
        Ok(Callback {
            listener,
            url,
            address,
        })
    }

    /// An address on this machine that leads to the authorization server, for as long as we wait.
    pub fn start_page(&self, state: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{START}{state}"));
        url.set_query(None);
        url
    }

    /// Waits for the answer to the request at `authorization`, which has the same `state`.
    pub async fn wait(
        &self,
        authorization: &Url,
        pasted: Option<Box<dyn BufRead + Send>>,
    ) -> Redirect {
        let state = &query(authorization, "state").unwrap_or_default();
        let (sender, mut redirects) = unbounded_channel();
        if let Some(pasted) = pasted {
            let sender = sender.clone();
            std::thread::spawn(move || {
                let lines = pasted.lines().map_while(Result::ok);
                for url in lines.filter_map(|line| Url::parse(&line).ok()) {
                    let _ = sender.send(Redirect { url, browser: None });
                }
            });
        }
        loop {
            tokio::select! {
                // Browsers open connections that they never use, so each is read on its own.
                Ok((visitor, _)) = self.listener.accept() => {
                    spawn_local(read_request(visitor, sender.clone()));
                }
                Some(redirect) = redirects.recv() => {
                    if query(&redirect.url, "state").as_deref() == Some(state) {
                        return redirect;
                    }
                    if redirect.url.path() == self.start_page(state).path() {
                        redirect.show(&format!("302 Found\r\nLocation: {authorization}"), "").await;
                    } else {
                        redirect.show("404 Not Found", "This is not the sign-in that Sunglasses is waiting for.").await;
                    }
                }
            }
        }
    }
}

impl Redirect {
    /// Tells the person at the browser how it went.
    pub async fn report(self, signed_in: bool) {
        let text = match signed_in {
            true => "Sunglasses is signed in. You can close this tab.",
            false => "Sunglasses could not sign in. The terminal says why.",
        };
        self.show("200 OK", text).await;
    }

    /// `head` is the status, and any headers that follow it.
    async fn show(self, head: &str, text: &str) {
        let response = format!(
            "HTTP/1.1 {head}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}",
            text.len()
        );
        if let Some(mut browser) = self.browser {
            let _ = browser.write_all(response.as_bytes()).await;
        }
    }
}

pub fn query(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
    Some(value.into_owned())
}

async fn read_request(mut visitor: TcpStream, sender: UnboundedSender<Redirect>) -> Option<()> {
    let (mut received, mut limited) = (Vec::new(), (&mut visitor).take(MAX_REQUEST));
    // Closing a connection with headers still unread would reset it, so all of them are read.
    let url = loop {
        limited
            .read_buf(&mut received)
            .await
            .ok()
            .filter(|count| *count > 0)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&received).ok()?.is_complete() {
            let target = request.path.filter(|_| request.method == Some("GET"))?;
            break Url::parse(ANY_PORT).ok()?.join(target).ok()?;
        }
    };
    let browser = Some(visitor);
    sender.send(Redirect { url, browser }).ok()
}
