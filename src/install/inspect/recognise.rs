//! Tells from its own text whether an entry is wrapped, and by what.

use crate::client::Entry;
use crate::config::Target;
use crate::proxy_args::{ProxyArgs, ProxyOptions};
use crate::runner::stem;

/// The command of a portable entry.
pub const PORTABLE: &str = "sunglasses";
/// The key that Python Sunglasses adds to the entries that it wraps.
pub const PYTHON_MARKER: &str = "x-sunglasses";

/// What stands between a client and the server of an entry.
pub enum Wrapping<'w> {
    Direct,
    /// Our proxy.
    Ours {
        program: &'w str,
        wrapper: Box<ProxyArgs>,
        /// The server's own words; none for a remote server.
        inner: &'w [String],
    },
    /// Our program, with options that this version cannot read.
    Garbled {
        inner: &'w [String],
    },
    /// An earlier guard that an install replaces: protect-mcp or Python Sunglasses.
    Predecessor {
        name: &'static str,
        /// Our options that behave as it does, or else the option of its own that we lack.
        options: Result<ProxyOptions, &'w str>,
        inner: &'w [String],
    },
}

pub fn wrapping<'w>(entry: &'w Entry) -> Wrapping<'w> {
    let Target::Command(words) = &entry.server.target else {
        return Wrapping::Direct;
    };
    let mut found = of_words(words, entry.value.get(PYTHON_MARKER).is_some());
    if let Wrapping::Ours { wrapper, .. } = &mut found {
        let own = |name: &str| entry.server.env.iter().find(|(key, _)| key == name);
        // A variable that the entry does not set may still come from its client.
        let _ = wrapper.resolve_url(|name| Some(own(name)?.1.as_str()));
    }
    found
}

/// The guard that `words` start through a launcher such as `uv run`, `env` or a shell. A takeover
/// would drop the launcher, on which the server may depend.
pub fn launched_guard(words: &[String]) -> Option<&'static str> {
    let words: Vec<&str> = words
        .iter()
        .flat_map(|word| word.split_whitespace())
        .collect();
    let server = words
        .iter()
        .rposition(|word| ["--", "--url"].contains(word))?;
    words[..=server].windows(2).find_map(|pair| {
        match (stem(pair[0]).split(['@', '=']).next()?, pair[1]) {
            ("sunglasses" | "sunglasses-mcp", "proxy") | ("sunglasses.proxy", _) => {
                Some("Sunglasses")
            }
            _ => is_protect_mcp(pair[0]).then_some("protect-mcp"),
        }
    })
}

fn is_protect_mcp(word: &str) -> bool {
    stem(word).split('@').next() == Some("protect-mcp")
        || word
            .replace('\\', "/")
            .contains("node_modules/protect-mcp/")
}

/// `is_marked` says that the entry has the key that Python Sunglasses adds. Nothing else tells its
/// program from ours, which has the same name.
fn of_words(words: &[String], is_marked: bool) -> Wrapping<'_> {
    let Some((program, args)) = words.split_first() else {
        return Wrapping::Direct;
    };
    let is_ours = stem(program) == PORTABLE;
    if is_ours
        && let Some(wrapper) = ProxyArgs::parse(args)
        && !(is_marked
            && wrapper.name.is_none()
            && wrapper.options == ProxyOptions::default()
            && wrapper.url.is_none())
    {
        return Wrapping::Ours {
            program,
            inner: &words[words.len() - wrapper.command.len()..],
            wrapper: Box::new(wrapper),
        };
    }
    if let Some((name, options, inner)) = protect_mcp(words).or_else(|| python(words, is_marked)) {
        // One predecessor may wrap the other, and only protect-mcp has options that carry over.
        return match of_words(inner, false) {
            Wrapping::Predecessor {
                options: theirs,
                inner,
                ..
            } => {
                let is_plain = options == Ok(ProxyOptions::default());
                let options = if is_plain { theirs } else { options };
                Wrapping::Predecessor {
                    name,
                    options,
                    inner,
                }
            }
            Wrapping::Direct => Wrapping::Predecessor {
                name,
                options,
                inner,
            },
            _ => Wrapping::Garbled { inner: &[] },
        };
    }
    match is_ours && args.iter().any(|arg| arg == "proxy") {
        true => Wrapping::Garbled {
            inner: split_at_dashes(args).map_or(&[], |(_, inner)| inner),
        },
        false => Wrapping::Direct,
    }
}

type Takeover<'w> = (&'static str, Result<ProxyOptions, &'w str>, &'w [String]);

fn protect_mcp(words: &[String]) -> Option<Takeover<'_>> {
    const LAUNCHERS: [&str; 9] = [
        "npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "node", "cmd",
    ];
    // These words can be dropped with protect-mcp. Any other may set up something for the server.
    const IDLE: [&str; 13] = [
        "-y",
        "--yes",
        "-q",
        "--quiet",
        "--silent",
        "-p",
        "--package",
        "exec",
        "x",
        "dlx",
        "/c",
        "/C",
        "--",
    ];
    let is_launcher = |word: &String| LAUNCHERS.contains(&stem(word).as_str());
    let is_idle = |word: &String| {
        is_launcher(word)
            || IDLE.contains(&word.as_str())
            || word.strip_prefix("--package=").is_some_and(is_protect_mcp)
    };
    let is_it = |word: &String| is_protect_mcp(word);
    let first = words.iter().position(is_it)?;
    (first == 0 || (is_launcher(&words[0]) && words[..first].iter().all(is_idle))).then_some(())?;
    // `npx -p protect-mcp@1 protect-mcp` names it twice, and `npm exec` puts dashes between.
    let again = |word: &&String| is_it(word) || (*word == "--" && stem(&words[0]) == "npm");
    let start = first + words[first..].iter().take_while(again).count();
    let (flags, inner) = split_at_dashes(&words[start..])?;
    Some(("protect-mcp", protect_mcp_options(flags), inner))
}

fn protect_mcp_options(flags: &[String]) -> Result<ProxyOptions, &str> {
    let mut options = ProxyOptions::default();
    let mut flags = flags.iter().map(String::as_str);
    while let Some(word) = flags.next() {
        let (flag, joined) = word
            .split_once('=')
            .map_or((word, None), |(flag, value)| (flag, Some(value)));
        let mut value = || joined.or_else(|| flags.next()).ok_or(flag);
        match flag {
            "--policy" => options.policy = Some(value()?.into()),
            "--slug" => options.slug = Some(value()?.to_owned()),
            "--enforce" if joined.is_none() => options.enforce = true,
            "--verbose" | "-v" => options.verbose = true,
            _ => return Err(flag),
        }
    }
    options.observe = !options.enforce;
    options.no_approval = options.enforce;
    Ok(options)
}

fn python(words: &[String], is_marked: bool) -> Option<Takeover<'_>> {
    let (own, inner) = split_at_dashes(words)?;
    let own: Vec<&str> = own.iter().map(String::as_str).collect();
    let program = stem(own.first()?);
    let is_theirs = |flag: &&str| flag.starts_with("--worker") || flag.starts_with("--config");
    let is_it = match &own[1..] {
        ["-m", "sunglasses.proxy", ..] | ["-m", "sunglasses", "proxy", ..] => true,
        ["sunglasses", "proxy", ..] => program == "uvx",
        ["proxy", flags @ ..] => program == PORTABLE && (is_marked || flags.iter().any(is_theirs)),
        _ => false,
    };
    // None of its options changes what it lets through, so none has to carry over.
    is_it.then(|| ("Python Sunglasses", Ok(ProxyOptions::default()), inner))
}

fn split_at_dashes(words: &[String]) -> Option<(&[String], &[String])> {
    let at = words.iter().position(|word| word == "--")?;
    Some((&words[..at], &words[at + 1..])).filter(|(_, inner)| !inner.is_empty())
}
