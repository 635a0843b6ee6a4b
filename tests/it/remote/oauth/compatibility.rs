//! The sign-in that each release stored must work in every later one. `fixtures/sign-in/VERSION`
//! holds its files with the two origins, which differ in each run, replaced by names.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::*;

const FILES: [&str; 2] = ["server.json", "tokens.json"];

fn releases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/sign-in")
}

impl Story {
    fn stored(&self, file: &str) -> PathBuf {
        let key = hex::encode(&Sha256::digest(&self.url)[..16]);
        self.sandbox.state().join(format!("oauth/{key}.{file}"))
    }

    fn origins(&self) -> [(String, &str); 2] {
        [
            (self.provider.server.url(""), "SERVER"),
            (self.provider.issuer.url(""), "ISSUER"),
        ]
    }
}

#[test]
fn every_releases_sign_in_is_renewed_used_and_revoked() {
    let releases: Vec<_> = releases().read_dir().unwrap().flatten().collect();
    assert!(!releases.is_empty());
    for (release, moves) in releases
        .iter()
        .flat_map(|release| [(release, false), (release, true)])
    {
        let story = Story::new();
        std::fs::create_dir_all(story.sandbox.state().join("oauth")).unwrap();
        for file in FILES {
            let mut text = std::fs::read_to_string(release.path().join(file)).unwrap();
            for (origin, name) in story.origins() {
                text = text.replace(name, &origin);
            }
            std::fs::write(story.stored(file), text).unwrap();
        }
        let mut books = story.provider.books();
        (books.generation, books.access_expired) = (1, true);
        books.authorization = [("resource".into(), story.provider.server.url(""))].into();
        drop(books);

        if moves {
            let run = story
                .sandbox
                .run(&["secrets", "move", "--all", "--store", "file"]);
            run.exits(0).complains("Moved 1 sign-in");
        }
        assert_runs(&mut Guard::start(&story.sandbox, &story.url, &[]), "read");
        assert_eq!(
            story.sandbox.stored_text().contains(&refresh_token(2)),
            !moves
        );
        story.sandbox.run(&["logout", "notes"]).exits(0);
        let books = story.provider.books();
        assert_eq!((books.refreshes, books.registrations), (1, 0));
        assert!(books.revoked.contains(&refresh_token(2)));
    }
}

#[test]
fn once_there_is_a_store_an_entrys_key_its_client_secret_and_its_tokens_are_only_there() {
    let story = Story::new();
    let (key, secret) = (
        crate::support::aws_key(),
        ["made", "up", "sesame"].join("-"),
    );
    let url = format!("{}?key={key}", story.url);
    let config = json!({"mcpServers": {"notes": {"type": "http", "url": url}}});
    story.sandbox.write(".mcp.json", config.to_string());
    story
        .sandbox
        .run(&["install", "notes", "--remote"])
        .exits(0);
    story
        .sandbox
        .run(&["secrets", "move", "--all", "--store", "file"])
        .exits(0);

    let mut login =
        story
            .sandbox
            .command(&["login", "notes", "--no-browser", "--client-id", "own"]);
    login.args([
        "--client-secret-env",
        "S",
        "--redirect-uri",
        "http://127.0.0.1:0/callback",
    ]);
    let mut login = Guard::launch(login.env("S", &secret));
    let mut lines = std::iter::from_fn(|| login.client.next_line());
    let address = lines.find(|line| line.contains("/authorize?")).unwrap();
    visit(&story.provider.redirect(address.trim(), GRANTED));
    login.finish().exits(0);

    assert_runs(&mut Guard::start(&story.sandbox, &url, &[]), "read");
    let stored = story.sandbox.stored_text() + &story.sandbox.read(".mcp.json");
    for secret in [key, secret, access_token(1), refresh_token(1)] {
        assert!(!stored.contains(&secret), "{stored}");
    }
    story
        .sandbox
        .run(&["logout", "notes"])
        .exits(0)
        .prints("Signed out");
    assert!(!story.sandbox.stored_text().contains("oauth/"));
}

#[test]
#[ignore = "writes the fixture of a new release; run it once for each"]
fn write_this_releases_sign_in() {
    let (story, release) = (Story::new(), releases().join(env!("CARGO_PKG_VERSION")));
    assert!(!release.exists(), "a release's fixture is never rewritten");
    story.follow_advice(&mut story.guard(), "read");
    std::fs::create_dir_all(&release).unwrap();
    for file in FILES {
        let mut text = std::fs::read_to_string(story.stored(file)).unwrap();
        for (origin, name) in story.origins() {
            text = text.replace(&origin, name);
        }
        std::fs::write(release.join(file), text).unwrap();
    }
}
