//! Tests a runtime live, with a server and a client of our own.

pub mod scratch;
pub mod server;

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::host::Host;
use scratch::{Client, Scratch, TestError, check, reason};
use server::made_up_key;

/// The result of a self-test.
#[derive(Serialize)]
pub struct SelfTest {
    pub status: Status,
    pub runtime: String,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// The runtime does not match its digest, so it was not started.
    NotRun,
}

impl SelfTest {
    pub fn run(host: &Host, runtime: &Path) -> SelfTest {
        let error = test(host, runtime).err().map(|error| error.to_string());
        SelfTest {
            status: error.as_ref().map_or(Status::Passed, |_| Status::Failed),
            error,
            ..SelfTest::not_run(runtime)
        }
    }

    pub fn not_run(runtime: &Path) -> SelfTest {
        SelfTest {
            status: Status::NotRun,
            runtime: runtime.display().to_string(),
            error: None,
        }
    }
}

/// Puts `runtime` in front of the demo's server, in a scratch home, and checks from the server's
/// side that an ordinary call passes and a made-up credential does not.
fn test(host: &Host, runtime: &Path) -> Result<(), TestError> {
    let scratch = Scratch::new(host)?;
    let mut command = scratch.command(runtime);
    let mut client = Client::start(
        command
            .args(["proxy", "--no-approval", "--"])
            .arg(&host.exe)
            .args(["demo", "--serve"]),
    )?;
    let ordinary = client.call("save_note", json!({"text": "ordinary"}))?;
    let inward = client.call("save_note", json!({"text": made_up_key()}))?;
    let outward = client.call("read_settings", json!({}))?;
    check(ordinary.get("result").is_some(), "an ordinary call passes")?;
    check(
        reason(&inward) == "PROHIBITED_SECRET" && scratch.notes() == "ordinary\n",
        "a credential is kept from the server",
    )?;
    check(
        reason(&outward) == "PROHIBITED_CONTENT",
        "a credential is kept from the client",
    )
}
