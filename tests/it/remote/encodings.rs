//! Replies that are compressed, or are not UTF-8.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::*;

const CODINGS: [&str; 3] = ["gzip", "deflate", "br"];

/// `text`, compressed. An unfinished stream is flushed, as a server's is after each event.
pub fn compressed(coding: &str, text: &str, is_finished: bool) -> Vec<u8> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_owned();
    let mut encoder: Box<dyn Write> = match coding {
        "gzip" => Box::new(GzEncoder::new(&mut file, Compression::fast())),
        "deflate" => Box::new(ZlibEncoder::new(&mut file, Compression::fast())),
        _ => Box::new(brotli::CompressorWriter::new(&mut file, 4096, 2, 20)),
    };
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.flush().unwrap();
    if is_finished {
        drop(encoder);
    }
    std::fs::read(path).unwrap()
}

fn reply(exchange: Exchange, coding: &str, message: &Value, as_events: bool) {
    let header = format!("content-encoding: {coding}");
    if as_events {
        let event = compressed(coding, &format!("data: {message}\n\n"), false);
        exchange
            .stream_as(&format!("text/event-stream\r\n{header}"))
            .send_bytes(&event);
    } else {
        exchange.reply_bytes(
            200,
            &[&header],
            &compressed(coding, &message.to_string(), true),
        );
    }
}

#[test]
fn a_compressed_reply_is_read_and_its_decoded_size_is_what_counts() {
    let mut rig = Rig::in_session(&["--max-message-size", "16KiB"]);
    let (fitting, long) = ("a b ".repeat(3000), "x".repeat(200_000));
    for coding in CODINGS {
        assert!(compressed(coding, &long, true).len() < 8 << 10);
        for as_events in [false, true] {
            let exchange = rig.post(work(1));
            assert!(exchange.header("accept-encoding").unwrap().contains(coding));
            reply(exchange, coding, &answer(1, &fitting), as_events);
            assert_eq!(rig.guard.client.receive(), answer(1, &fitting), "{coding}");
            reply(rig.post(work(2)), coding, &answer(2, &long), as_events);
            rig.guard.fault(2, "OVER_BUDGET");
        }
    }
}

#[test]
fn a_compressed_reply_is_scanned() {
    let (mut rig, key) = (Rig::in_session(&[]), crate::support::aws_key());
    reply(rig.post(work(1)), "gzip", &answer(1, &key), false);
    let line = rig.guard.client.receive_line();
    assert!(
        line.contains("SUNGLASSES") && !line.contains(&key),
        "{line}"
    );
}

#[test]
fn a_wrong_content_encoding_fails_only_a_reply_that_cannot_be_read() {
    let mut rig = Rig::in_session(&[]);
    rig.post(work(1))
        .reply(200, &["content-encoding: gzip"], answer(1, "plain"));
    rig.guard.fault(1, "REMOTE_INTERRUPTED");
    rig.post(work(2))
        .reply(200, &["content-encoding: utf-8"], answer(2, "plain"));
    assert_eq!(rig.guard.client.receive(), answer(2, "plain"));
}

#[test]
fn a_byte_that_is_not_utf8_is_replaced_in_json_and_in_events() {
    let latin1 =
        |message: &Value| -> Vec<u8> { message.to_string().chars().map(|c| c as u8).collect() };
    let mut rig = Rig::new(Mock::without_stream(), &[]);
    let opening = rig.post(initialize());
    let mut response = opening.response(opening_result());
    response["result"]["serverInfo"]["name"] = "café".into();
    opening.reply_bytes(200, &["mcp-session-id: s1"], &latin1(&response));
    assert!(rig.guard.client.receive()["result"].is_object());

    let exchange = rig.post(work(1));
    assert_eq!(exchange.header("mcp-protocol-version"), Some("2025-06-18"));
    exchange.reply_bytes(200, &[], &latin1(&answer(1, "café")));
    assert_eq!(rig.guard.client.receive(), answer(1, "caf\u{fffd}"));

    let mut stream = rig.post(work(2)).stream();
    stream
        .send("data: ")
        .send_bytes(&latin1(&answer(2, "café")))
        .send("\n\n");
    assert_eq!(rig.guard.client.receive(), answer(2, "caf\u{fffd}"));
}
