//! Writes the responses that the proxy makes itself.

use serde::Serialize;

/// A JSON-RPC error response.
pub fn error_line(id: &[u8], code: i32, message: &str, data: Option<&impl Serialize>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Error<'a, T> {
        code: i32,
        message: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<T>,
    }
    response_line(
        id,
        "error",
        &serde_json::to_string(&Error {
            code,
            message,
            data,
        })
        .unwrap_or_default(),
    )
}

/// A response whose `member`, `result` or `error`, has the JSON text `value`.
pub fn response_line(id: &[u8], member: &str, value: &str) -> Vec<u8> {
    [
        br#"{"jsonrpc":"2.0","id":"#,
        id,
        format!(",\"{member}\":{value}}}\n").as_bytes(),
    ]
    .concat()
}
