//! Where and how to send, from `--otlp` and the standard `OTEL_*` variables.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use reqwest::Identity;
use url::Url;

use super::error::OtlpError;
use crate::host::Host;
use crate::proxy_args::HttpOptions;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const HTTP_PATH: &str = "/v1/logs";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Protobuf,
    Json,
    Grpc,
}

pub struct Settings {
    /// The whole address to post to.
    pub url: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub gzip: bool,
    /// Has the file of certificate authorities, if one is named.
    pub http: HttpOptions,
    pub identity: Option<Identity>,
    /// The attributes of the resource that all records belong to.
    pub resource: BTreeMap<String, String>,
}

/// A value, and the flag or variable that it comes from.
struct Setting<'a> {
    name: String,
    value: &'a str,
}

impl Settings {
    pub fn new(given_url: Option<&str>, host: &Host) -> Result<Settings, OtlpError> {
        // The variable for logs takes precedence over the one for all signals.
        let get = |name: &str| {
            let names = ["LOGS_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{name}"));
            names.into_iter().find_map(|name| Setting::of(name, host))
        };
        let protocols = [
            ("http/protobuf", Protocol::Protobuf),
            ("http/json", Protocol::Json),
            ("grpc", Protocol::Grpc),
        ];
        let protocol =
            get("PROTOCOL").map_or(Ok(Protocol::Protobuf), |it| it.choose(&protocols))?;
        let compressions = [("gzip", true), ("none", false)];
        let given = given_url.map(|value| Setting {
            name: "--otlp".to_owned(),
            value,
        });
        let endpoint = (given.or_else(|| get("ENDPOINT"))).ok_or(OtlpError::NoEndpoint)?;
        let is_insecure = get("INSECURE").is_some_and(|it| it.value.eq_ignore_ascii_case("true"));

        let mut resource = BTreeMap::from([
            ("service.name".to_owned(), "sunglasses".to_owned()),
            ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
        ]);
        if let Some(attributes) = Setting::of("OTEL_RESOURCE_ATTRIBUTES".to_owned(), host) {
            resource.extend(attributes.pairs()?);
        }
        let service = host.var("OTEL_SERVICE_NAME");
        resource.extend(service.map(|name| ("service.name".to_owned(), name.to_owned())));

        Ok(Settings {
            url: endpoint.url(protocol, is_insecure)?,
            protocol,
            headers: get("HEADERS").map_or(Ok(HeaderMap::new()), |it| it.headers())?,
            timeout: get("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |it| it.duration())?,
            gzip: get("COMPRESSION").map_or(Ok(false), |it| it.choose(&compressions))?,
            http: HttpOptions {
                ca_file: get("CERTIFICATE").map(|it| it.value.into()),
                ..HttpOptions::default()
            },
            identity: (get("CLIENT_CERTIFICATE").map(|it| it.identity(get("CLIENT_KEY"))))
                .transpose()?,
            resource,
        })
    }
}

impl<'a> Setting<'a> {
    fn of(name: String, host: &'a Host) -> Option<Setting<'a>> {
        let value = host.var(&name)?.trim();
        Some(Setting { name, value })
    }

    fn invalid(&self, problem: impl ToString) -> OtlpError {
        OtlpError::Setting {
            name: self.name.clone(),
            problem: problem.to_string(),
        }
    }

    fn choose<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, OtlpError> {
        let chosen = (choices.iter()).find(|(name, _)| name.eq_ignore_ascii_case(self.value));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
            self.invalid(format!("it must be one of {}", names.join(", ")))
        })
    }

    /// The variable for logs gives a whole address. Any other is a base, to which the path is added.
    fn url(&self, protocol: Protocol, is_insecure: bool) -> Result<Url, OtlpError> {
        let scheme = match protocol == Protocol::Grpc && !self.value.contains("://") {
            true if is_insecure => "http://",
            true => "https://",
            false => "",
        };
        let url = Url::parse(&format!("{scheme}{}", self.value)).ok();
        let mut url = (url.filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| self.invalid("write a URL such as https://collector.example:4318"))?;
        let base = url.path().trim_end_matches('/').to_owned();
        match protocol {
            Protocol::Grpc => url.set_path(GRPC_PATH),
            _ if self.name.contains("_LOGS_") || base.ends_with(HTTP_PATH) => {}
            _ => url.set_path(&(base + HTTP_PATH)),
        }
        Ok(url)
    }

    /// Reads `name=value,name=value`, in which the values are percent-encoded.
    fn pairs(&self) -> Result<Vec<(String, String)>, OtlpError> {
        let pairs = self.value.split(',').filter(|pair| !pair.trim().is_empty());
        let decoded = pairs.map(|pair| {
            let (name, value) = pair.split_once('=')?;
            let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
            Some((name.trim().to_owned(), value.into_owned()))
        });
        (decoded.collect::<Option<_>>())
            .ok_or_else(|| self.invalid("write it as name=value,name=value"))
    }

    fn headers(&self) -> Result<HeaderMap, OtlpError> {
        let headers = self.pairs()?.into_iter().map(|(name, value)| {
            (HeaderName::try_from(name).ok()).zip(HeaderValue::try_from(value).ok())
        });
        (headers.collect::<Option<_>>())
            .ok_or_else(|| self.invalid("it has a character that a header cannot hold"))
    }

    /// The specification takes zero to mean no limit.
    fn duration(&self) -> Result<Duration, OtlpError> {
        match self.value.parse::<u32>() {
            Ok(0) => Ok(Duration::from_millis(u32::MAX.into())),
            Ok(ms) => Ok(Duration::from_millis(ms.into())),
            Err(_) => Err(self.invalid("it must be a number of milliseconds")),
        }
    }

    fn identity(&self, key: Option<Setting<'_>>) -> Result<Identity, OtlpError> {
        let mut pem = Vec::new();
        for file in [self].into_iter().chain(&key) {
            pem.extend(fs_err::read(file.value).map_err(|error| file.invalid(error))?);
            pem.push(b'\n');
        }
        Identity::from_pem(&pem)
            .map_err(|_| self.invalid("it and the client key must be PEM files"))
    }
}
