//! Tells from the claims of a JSON Web Token whether it stands for someone.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use crate::scan::name::{self, is_among};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    /// It names a user, a session or a role, or its claims cannot be read.
    Someone,
    /// It says that it is for visitors who have not signed in.
    Anonymous,
    /// It only signs some data.
    Nobody,
}

const PERSONAL: &str = "sub subject user username userid uid email mail upn oid sid session account \
    customer member role roles scope scopes scp admin login permissions access";

/// Whom `token` stands for, if it is a JSON Web Token.
pub(super) fn holder(token: &[u8]) -> Option<Holder> {
    // Amazon's shop tracks links with what starts like one, and names no algorithm.
    if token.starts_with(b"eyJ2IjoiMSJ9.") {
        return Some(Holder::Anonymous);
    }
    let payload = token
        .strip_prefix(b"eyJ")?
        .split(|&byte| byte == b'.')
        .nth(1)?;
    let claims = (URL_SAFE_NO_PAD.decode(payload).ok())
        .and_then(|json| serde_json::from_slice::<Map<String, Value>>(&json).ok());
    Some(match claims {
        Some(claims) if claims.get("role").is_some_and(|role| role == "anon") => Holder::Anonymous,
        Some(claims) if !is_personal(&claims) => Holder::Nobody,
        _ => Holder::Someone,
    })
}

fn is_personal(claims: &Map<String, Value>) -> bool {
    claims.iter().any(|(claim, value)| {
        // `articleId` names a thing, and a bare `id` most often a user.
        let mut words = name::words_backwards(claim.as_bytes());
        claim == "id"
            || words.any(|word| is_among(word, PERSONAL))
            || value.as_object().is_some_and(is_personal)
    })
}
