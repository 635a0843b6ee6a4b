//! Keeps the manual true of the built program.

use std::path::{Path, PathBuf};

use crate::support::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(unix)]
#[test]
fn the_page_of_commands_is_the_help() {
    fn add(sandbox: &Sandbox, words: &[&str], page: &mut String) {
        let help = sandbox.run(&[words, &["-h"]].concat()).exits(0).stdout;
        assert!(
            words.is_empty() || help.contains("Example"),
            "{words:?} has no example"
        );
        if !words.is_empty() {
            *page += &format!("\n## {}\n", words.join(" "));
        }
        *page += &format!("\n```text\n{help}```\n");
        let listed = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
        for command in listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
            if !["", "help"].contains(&command) {
                add(sandbox, &[words, &[command]].concat(), page);
            }
        }
    }
    let mut page = String::new();
    add(&Sandbox::new(), &[], &mut page);
    assert_generated("docs/commands.md", &page);
}

#[cfg(unix)]
#[test]
fn the_picture_is_of_a_real_run() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["demo"]);
    command.env("TERM", "xterm-256color");
    let screen = Terminal::start(command, 80, 24).finish().exits(0).stdout;
    assert!(screen.contains('\x1b'), "a terminal gets colour");
    assert_generated(
        "docs/demo.svg",
        &anstyle_svg::Term::new().render_svg(&format!("$ sunglasses demo\n{screen}")),
    );
}

#[cfg(unix)]
#[test]
fn the_readmes_commands_run() {
    let sandbox = Sandbox::new();
    let entry = serde_json::json!({"command": env!("CARGO_BIN_EXE_sunglasses"), "args": ["demo", "--serve"]});
    let original = format!(r#"{{"mcpServers": {{"notes": {entry}}}}}"#);
    sandbox.write("~/.cursor/mcp.json", &original);
    let readme = std::fs::read_to_string(in_repository("README.md")).unwrap();
    let commands: Vec<&str> = readme
        .lines()
        .filter_map(|line| line.strip_prefix("sunglasses ")?.split('#').next())
        .collect();
    assert!(commands.len() >= 4, "{commands:?}");
    for command in commands {
        let args: Vec<&str> = command.split_whitespace().collect();
        let mut command = sandbox.command(&args);
        command.env("TERM", "xterm-256color").env("NO_COLOR", "1");
        let terminal = Terminal::start(command, 80, 200);
        let run = if args[0] == "approve" {
            terminal.answer("y")
        } else {
            terminal
        }
        .finish()
        .exits(0);
        assert!(!run.stdout.contains('\x1b'), "NO_COLOR holds");
        assert_eq!(
            sandbox.read("~/.cursor/mcp.json") == original,
            args[0] == "uninstall"
        );
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = ["", "docs"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(in_repository(folder)).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    let (mut links, mut anchors) = (0, 0);
    for page in pages {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            links += 1;
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                page.with_file_name(&found[1])
            };
            assert!(target.exists(), "{} links to {}", page.display(), &found[0]);
            if let Some(anchor) = found.get(2) {
                anchors += 1;
                let slug = |heading: &str| {
                    heading
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace(['`', ',', '\''], "")
                };
                let text = std::fs::read_to_string(&target).unwrap();
                assert!(
                    text.lines()
                        .any(|line| line.starts_with('#') && slug(line) == anchor.as_str()),
                    "{} links to {}",
                    page.display(),
                    &found[0]
                );
            }
        }
    }
    assert!(
        anchors > 0 && links > anchors,
        "the pattern found {links} links, {anchors} of them to a heading"
    );
}

#[test]
fn completions_and_man_pages_come_from_the_same_definitions() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        sandbox
            .run(&["completions", shell])
            .exits(0)
            .prints("no-approval");
    }
    sandbox.run(&["man"]).exits(0).prints(".TH sunglasses");
    sandbox.run(&["man", "--dir", "man"]).exits(0);
    assert!(
        sandbox
            .read("man/sunglasses-install.1")
            .contains("portable")
    );
}
