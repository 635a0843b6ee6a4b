//! The protocol versions from 2026-07-28 on. There is no session, and each request repeats parts of
//! itself in headers, which gateways route by.

use std::cell::RefCell;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderName, HeaderValue};

use super::fault::Fault;
use super::message::{Outgoing, error_code, field, members};
use super::param_headers::ParamHeaders;
use super::transport::{Answer, HttpTransport, PROTOCOL_VERSION, Posted, Route};
use crate::wire::Field;

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const HEADER_MISMATCH: i64 = -32020;
const MAX_PAGES: usize = 256;

pub struct ModernClient {
    transport: Rc<HttpTransport>,
    param_headers: RefCell<ParamHeaders>,
}

impl ModernClient {
    pub fn new(transport: Rc<HttpTransport>) -> ModernClient {
        ModernClient {
            transport,
            param_headers: RefCell::default(),
        }
    }

    pub async fn request(&self, request: &Outgoing) -> Answer {
        let route = self.route_for(request);
        let waiter = self.transport.expect(request);
        let (fault, error) = match self.transport.post(&route, request).await? {
            Posted::Accepted(response) => {
                let answer = self.transport.read_answer(waiter, response, None).await?;
                return Ok(match request.method.as_str() {
                    "tools/list" => self.param_headers.borrow_mut().learn(answer),
                    _ => answer,
                });
            }
            Posted::Refused(fault, error) => (fault, error),
        };
        let code = error.as_deref().and_then(error_code);
        // The server refused the call for its headers, so it has not run. It goes again only if a
        // fresh list changes them.
        if request.method == "tools/call"
            && (fault.status(), code) == (Some(400), Some(HEADER_MISMATCH))
        {
            Box::pin(self.list_tools(request)).await?;
            let corrected = self.route_for(request);
            if corrected.headers != route.headers {
                return match self.transport.post(&corrected, request).await? {
                    Posted::Accepted(response) => {
                        self.transport.read_answer(waiter, response, None).await
                    }
                    Posted::Refused(fault, error) => error.ok_or(fault),
                };
            }
        }
        error.ok_or(fault)
    }

    pub async fn notify(&self, message: &Outgoing) -> Result<(), Fault> {
        self.transport
            .notify(&self.route_for(message), message)
            .await
    }

    /// Asks for every page of tools, as the client that made `call` would.
    async fn list_tools(&self, call: &Outgoing) -> Result<(), Fault> {
        let meta = field(&call.body, Field::Meta).unwrap_or_default();
        let mut meta = members(meta.as_bytes());
        meta.remove("progressToken");
        let meta = serde_json::to_string(&meta).unwrap_or_default();
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let request = self
                .transport
                .own_request("tools/list", &format!(r#"{{{cursor}"_meta":{meta}}}"#));
            let page = self.request(&request).await?;
            match field(&page, Field::NextCursor) {
                None => break,
                Some(next) => cursor = format!(r#""cursor":{next},"#),
            }
        }
        Ok(())
    }

    fn route_for(&self, message: &Outgoing) -> Route {
        let mut route = self.transport.plain_route();
        let mut put = |name: &HeaderName, value: Option<&str>| {
            if let Some(value) = value {
                route.headers.insert(name, encode(value));
            }
        };
        put(&PROTOCOL_VERSION, message.version.as_deref());
        put(&METHOD, Some(&*message.method).filter(|m| !m.is_empty()));
        put(&NAME, message.subject.as_deref());
        for (name, value) in self.param_headers.borrow().of(message) {
            put(name, Some(&value));
        }
        route
    }
}

/// Whether an error response is one that only a server of these versions gives.
pub fn is_modern_error(response: &[u8]) -> bool {
    matches!(error_code(response), Some(-32022..=HEADER_MISMATCH))
}

/// Text that a header cannot carry as it is, or that looks encoded already, goes as Base64.
fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.to_ascii_lowercase().starts_with("=?base64?") && text.ends_with("?="));
    let value = match plain {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
    };
    HeaderValue::try_from(value).expect("both forms are visible ASCII")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_end_a_header_or_change_on_the_way_is_encoded() {
        assert_eq!(encode("us west-1"), "us west-1");
        assert_eq!(encode(""), "");
        assert_eq!(encode("a\r\nX: y"), "=?base64?YQ0KWDogeQ==?=");
        assert_eq!(encode(" a"), "=?base64?IGE=?=");
        assert_eq!(encode("é"), "=?base64?w6k=?=");
        assert_eq!(encode("=?base64??="), "=?base64?PT9iYXNlNjQ/Pz0=?=");
    }
}
