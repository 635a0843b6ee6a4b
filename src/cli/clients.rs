//! `sunglasses clients`.

use std::path::PathBuf;

use serde_json::json;

use super::layout::{pad, print_wrapped, width_of};
use super::output::{self, GOOD, HEADING, QUIET};
use super::{Context, Failure, Outcome};
use crate::client::{Catalog, Client, Scope};
use crate::text::{count, visible};

/// Show the clients that are known, and where their configs are looked for
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show only these clients
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Report as JSON
    #[arg(long)]
    json: bool,
}

const EXAMPLES: &str = "\
Examples:
  sunglasses clients
  sunglasses clients cursor

To add a client, describe it in ~/.sunglasses/proxy/clients/ID.toml.";

/// A path at which a client looks.
struct Look {
    path: PathBuf,
    scope: Scope,
    found: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    let catalog = Catalog::load(&context.state);
    let named = args
        .ids
        .iter()
        .map(|id| super::selection::client_called(id, context, &catalog));
    let mut clients = named.collect::<Result<Vec<_>, _>>()?;
    if clients.is_empty() {
        clients.extend(&catalog.clients);
    }
    let looks: Vec<_> = clients
        .into_iter()
        .map(|client| (client, looks(client, context)))
        .collect();
    if args.json {
        let clients = looks.iter().map(|(client, looks)| {
            let paths = looks.iter().map(|look| json!({"path": look.path.display().to_string(), "scope": look.scope, "found": look.found}));
            json!({
                "id": client.id,
                "name": client.name,
                "evidence": client.evidence,
                "note": client.note,
                "paths": paths.collect::<Vec<_>>(),
            })
        });
        output::json(&json!({"clients": clients.collect::<Vec<_>>()}))?;
    } else {
        print(&looks, !args.ids.is_empty(), context);
    }
    catalog
        .errors
        .iter()
        .for_each(|error| Failure::new(error).report("clients"));
    Ok(if catalog.errors.is_empty() { 0 } else { 2 })
}

fn looks(client: &Client, context: &Context) -> Vec<Look> {
    let mut looks = Vec::new();
    for files in &client.files {
        for (place, _) in files.places(&context.host, &context.host.cwd) {
            let existing = files.existing(&place);
            let found = !existing.is_empty();
            let paths = if found {
                existing
            } else {
                vec![place.pattern()]
            };
            looks.extend(paths.into_iter().map(|path| Look {
                path,
                scope: files.scope,
                found,
            }));
        }
    }
    looks
}

fn print(clients: &[(&Client, Vec<Look>)], with_notes: bool, context: &Context) {
    let width = width_of(clients.iter().map(|(client, _)| client.id.as_str()));
    let is_present = |looks: &[Look]| looks.iter().any(|look| look.found);
    // Those that are present come last, where the eye is when the list has scrolled by.
    for present in [false, true] {
        for (client, looks) in clients
            .iter()
            .filter(|(_, looks)| is_present(looks) == present)
        {
            say!(
                "{HEADING}{}{HEADING:#}  {}",
                pad(&client.id, width),
                visible(&client.name)
            );
            if with_notes {
                print_wrapped(&client.note, 2);
            }
            for Look { path, found, .. } in looks {
                let (word, style) = if *found {
                    ("found", GOOD)
                } else {
                    ("none", QUIET)
                };
                let shown = match path.strip_prefix(&context.host.cwd) {
                    Ok(rest) if context.host.cwd != context.host.home => {
                        context.show_path(&PathBuf::from(".").join(rest))
                    }
                    _ => context.show_path(path),
                };
                say!("  {style}{word:5}  {shown}{style:#}");
            }
        }
    }
    let present = clients
        .iter()
        .filter(|(_, looks)| is_present(looks))
        .count();
    say!(
        "\n{}, {present} with a config here. To see their servers: {}",
        count(clients.len(), "client"),
        context.suggest(&["list"])
    );
}
