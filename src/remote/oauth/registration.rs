//! Registers us as an OAuth client (RFC 7591), and settles how that client authenticates.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use rmcp::transport::auth::{AuthorizationMetadata, OAuthClientConfig};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::grant::Grant;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const NONE: &str = "none";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// The request that registers a public client, or one with a secret where the server has no other
/// kind. It asks for nothing that the server's metadata rules out.
pub fn request(
    server: &AuthorizationMetadata,
    redirect_uri: &str,
    scopes: &[&str],
) -> Option<http::Request<Vec<u8>>> {
    let method = [NONE, POST, BASIC]
        .into_iter()
        .find(|method| offers(server, AUTH_METHODS, method));
    let mut grant_types = vec!["authorization_code"];
    if offers(server, "grant_types_supported", "refresh_token") {
        grant_types.push("refresh_token");
    }
    let mut body = json!({
        "client_name": "Sunglasses",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "response_types": ["code"],
        "grant_types": grant_types,
        "token_endpoint_auth_method": method.unwrap_or(NONE),
    });
    if !scopes.is_empty() {
        body["scope"] = scopes.join(" ").into();
    }
    http::Request::post(server.registration_endpoint.as_ref()?)
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json")
        .body(body.to_string().into_bytes())
        .ok()
}

/// The client that a registration's answer describes.
///
/// Its way to authenticate becomes the only one that `server` lists. That list is what the library
/// chooses from, and it is stored with the grant, so renewals use the same way.
pub fn client(
    answer: &Value,
    server: &mut AuthorizationMetadata,
    redirect_uri: &str,
) -> Option<OAuthClientConfig> {
    let mut client = OAuthClientConfig::new(answer["client_id"].as_str()?, redirect_uri);
    let methods = [BASIC, POST, NONE];
    let named = answer["token_endpoint_auth_method"]
        .as_str()
        .filter(|named| methods.contains(named));
    let method = (named.into_iter().chain(methods))
        .find(|method| offers(server, AUTH_METHODS, method))
        .unwrap_or(POST);
    let secret = answer["client_secret"]
        .as_str()
        .filter(|secret| !secret.is_empty() && method != NONE);
    client.client_secret = secret.map(str::to_owned);
    server
        .additional_fields
        .insert(AUTH_METHODS.to_owned(), json!([method]));
    Some(client)
}

/// The request that revokes a grant (RFC 7009), if the authorization server takes one.
pub fn revocation(grant: &Grant) -> Option<http::Request<Vec<u8>>> {
    let server = &grant.authorization_server;
    let tokens = &grant.tokens;
    let token = (tokens.refresh_token.as_ref()).unwrap_or(&tokens.access_token);
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs([("token", token), ("client_id", &grant.client_id)]);
    let mut request = http::Request::post(
        server
            .additional_fields
            .get("revocation_endpoint")?
            .as_str()?,
    )
    .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let uses_post = offers(server, AUTH_METHODS, POST) && !offers(server, AUTH_METHODS, BASIC);
    if let Some(secret) = grant.client_secret.as_ref().filter(|_| uses_post) {
        form.append_pair("client_secret", secret);
    } else if let Some(secret) = &grant.client_secret {
        let pair = [&grant.client_id, secret]
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let basic = BASE64_STANDARD.encode(pair.join(":"));
        request = request.header(AUTHORIZATION, format!("Basic {basic}"));
    }
    request.body(form.finish().into_bytes()).ok()
}

/// Whether a list in the metadata has `value`. A list that is missing or empty rules nothing out.
fn offers(server: &AuthorizationMetadata, list: &str, value: &str) -> bool {
    let listed = server.additional_fields.get(list).and_then(Value::as_array);
    listed.is_none_or(|listed| listed.is_empty() || listed.iter().any(|one| one == value))
}
