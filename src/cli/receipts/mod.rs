//! `sunglasses receipts`: lists, totals, follows, exports and verifies the audit log.

mod export;
mod period;
mod skipped;
mod table;
mod totals;
mod verify;

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::output::{self, COMMAND};
use super::{Context, Outcome};
use crate::receipt::{Counts, Filter, PublicKey, Reader, ReceiptError, Summary, project_of};
use table::Table;

pub use period::Period;
pub use skipped::warn_of_skipped;

const DEFAULT_LIMIT: usize = 40;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// Read and verify the audit log of calls, refusals and approvals
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sunglasses receipts --denied --since 7d
  sunglasses receipts --server github --follow
  sunglasses receipts --summary --today
  sunglasses receipts --client codex --project .
  sunglasses receipts --otlp https://collector.example:4318 --follow
  sunglasses receipts --verify")]
pub struct Args {
    /// Show only this server: its name, slug or id
    #[arg(long, value_name = "NAME")]
    server: Option<String>,

    /// Show only this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,

    /// Show only this client, such as claude-code or codex
    #[arg(long, value_name = "NAME")]
    client: Option<String>,

    /// Show only this project: its folder, or that folder's name
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,

    /// Show only what was denied, withheld, masked or held, or would have been
    #[arg(long)]
    denied: bool,

    #[command(flatten)]
    period: Period,

    /// Show the last N rows, or all with 0 [default: 40, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,

    /// Keep printing or sending rows as they are written
    #[arg(long, short)]
    follow: bool,

    /// Print totals for each server, tool and reason instead of rows
    #[arg(long, conflicts_with_all = ["limit", "follow"])]
    summary: bool,

    /// Check every hash and signature; exit 1 if a row was edited, removed or reordered
    #[arg(long, conflicts_with_all = ["server", "tool", "client", "project", "denied", "since", "today", "limit", "follow", "summary"])]
    verify: bool,

    /// Verify against this public key, instead of the key in the state root
    #[arg(long, value_name = "HEX", requires = "verify")]
    public_key: Option<PublicKey>,

    /// Send new rows to this OpenTelemetry collector [default: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", conflicts_with_all = ["limit", "summary", "verify", "json"])]
    otlp: Option<Option<String>>,

    /// Print JSON: a line for each row, or one object with --summary or --verify
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Outcome {
    if args.verify {
        return verify::run(args.public_key, args.json, context);
    }
    let filter = Filter {
        server: args.server.clone(),
        tool: args.tool.clone(),
        client: args.client.clone(),
        project: (args.project.as_deref()).map(|path| project_filter(path, context)),
        denied: args.denied,
        since: args.period.start()?,
    };
    if let Some(url) = &args.otlp {
        return export::run(url.as_deref(), filter, args.follow, context);
    }
    let is_filtered = filter != Filter::default();
    let mut reader = Reader::new(&context.state, filter);
    if args.summary {
        let mut summary = Summary::default();
        reader.read_joined(|row| {
            summary.add(&row);
            true
        })?;
        warn_of_skipped(&reader, context);
        match summary.total.receipts {
            _ if args.json => output::json(&summary)?,
            0 => print_none(is_filtered, context),
            _ => totals::print(&summary),
        }
        return Ok(0);
    }

    let limit = args
        .limit
        .unwrap_or(if args.json { 0 } else { DEFAULT_LIMIT });
    let mut printer = Printer {
        out: BufWriter::new(anstream::stdout()),
        table: (!args.json).then(Table::new),
        total: Counts::default(),
        left_out: false,
    };
    let mut is_heard = printer.print_new(&mut reader, limit)?;
    warn_of_skipped(&reader, context);
    while args.follow && is_heard {
        std::thread::sleep(FOLLOW_INTERVAL);
        is_heard = printer.print_new(&mut reader, 0)?;
    }
    match printer.total.receipts {
        _ if args.json => {}
        0 => print_none(is_filtered, context),
        _ => say!("\n{}", totals::sentence(&printer.total)),
    }
    if printer.left_out {
        say!("These are the last {limit}; {COMMAND}--limit 0{COMMAND:#} shows all.");
    }
    Ok(0)
}

/// A path to a folder stands for the project that the folder is in. A bare name stays as it is.
fn project_filter(path: &Path, context: &Context) -> PathBuf {
    let is_name = path.file_name() == Some(path.as_os_str()) && path != Path::new("~");
    match context.resolve(path) {
        Ok(folder) if !is_name => {
            let folder = dunce::canonicalize(&folder).unwrap_or(folder);
            project_of(&folder, &context.host).into()
        }
        _ => path.to_owned(),
    }
}

fn print_none(is_filtered: bool, context: &Context) {
    if is_filtered {
        say!("No receipts match.");
    } else {
        say!("No receipts yet. A wrapped server leaves one for each tool call.");
        say!(
            "See which are wrapped: {COMMAND}{}{COMMAND:#}",
            context.suggest(&["list"])
        );
    }
}

/// Prints rows. Unlike `say!` it buffers, and it notices when stdout is closed.
struct Printer {
    out: BufWriter<anstream::Stdout>,
    /// Without a table, rows are printed as JSON.
    table: Option<Table>,
    total: Counts,
    /// Whether the limit kept rows out of the table.
    left_out: bool,
}

impl Printer {
    /// Prints the last `limit` of the new rows, or all with 0. Says whether stdout is still open.
    fn print_new(&mut self, reader: &mut Reader, limit: usize) -> Result<bool, ReceiptError> {
        let mut is_heard = true;
        let mut write = |lines: String| {
            is_heard = is_heard && output::is_heard(self.out.write_all(lines.as_bytes()));
            is_heard
        };
        if let Some(table) = &mut self.table {
            let mut last = VecDeque::new();
            reader.read_joined(|row| {
                self.total.add(&row);
                if limit == 0 {
                    return write(table.lines(&row));
                }
                last.push_back(row);
                self.left_out |= last.len() > limit && last.pop_front().is_some();
                true
            })?;
            last.iter().for_each(|row| table.fit(row));
            last.iter().all(|row| write(table.lines(row)));
        } else {
            let mut last = VecDeque::new();
            reader.read(|_, text| {
                last.push_back(text.to_owned());
                let oldest = (last.len() > limit).then(|| last.pop_front()).flatten();
                oldest
                    .filter(|_| limit == 0)
                    .is_none_or(|text| write(json_line(text)))
            })?;
            last.into_iter().all(|text| write(json_line(text)));
        }
        Ok(is_heard && output::is_heard(self.out.flush()))
    }
}

/// A stored row, with any hidden character that was edited into it made harmless.
fn json_line(text: String) -> String {
    match text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        true => text + "\n",
        false => format!(
            "{}\n",
            output::escape_hidden(&text.replace(['\r', '\t'], " "))
        ),
    }
}
