//! The scanner's speed, as a ratio to parsing the same text as a JSON string, and how its time
//! grows on hostile text. Run with `cargo bench --bench scan`; name files after `--` to time those.

use std::hint::black_box;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sunglasses::Scanner;

const SMALL: usize = 100_000;
const LARGE: usize = 50_000_000;
/// How much more a byte may cost in the large text than in the small one.
const MAX_GROWTH: f64 = 2.0;

fn main() -> ExitCode {
    let start = Instant::now();
    let scanner = Scanner::new();
    black_box(scanner.scan("A short description of a tool, as the first message has it."));
    println!("new scanner and first scan: {:.0?}", start.elapsed());
    let short = fastest(1000, || {
        (0..100).for_each(|_| drop(black_box(scanner.scan(black_box("src/proxy/session.rs")))))
    });
    println!("a string of 20 bytes: {:.0?}\n", short / 100);

    let files: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let source = source_code();
    let ordinary = match files.is_empty() {
        true => ordinary_texts(&source),
        false => files
            .iter()
            .map(|file| (&**file, std::fs::read_to_string(file).unwrap()))
            .collect(),
    };
    println!(
        "{:<28}{:>10}{:>22}",
        "ordinary text", "MB/s", "time / JSON parsing"
    );
    for (name, text) in ordinary {
        let json = serde_json::to_string(&text).unwrap();
        let parse = fastest(40, || serde_json::from_str::<String>(&json));
        let scan = fastest(40, || scanner.scan(&text));
        println!(
            "{name:<28}{:>10.0}{:>22.2}",
            speed(&text, scan),
            scan.div_duration_f64(parse)
        );
    }
    if !files.is_empty() {
        return ExitCode::SUCCESS;
    }

    println!(
        "\n{:<28}{:>16}{:>16}{:>10}",
        "hostile text", "MB/s at 100 KB", "MB/s at 50 MB", "growth"
    );
    let mut is_linear = true;
    for (name, head, unit) in hostile_texts(&source) {
        // The small text is scanned over and over, so that other work disturbs both alike.
        let [small, large] = [(SMALL, 100), (LARGE, 1)].map(|(size, repeats)| {
            let mut text = head.to_owned() + &unit.repeat(size / unit.len() + 1);
            text.truncate(text.floor_char_boundary(size));
            let work = || {
                (0..repeats)
                    .map(|_| scanner.scan(&text).len())
                    .sum::<usize>()
            };
            speed(&text, fastest(2, work) / repeats)
        });
        println!(
            "{name:<28}{small:>16.0}{large:>16.0}{:>10.2}",
            small / large
        );
        is_linear &= small / large <= MAX_GROWTH;
    }
    ExitCode::from(u8::from(!is_linear))
}

/// The best of several rounds, which is the one that other work disturbed least.
fn fastest<T>(rounds: usize, mut work: impl FnMut() -> T) -> Duration {
    let round = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..rounds).map(round).min().unwrap()
}

fn speed(text: &str, time: Duration) -> f64 {
    text.len() as f64 / time.as_secs_f64() / 1e6
}

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// This project's own code, less the scanner, which is all about credentials.
fn source_code() -> String {
    let entries = walkdir::WalkDir::new(project("src"))
        .sort_by_file_name()
        .into_iter();
    let entries = entries
        .filter_entry(|entry| entry.file_name() != "scan")
        .flatten();
    entries
        .filter_map(|entry| std::fs::read_to_string(entry.path()).ok())
        .collect()
}

fn ordinary_texts(source: &str) -> Vec<(&'static str, String)> {
    let mut image = vec![0; 750_000];
    fastrand::Rng::with_seed(1).fill(&mut image);
    vec![
        ("source code", source.to_owned()),
        (
            "lock file",
            std::fs::read_to_string(project("Cargo.lock")).unwrap(),
        ),
        (
            "Japanese",
            "これは普通の文章で、鍵は入っていません。\n".repeat(10_000),
        ),
        ("image in base64", STANDARD.encode(image)),
        ("source code in base64", STANDARD.encode(source)),
        (
            "source code in JSON",
            serde_json::to_string(source).unwrap(),
        ),
    ]
}

/// Each has a name, a start, and a unit that is repeated after it.
fn hostile_texts(source: &str) -> Vec<(&'static str, &'static str, String)> {
    let random = |length| -> String {
        let mut random = fastrand::Rng::with_seed(1);
        (0..length).map(|_| random.alphanumeric()).collect()
    };
    let nested = (0..5).fold(source.chars().take(999).collect(), |text: String, _| {
        STANDARD.encode(text)
    });
    vec![
        (
            "anchors",
            "",
            "AKIA-ghp_-sk-AIza-xoxb.npm_-hf_-glpat.SG.".into(),
        ),
        ("anchors in one token", "", "eyJ-".into()),
        ("anchors in many tokens", "", "eyJ-".repeat(64) + " "),
        ("inner anchors", "", "a-us-8Q~".into()),
        ("key headers", "", "-----BEGIN PRIVATE KEY-----\n".into()),
        ("secret names", "", "token=password:".into()),
        ("URL logins", "", "a://b:c@".into()),
        ("findings", "", format!("ghp_{} ", random(36))),
        ("nested base64", "", nested + " "),
        ("nested escapes", "", "%2525252541\\\\\\\\n".into()),
        ("hidden characters", "", "a\u{200b}".into()),
        (
            "names and values",
            "",
            "name: token\nvalue: a1b2c3d\n".into(),
        ),
        ("flags", "", "mysql -pa1b2c3d --token ".into()),
        ("headings", "", "user,password,token\n".into()),
        ("manifests", "", "kind: Secret\ndata:\n  a: b\n".into()),
        ("cookies", "", "Cookie: sid=a; ".into()),
        (
            "links",
            "",
            format!("https://h.io/a.png?token={}&", random(24)),
        ),
        ("one endless token", "sk-", random(1000)),
        ("one endless value", "TOKEN=", random(1000)),
    ]
}
