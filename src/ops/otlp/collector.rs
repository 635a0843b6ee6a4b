//! Posts one request to the collector, and tells whether it was taken.

use std::io::Write;
use std::time::Duration;

use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, TE};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use tokio::runtime::LocalRuntime;

use super::error::OtlpError;
use super::protobuf::{encode_request, integer, rejected_records};
use super::settings::{Protocol, Settings};
use crate::host::Host;
use crate::remote::{RemoteError, client_builder, root_cause, runtime};

const MAX_RESPONSE_SIZE: usize = 1 << 20;
/// A gRPC message follows a byte that says whether it is compressed, and four with its length.
const GRPC_PREFIX: usize = 5;

pub struct Collector {
    pub settings: Settings,
    client: reqwest::Client,
    runtime: LocalRuntime,
}

impl Collector {
    pub fn new(mut settings: Settings, host: &Host) -> Result<Collector, RemoteError> {
        let mut builder = client_builder(&settings.url, &settings.http, &host.env)?;
        if let Some(identity) = settings.identity.take() {
            builder = builder.identity(identity);
        }
        if settings.protocol == Protocol::Grpc {
            builder = builder.http2_prior_knowledge();
        }
        let client = builder.timeout(settings.timeout).build();
        Ok(Collector {
            settings,
            client: client.map_err(|error| RemoteError::Tls(root_cause(&error)))?,
            runtime: runtime()?,
        })
    }

    /// The collector's address, without anything that could be a credential.
    pub fn origin(&self) -> String {
        self.settings.url.origin().ascii_serialization()
    }

    /// Sends `request`, which is in OTLP's JSON form. Returns how many of its records the collector
    /// has rejected for good.
    pub fn post(&self, request: &Value) -> Result<u64, OtlpError> {
        let mut retry_after = None;
        let exchange = self.exchange(request, &mut retry_after);
        (self.runtime.block_on(exchange)).map_err(|cause| OtlpError::NotTaken {
            collector: self.origin(),
            cause,
            retry_after,
        })
    }

    async fn exchange(
        &self,
        request: &Value,
        retry_after: &mut Option<Duration>,
    ) -> Result<u64, String> {
        let posted = self
            .http_request(request)
            .map_err(|error| error.to_string())?;
        let response = posted.send().await;
        let response = response.map_err(|error| root_cause(&error.without_url()))?;
        let (head, body) = http::Response::from(response).into_parts();
        let seconds = (head.headers.get(RETRY_AFTER)).and_then(|it| it.to_str().ok()?.parse().ok());
        *retry_after = seconds.map(Duration::from_secs);
        if !head.status.is_success() {
            return Err(format!("it answered {}", head.status));
        }
        let body = Limited::new(body, MAX_RESPONSE_SIZE).collect().await;
        let body = body.map_err(|_| "its answer was cut short or too long")?;

        let trailers = body.trailers().unwrap_or(&head.headers);
        let grpc_status = trailers.get("grpc-status").cloned();
        let body = body.to_bytes();
        let rejected = match (self.settings.protocol, grpc_status) {
            (Protocol::Grpc, Some(status)) if status == "0" => {
                body.get(GRPC_PREFIX..).and_then(rejected_records)
            }
            (Protocol::Grpc, Some(status)) => {
                return Err(format!("it answered with the gRPC status {status:?}"));
            }
            (Protocol::Grpc, None) => None,
            _ => match serde_json::from_slice::<Value>(&body) {
                Ok(answer) => Some(integer(&answer["partialSuccess"]["rejectedLogRecords"])),
                Err(_) => rejected_records(&body),
            },
        };
        // A sign-in page also has the status 200, and must not count as a delivery.
        let is_page = (head.headers.get(CONTENT_TYPE))
            .is_some_and(|media_type| media_type.as_bytes().starts_with(b"text/html"));
        (rejected.filter(|_| !is_page || body.is_empty()))
            .ok_or_else(|| "its answer is not OTLP; check the URL and the protocol".to_owned())
    }

    fn http_request(&self, request: &Value) -> std::io::Result<reqwest::RequestBuilder> {
        let Settings { protocol, gzip, .. } = self.settings;
        let (media_type, mut body) = match protocol {
            Protocol::Json => ("application/json", request.to_string().into_bytes()),
            Protocol::Protobuf => ("application/x-protobuf", encode_request(request)),
            Protocol::Grpc => ("application/grpc", encode_request(request)),
        };
        let mut http = (self.client.post(self.settings.url.clone()))
            .headers(self.settings.headers.clone())
            .header(CONTENT_TYPE, media_type);
        if gzip {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            http = match protocol {
                Protocol::Grpc => http.header("grpc-encoding", "gzip"),
                _ => http.header(CONTENT_ENCODING, "gzip"),
            };
        }
        if protocol == Protocol::Grpc {
            let length = (body.len() as u32).to_be_bytes();
            body = [&[u8::from(gzip)][..], &length, &body].concat();
            http = http.header(TE, "trailers");
        }
        Ok(http.body(body))
    }
}
