//! Keeps the manual true of the built program.

use std::path::{Path, PathBuf};

use crate::support::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The commands that `sunglasses --help` names, in its order.
fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.run(&["--help"]).exits(0).stdout;
    help.lines()
        .filter_map(|line| line.strip_prefix("  ")?.split("  ").next())
        .flat_map(|names| names.split(", ").map(str::to_owned))
        .collect()
}

#[test]
fn the_help_fits_on_one_screen() {
    let help = Sandbox::new().run(&["--help"]).exits(0).stdout;
    assert!(help.lines().count() <= 30, "{help}");
    assert!(help.lines().all(|line| line.len() <= 80), "{help}");
}

#[test]
fn the_help_the_completions_and_the_man_pages_have_every_command() {
    let sandbox = Sandbox::new();
    let mut commands = commands(&sandbox);
    commands.sort();

    sandbox.run(&["man"]).exits(0).prints(".TH sunglasses");
    sandbox.run(&["man", "--dir", "man"]).exits(0);
    assert!(
        sandbox
            .read("man/sunglasses-install.1")
            .contains("portable")
    );
    let mut with_a_page: Vec<String> = std::fs::read_dir(sandbox.path("man"))
        .unwrap()
        .map(|page| page.unwrap().file_name().into_string().unwrap())
        .filter_map(|name| Some(name.split(['-', '.']).nth(1)?.to_owned()))
        .filter(|name| name != "1")
        .collect();
    with_a_page.sort();
    with_a_page.dedup();
    assert_eq!(commands, with_a_page);

    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = sandbox.run(&["completions", shell]).exits(0);
        (commands.iter()).fold(script.prints("no-approval"), |run, name| run.prints(name));
    }
}

/// What `sunglasses NAME -h` says.
#[cfg(unix)]
struct Help {
    name: String,
    about: String,
    /// The usage line, from the command's name on.
    usage: String,
    /// Each argument or option, and its description.
    options: Vec<(String, String)>,
}

#[cfg(unix)]
impl Help {
    /// The help of the command `name`, followed by that of its subcommands.
    fn read(sandbox: &Sandbox, name: &str) -> Vec<Help> {
        let words: Vec<&str> = name.split(' ').chain(["-h"]).collect();
        let text = sandbox.run(&words).exits(0).stdout;
        assert!(text.contains("\nExample"), "{name} has no example");
        let sections: Vec<&str> = text.split("\n\n").collect();
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let usage = sections[1].lines().next().unwrap();
        let mut help = Help {
            name: name.to_owned(),
            about: one_line(sections[0]),
            usage: usage
                .replace("Usage: sunglasses ", "")
                .replace(" [OPTIONS]", ""),
            options: Vec::new(),
        };
        // A description goes on in lines that are indented further than any option is.
        let row = regex::Regex::new(r"(?m)^ {2,6}(\S.*?)  +(.*(?:\n {7,}.*)*)").unwrap();
        let mut subcommands = Vec::new();
        for section in &sections[2..] {
            for (_, [term, description]) in row.captures_iter(section).map(|row| row.extract()) {
                match section.split(':').next().unwrap() {
                    "Example" | "Examples" | "Global options" => {}
                    _ if ["help", "-h, --help"].contains(&term) => {}
                    "Commands" => {
                        subcommands.extend(Help::read(sandbox, &format!("{name} {term}")))
                    }
                    _ => help.options.push((term.to_owned(), one_line(description))),
                }
            }
        }
        [help].into_iter().chain(subcommands).collect()
    }
}

#[cfg(unix)]
#[test]
fn the_page_of_commands_is_the_help() {
    let sandbox = Sandbox::new();
    let helps: Vec<Help> = (commands(&sandbox).iter())
        .flat_map(|name| Help::read(&sandbox, name))
        .collect();
    let uses = |option| {
        helps
            .iter()
            .filter(|help| help.options.contains(option))
            .count()
    };
    let table = |options: &[&(String, String)]| {
        let width = options
            .iter()
            .map(|(term, _)| term.len())
            .max()
            .unwrap_or(0);
        let rows = (options.iter())
            .map(|(term, description)| format!("    {term:width$}  {description}\n"));
        rows.collect::<String>()
    };
    let (mut page, mut all_shared) = (String::new(), Vec::new());
    for help in &helps {
        let (shared, own): (Vec<_>, Vec<_>) =
            help.options.iter().partition(|option| uses(option) > 1);
        let flags: Vec<String> = (shared.iter())
            .filter_map(|(term, _)| term.split(' ').find(|word| word.starts_with("--")))
            .map(|flag| format!("`{flag}`"))
            .collect();
        let level = "#".repeat(help.name.split(' ').count() + 1);
        page += &format!("\n{level} `{}`\n\n{}.\n", help.usage, help.about);
        if !flags.is_empty() {
            page += &format!("Takes {}.\n", flags.join(", "));
        }
        if !own.is_empty() {
            page += &format!("\n{}", table(&own));
        }
        for option in shared {
            if !all_shared.contains(&option) {
                all_shared.push(option);
            }
        }
    }
    page += &format!("\n## Shared options\n\n{}", table(&all_shared));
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
    // Each run has a key of its own, and so another placeholder.
    let placeholder = regex::Regex::new("MASKED_[0-9a-f]{32}").unwrap();
    let screen = placeholder.replace(&screen, "MASKED_ac168e6885dff3dc480cb82c941a3ebd");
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
    assert_eq!(commands.first().map(|first| first.trim()), Some("setup"));
    assert!(commands.len() >= 3, "{commands:?}");
    for command in commands {
        let args: Vec<&str> = command.split_whitespace().collect();
        let mut command = sandbox.command(&args);
        command.env("TERM", "xterm-256color").env("NO_COLOR", "1");
        let terminal = Terminal::start(command, 80, 200);
        let run = match args[0] {
            // It asks before the changes, and after the review.
            "setup" => terminal
                .answer("y")
                .answer("y")
                .finish()
                .prints("all is sound"),
            _ => terminal.finish(),
        }
        .exits(0);
        assert!(!run.stdout.contains('\x1b'), "NO_COLOR holds");
        assert_eq!(
            sandbox.read("~/.cursor/mcp.json") == original,
            args[0] == "uninstall"
        );
    }
}

/// The pages on remote servers and collectors need one; `remote::` and `teams::export` run their commands.
#[cfg(target_os = "linux")]
#[test]
fn the_examples_of_each_page_run_in_their_order() {
    use crate::pinning::stand_ins::{World, npx};

    let mut count = 0;
    for page in glob::glob(in_repository("docs/*.md").to_str().unwrap()).unwrap() {
        let (page, mut entry) = (page.unwrap(), npx());
        let text = std::fs::read_to_string(&page).unwrap();
        let examples = text.lines().filter(|line| line.starts_with("sunglasses "));
        let needs_host = |line: &&str| line.contains("linear") || line.contains("--otlp");
        let examples = Vec::from_iter(examples.filter(|line| !needs_host(line)));
        if examples.is_empty() {
            continue;
        }
        if !page.ends_with("teams.md") {
            entry["env"]["NOTES_TOKEN"] = aws_key().into();
        }
        let world = World::with(entry);
        let sandbox = &world.sandbox;
        world.script("~/bin/op", "#!/bin/sh\necho from-a-password-manager");
        std::os::unix::fs::symlink(
            env!("CARGO_BIN_EXE_sunglasses"),
            sandbox.path("~/bin/sunglasses"),
        )
        .unwrap();
        for file in [
            "policy.json",
            "token.txt",
            "docs/a",
            "~/docs/a",
            "~/reports/a",
            "~/.claude/settings.json",
        ] {
            sandbox.write(file, r#"{"tools": {}}"#);
        }
        world.agree(&["approve", "notes"]);
        world.answer();
        // Later moves then keep the store's key in a file.
        world
            .run(&["secrets", "move", "--all", "--store", "file"])
            .exits(0);
        world.terminal(&["secrets", "restore"]).finish().exits(0);
        world.publish("~/registry", "2.0.0", &["run"]);
        let mut proxy = Proxy::ungated(sandbox, &[]);
        let refusal = proxy.refused(call(1, "a", serde_json::json!({"text": aws_key()})));
        let fingerprint = refusal["data"]["findings"][0]["fingerprint"]
            .as_str()
            .unwrap();

        for example in examples {
            // An old kernel cannot confine.
            if example.contains(" confine ") && world.run(&["confine", "notes"]).code != 0 {
                continue;
            }
            let mut shell = world.with_stand_ins(sandbox.program("/bin/sh"));
            shell.args(["-c", &example.replace("FINGERPRINT", fingerprint)]);
            let run = Terminal::start(shell, 0, 0).agree_to_all();
            assert_eq!(run.code, 0, "{}: {example}\n{}", page.display(), run.stdout);
            count += 1;
        }
    }
    assert!(count > 30, "{count}");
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
