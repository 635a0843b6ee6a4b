//! Runs one check alone, for its unit tests.

use serde_json::{Value, json};

use super::check::{Check, Context, Need, Verdict};
use super::masked_values::MaskedValues;
use super::memory::MemoryStores;
use super::request::{Request, RequestKind};
use super::settings::Settings;
use crate::approval::ItemKind;
use crate::policy::PolicyEngine;
use crate::scan::Scanner;
use crate::wire::{Kind, Message, Reader, Side};

pub struct Bench<C> {
    pub check: C,
    pub settings: Settings,
    pub scanner: Scanner,
    pub stores: MemoryStores,
    pub fresh_lists: Vec<ItemKind>,
    policy: Option<PolicyEngine>,
    masked_values: MaskedValues,
}

/// A verdict, with what the check was given.
pub struct Checked {
    pub verdict: Verdict,
    pub request: Request,
    message: Message<'static>,
}

/// A made-up AWS key id, put together here so that the source holds none.
pub fn aws_key() -> String {
    ["AKIA", "Q7ZL3MX5", "R2TW6NVB"].concat()
}

pub fn call_request(tool: &str) -> Request {
    Request {
        tool: Some(tool.to_owned()),
        ..Request::new("tools/call", RequestKind::Call)
    }
}

pub fn list_request() -> Request {
    Request::new(
        "tools/list",
        RequestKind::List {
            kind: ItemKind::Tool,
            is_first_page: true,
        },
    )
}

impl<C: Check> Bench<C> {
    pub fn new(check: C) -> Bench<C> {
        Bench {
            check,
            settings: Settings::default(),
            scanner: Scanner::new(),
            stores: MemoryStores::default(),
            fresh_lists: Vec::new(),
            policy: None,
            masked_values: MaskedValues::default(),
        }
    }

    /// Adds a policy that has these rules under `tools`.
    pub fn policy(mut self, tools: Value) -> Bench<C> {
        self.policy = Some(PolicyEngine::for_tests(
            &json!({"tools": tools}).to_string(),
        ));
        self
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Checked {
        self.request(
            call_request(tool),
            json!({"name": tool, "arguments": arguments}),
        )
    }

    pub fn request(&mut self, request: Request, params: Value) -> Checked {
        let message = json!({"id": 1, "method": request.method, "params": params});
        self.run(Side::Client, request, message)
    }

    pub fn result(&mut self, request: Request, result: Value) -> Checked {
        self.run(Side::Server, request, json!({"id": 1, "result": result}))
    }

    pub fn run(&mut self, from: Side, mut request: Request, message: Value) -> Checked {
        let line = format!("{message}\n").into_bytes().into();
        let message = Reader::default().read(line, Some(&self.scanner)).unwrap();
        let mut context = Context {
            from,
            request: &mut request,
            is_response: matches!(message.kind, Kind::Response(_)),
            fresh_lists: &self.fresh_lists,
            settings: &self.settings,
            scanner: &self.scanner,
            policy: self.policy.as_ref(),
            stores: &mut self.stores,
            masked_values: &mut self.masked_values,
            unenforced: Vec::new(),
            masked: None,
            notes: Vec::new(),
        };
        Checked {
            verdict: self.check.check(&message, &mut context),
            request,
            message,
        }
    }
}

impl Checked {
    pub fn passes(&self) -> bool {
        matches!(self.verdict, Verdict::Pass)
    }

    pub fn waits_for(&self, need: Need) -> bool {
        matches!(self.verdict, Verdict::Wait(awaited) if awaited == need)
    }

    #[track_caller]
    pub fn reason(&self) -> &'static str {
        match &self.verdict {
            Verdict::Refuse(refusal) => refusal.reason.code(),
            other => panic!("not refused: {other:?}"),
        }
    }

    #[track_caller]
    pub fn edited(self) -> Value {
        match self.verdict {
            Verdict::Edit(splices) => {
                serde_json::from_slice(&self.message.spliced(splices)).unwrap()
            }
            other => panic!("not edited: {other:?}"),
        }
    }
}
