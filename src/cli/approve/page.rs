//! Fills rows to the terminal's width. What a server wrote stands behind a bar at the margin of
//! every row, so that it cannot pass for our own words.

use textwrap::core::display_width;

use super::descriptor::{Line, SEPARATOR};
use crate::approval::{Item, Server, Target};
use crate::cli::output::{CAUTION, filling};
use crate::text::visible;

const BAR: &str = "  │ ";
/// A paragraph of parameters ends once it has this many bytes.
const LONGEST_PARAGRAPH: usize = 1000;

pub const LEGEND: &str =
    "Text behind │ is the server's. Parameters are bold, and * marks a required one.";

pub struct Page {
    pub rows: Vec<String>,
    width: usize,
}

impl Page {
    pub fn new(width: usize) -> Page {
        Page {
            rows: Vec::new(),
            width,
        }
    }

    pub fn gap(&mut self) {
        self.rows.push(String::new());
    }

    /// The first row starts with `first`, and each of the others with `rest`.
    pub fn fill(&mut self, text: &str, first: &str, rest: &str) {
        let options = (filling(self.width).initial_indent(first)).subsequent_indent(rest);
        (self.rows).extend(textwrap::wrap(text, options).into_iter().map(String::from));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.fill(text, "", "  ");
    }

    pub fn caution(&mut self, text: &str, indent: &str) {
        let start = self.rows.len();
        self.fill(text, indent, &format!("{indent}  "));
        for row in &mut self.rows[start..] {
            *row = format!("{CAUTION}{row}{CAUTION:#}");
        }
    }

    pub fn fact(&mut self, label: &str, text: &str) {
        self.fill(text, &format!("  {label:<11}"), &" ".repeat(13));
    }

    /// What would run. The variables for which `is_new` holds are marked.
    pub fn launch(&mut self, server: &Server, variables: &[Item], is_new: impl Fn(&Item) -> bool) {
        let label = match server.target {
            Target::Url(_) => "Address",
            Target::Command(_) => "Command",
        };
        self.fact(label, &server.target.to_string());
        if let Some(directory) = &server.directory {
            self.fact("Directory", &visible(&directory.to_string_lossy()));
        }
        for variable in variables {
            let descriptor = variable.descriptor();
            let value = descriptor["value"].as_str().unwrap_or_default();
            let remark = if is_new(variable) { "  (new)" } else { "" };
            let text = format!("{}={value}{remark}", variable.name);
            self.fact("Loads code", &visible(&text));
        }
    }

    /// A server's text, in which hidden characters have been spelled out.
    pub fn quote(&mut self, text: &str, depth: usize) {
        let first = format!("{BAR}{}", "  ".repeat(depth.min(8)));
        let hangs = text.trim_start().starts_with("- ");
        let rest = format!("{first}{}", if hangs { "  " } else { "" });
        self.fill(text, &first, &rest);
    }

    /// Parameters run on as a paragraph, which joins the description's last row if it fits there.
    pub fn quote_lines(&mut self, lines: &[Line]) {
        let (mut lines, mut follows_description) = (lines.iter().peekable(), false);
        while let Some(line) = lines.next() {
            let mut text = line.text.clone();
            while let Some(next) = lines.next_if(|next| {
                (line.can_join && next.can_join && next.depth == line.depth)
                    && text.len() < LONGEST_PARAGRAPH
            }) {
                text = format!("{text}{SEPARATOR}{}", next.text);
            }
            let ending = format!("{SEPARATOR}{text}");
            let fits = |row: &str| display_width(row) + display_width(&ending) <= self.width;
            match self.rows.last_mut() {
                Some(row) if follows_description && line.can_join && fits(row) => *row += &ending,
                _ => self.quote(&text, line.depth),
            }
            follows_description = line.depth == 0;
        }
    }
}
