//! Rewrites what real token endpoints answer into the strict form that the OAuth library reads.

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

/// Puts up with any 2xx status, any media type, a form in place of JSON, a lifetime as a string or
/// a fraction, scopes as a list or with commas, empty and missing members, and an error under 200.
pub fn normalize(response: &mut Response<Vec<u8>>) {
    let given: Map<String, Value> = serde_json::from_slice(response.body()).unwrap_or_else(|_| {
        let pairs = form_urlencoded::parse(response.body().trim_ascii()).into_owned();
        pairs.map(|(name, value)| (name, value.into())).collect()
    });
    let text = |name: &str| given.get(name)?.as_str().filter(|text| !text.is_empty());
    let (status, body) = match (text("access_token"), text("error")) {
        (Some(token), _) if response.status().is_success() => {
            let tokens = json!({
                "token_type": text("token_type").unwrap_or("bearer"),
                "access_token": token,
                "refresh_token": text("refresh_token"),
                "expires_in": given.get("expires_in").and_then(seconds),
                "scope": given.get("scope").and_then(scopes),
            });
            (StatusCode::OK, tokens)
        }
        (_, error) => {
            // A body that is no OAuth error is not quoted: it may be a page, or hold tokens.
            let fallback = format!("HTTP {} without an access token", response.status());
            let error = json!({
                "error": error.unwrap_or(&fallback),
                "error_description": text("error_description"),
            });
            (StatusCode::BAD_REQUEST, error)
        }
    };
    *response.status_mut() = status;
    *response.body_mut() = body.to_string().into_bytes();
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
}

fn seconds(value: &Value) -> Option<u64> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0).then_some(number as u64)
}

fn scopes(value: &Value) -> Option<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let words = items
        .iter()
        .filter_map(Value::as_str)
        .flat_map(|text| text.split([' ', ',']));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
