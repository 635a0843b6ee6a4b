//! A protected MCP server and its authorization server, on two origins, and a browser to visit them.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::remote::mock::{Exchange, Mock};
use crate::support::text_result;

pub type Form = BTreeMap<String, String>;

pub struct Provider {
    pub server: Mock,
    pub issuer: Mock,
    books: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub struct Books {
    /// The number in the one access token and the one refresh token that are valid.
    pub generation: u32,
    pub access_expired: bool,
    pub refresh_revoked: bool,
    pub token_endpoint_down: bool,
    pub lifetime: Option<u32>,
    pub authorization: Form,
    pub registrations: u32,
    pub refreshes: u32,
    /// The `Authorization` header of each request to the authorization server that had one.
    pub client_credentials: Vec<String>,
    pub revoked: Vec<String>,
    pub calls_run: u32,
    pub named_issuer: String,
    /// Members that replace those of the metadata, and of the answer to a registration.
    pub metadata: Value,
    pub registered: Value,
    pub registration: Value,
    /// The `client_secret` of each request that had one in its form.
    pub posted_secrets: Vec<String>,
    /// The only `Authorization` header that the token endpoint takes.
    pub required_header: Option<String>,
    /// Sends the answer of the token endpoint, given the tokens that it has issued.
    pub send_tokens: Option<fn(Exchange, Value)>,
    /// The path of the resource, which the address of its metadata repeats.
    pub resource_path: String,
}

pub fn access_token(generation: u32) -> String {
    format!("made-up-access-{generation:04}")
}

pub fn refresh_token(generation: u32) -> String {
    format!("made-up-refresh-{generation:04}")
}

impl Provider {
    pub fn new() -> Provider {
        let books = Arc::new(Mutex::new(Books::default()));
        let serve = |play: fn(&mut Books, Exchange)| {
            let books = books.clone();
            Mock::handling(move |exchange| {
                if exchange.body.contains("grant_type=refresh_token") {
                    // Long enough for a second proxy to want a renewal too.
                    std::thread::sleep(Duration::from_millis(200));
                }
                play(&mut books.lock().unwrap(), exchange);
                None
            })
        };
        let (server, issuer) = (serve(Books::protect), serve(Books::authorize));
        books.lock().unwrap().named_issuer = issuer.url("");
        Provider {
            server,
            issuer,
            books,
        }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    /// Where the authorization server sends a browser that visits `address`, with `answer` added.
    pub fn redirect(&self, address: &str, answer: &[(&str, &str)]) -> Url {
        let query: Form = Url::parse(address)
            .unwrap()
            .query_pairs()
            .into_owned()
            .collect();
        let mut fields = BTreeMap::from([("state", &*query["state"])]);
        let issuer = self.issuer.url("");
        fields.insert("iss", &issuer);
        fields.extend(answer.iter().copied());
        let back = Url::parse_with_params(&query["redirect_uri"], fields).unwrap();
        self.books().authorization = query;
        back
    }
}

/// Fetches a page as a browser would.
pub fn visit(url: &Url) -> String {
    let mut link = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    let target = &url[url::Position::BeforePath..];
    write!(link, "GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut page = String::new();
    link.read_to_string(&mut page).unwrap();
    page
}

impl Books {
    fn protect(&mut self, exchange: Exchange) {
        let origin = format!("http://{}", exchange.header("host").unwrap());
        if exchange.target == format!("/about{}", self.resource_path) {
            let servers = [&self.named_issuer];
            let about =
                json!({"resource": origin + &self.resource_path, "authorization_servers": servers});
            return exchange.reply_json(200, about);
        }
        let path = &self.resource_path;
        let challenge = |rest| {
            format!(r#"www-authenticate: Bearer resource_metadata="{origin}/about{path}", {rest}"#)
        };
        let token = access_token(self.generation);
        if self.access_expired
            || exchange.header("authorization") != Some(&format!("Bearer {token}"))
        {
            return exchange.reply(401, &[&challenge(r#"scope="read""#)], "");
        }
        match exchange.json()["params"]["name"].as_str() {
            Some("write") if !self.authorization["scope"].contains("write") => {
                exchange.reply(
                    403,
                    &[&challenge(r#"error="insufficient_scope", scope="write""#)],
                    "",
                );
            }
            Some("forbidden") => {
                exchange.reply(
                    403,
                    &[&challenge(r#"error="insufficient_scope", scope="read""#)],
                    "",
                );
            }
            Some("encoded") => exchange.answer(text_result(&BASE64_URL_SAFE_NO_PAD.encode(&token))),
            Some("refresh_token") => exchange.answer(text_result(&refresh_token(self.generation))),
            Some("whoami") => exchange.answer(text_result(&token)),
            _ => {
                self.calls_run += 1;
                exchange.answer(text_result("done"));
            }
        }
    }

    fn authorize(&mut self, exchange: Exchange) {
        let origin = format!("http://{}", exchange.header("host").unwrap());
        let form: Form = form_urlencoded::parse(exchange.body.as_bytes())
            .into_owned()
            .collect();
        let credential = exchange.header("authorization").map(str::to_owned);
        let is_wrong_client = self.required_header.is_some() && credential != self.required_header;
        self.client_credentials.extend(credential);
        self.posted_secrets
            .extend(form.get("client_secret").cloned());
        let (status, reply) = match exchange.target.as_str() {
            "/.well-known/oauth-authorization-server" => {
                (200, merged(metadata(&origin), &self.metadata))
            }
            "/register" => {
                self.registrations += 1;
                self.registration = exchange.json();
                let uris = &self.registration["redirect_uris"];
                (
                    201,
                    merged(
                        json!({"client_id": "registered", "redirect_uris": uris}),
                        &self.registered,
                    ),
                )
            }
            "/token" if self.token_endpoint_down => return exchange.cut(),
            "/token" if is_wrong_client => (401, json!({"error": "invalid_client"})),
            "/token" if self.accepts(&form) => {
                self.generation += 1;
                self.access_expired = false;
                let tokens = json!({
                    "token_type": "Bearer",
                    "access_token": access_token(self.generation),
                    "refresh_token": refresh_token(self.generation),
                    "expires_in": self.lifetime.take().unwrap_or(3600),
                });
                if let Some(send) = self.send_tokens {
                    return send(exchange, tokens);
                }
                (200, tokens)
            }
            "/token" => (400, json!({"error": "invalid_grant"})),
            "/revoke" => {
                self.revoked.push(form["token"].clone());
                (200, json!({}))
            }
            _ => (404, json!({})),
        };
        exchange.reply_json(status, reply);
    }

    fn accepts(&mut self, form: &Form) -> bool {
        let proven = match form.get("refresh_token") {
            Some(token) => {
                self.refreshes += 1;
                !self.refresh_revoked && *token == refresh_token(self.generation)
            }
            None => {
                let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
                form["code"] == "granted" && digest == self.authorization["code_challenge"]
            }
        };
        proven && form["resource"] == self.authorization["resource"]
    }
}

pub fn merged(mut object: Value, changes: &Value) -> Value {
    for (name, value) in changes.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

fn metadata(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
    })
}
