//! No sequence of calls to a file server writes a placeholder, or moves a value to another file or line.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::harness::Harness;
use crate::guard::FileTools;
use crate::proxy_args::ProxyOptions;
use crate::wire::Side;

const FILES: [&str; 3] = [".env", "compose.yml", "notes.txt"];

/// Each with the file and the line that it starts on.
fn secrets() -> [(&'static str, &'static str, String); 3] {
    [
        (
            ".env",
            "AWS_KEY=",
            ["AKIA", "Q7ZL3MX5", "R2TW6NVB"].concat(),
        ),
        (
            ".env",
            "export API_TOKEN=",
            ["Zk3Jd8Qw1X", "c7Vb5Nm2Lp"].concat(),
        ),
        (
            "compose.yml",
            "  DB_PASSWORD: ",
            ["q8Zr2LmX", "7vKp4TnB"].concat(),
        ),
    ]
}

/// The filesystem server, in memory.
struct Disk(BTreeMap<&'static str, String>);

impl Disk {
    fn call(&mut self, params: &Value) -> Value {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (arguments, failed) = (
            &params["arguments"],
            json!({"content": [], "isError": true}),
        );
        let Some(file) = self.0.get_mut(text(&arguments["path"]).as_str()) else {
            return failed;
        };
        let mut written = file.clone();
        match text(&params["name"]).as_str() {
            "write_file" | "other_tool" => written = text(&arguments["content"]),
            "edit_file" => {
                for edit in arguments["edits"].as_array().unwrap() {
                    if !written.contains(&text(&edit["oldText"])) {
                        return failed;
                    }
                    written = written.replacen(&text(&edit["oldText"]), &text(&edit["newText"]), 1);
                }
            }
            _ => {}
        }
        *file = written;
        json!({"content": [{"type": "text", "text": file}]})
    }
}

/// Makes a call, and gives the response that the model gets.
fn call(harness: &mut Harness, disk: &mut Disk, tool: &str, arguments: Value) -> Value {
    let request =
        json!({"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let mut outputs = harness.feed(Side::Client, request.to_string().as_bytes());
    loop {
        let (to, line) = outputs.pop().unwrap();
        let message: Value = serde_json::from_slice(&line).unwrap();
        if to == Side::Client {
            return message;
        }
        assert!(
            !message.to_string().contains("SUNGLASSES_MASKED_"),
            "{message}"
        );
        let reply = json!({"id": message["id"], "result": disk.call(&message["params"])});
        outputs = harness.feed(Side::Server, reply.to_string().as_bytes());
    }
}

/// Some of the `lines` that the model has seen, now and then changed.
fn compose(random: &mut Rng, lines: &[String]) -> String {
    let line = |random: &mut Rng| {
        let line = random.choice(lines).unwrap();
        match random.u8(..12) {
            0 => line
                .replace("_", "X_")
                .replace("SUNGLASSESX_MASKEDX_", "SUNGLASSES_MASKED_"),
            1 => format!("NOTE={}", line.rsplit(['=', ' ']).next().unwrap()),
            2 => line.trim_end().to_owned(),
            _ => line.clone(),
        }
    };
    (0..random.usize(1..4)).map(|_| line(random)).collect()
}

#[test]
fn a_value_stays_on_its_line_and_no_placeholder_is_written() {
    let (mut restored, mut refused) = (0, 0);
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let mut harness = Harness::new(ProxyOptions {
            no_approval: true,
            mask: true,
            ..ProxyOptions::default()
        });
        harness.0.stores().file_tools = FileTools::known().next();
        let mut disk = Disk(FILES.map(|file| (file, format!("# {file}\n"))).into());
        for (file, start, value) in secrets() {
            *disk.0.get_mut(file).unwrap() += &format!("{start}{value}\nPORT=1\n");
        }
        let seen = FILES.map(|path| {
            let reply = call(
                &mut harness,
                &mut disk,
                "read_text_file",
                json!({"path": path}),
            );
            let text = reply["result"]["content"][0]["text"].as_str().unwrap();
            Vec::from_iter(text.split_inclusive('\n').map(str::to_owned))
        });
        for _ in 0..12 {
            let at = random.usize(..FILES.len());
            let lines = if random.u8(..4) == 0 {
                seen.concat()
            } else {
                seen[at].clone()
            };
            let (tool, mut arguments) = match random.u8(..7) {
                0 => (
                    "other_tool",
                    json!({"content": compose(&mut random, &lines)}),
                ),
                1..4 => (
                    "write_file",
                    json!({"content": compose(&mut random, &lines)}),
                ),
                _ => {
                    let edit = |random: &mut Rng| json!({"oldText": random.choice(&lines), "newText": compose(random, &lines)});
                    (
                        "edit_file",
                        json!({"edits": Vec::from_iter((0..random.usize(1..3)).map(|_| edit(&mut random)))}),
                    )
                }
            };
            arguments["path"] = json!(FILES[at]);
            let (has_placeholder, before) =
                (arguments.to_string().contains("SUNGLASSES"), disk.0.clone());
            let reply = call(&mut harness, &mut disk, tool, arguments);
            restored += usize::from(has_placeholder && reply["result"].is_object());
            refused += usize::from(reply["error"]["data"]["reason_code"] == "MASKED_VALUE");
            if !has_placeholder && tool == "edit_file" {
                // Such an edit is the model's own, and can join any line to the next.
                disk.0 = before;
                continue;
            }
            for (home, start, value) in secrets() {
                assert!(!reply.to_string().contains(&value), "seed {seed}: {reply}");
                let lines = disk
                    .0
                    .iter()
                    .flat_map(|(file, text)| text.lines().map(move |line| (*file, line)));
                let places = Vec::from_iter(lines.filter(|(_, line)| line.contains(&value)));
                assert!(
                    places.is_empty() || places == [(home, &*format!("{start}{value}"))],
                    "seed {seed}: {places:?}"
                );
            }
        }
    }
    assert!(
        restored > 30 && refused > 100,
        "too little happened to prove anything: {restored}, {refused}"
    );
}
