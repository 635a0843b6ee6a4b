//! Questions that only a person at a terminal can answer.

use std::io::{self, IsTerminal, Write};

use super::Failure;
use super::output::{HEADING, QUIET, terminal_size};

/// Proof that stdin and stdout are a terminal. No flag or variable stands in for one, because the
/// programs that Sunglasses guards can set those.
pub struct Terminal(());

impl Terminal {
    pub fn require() -> Result<Terminal, Failure> {
        if io::stdin().is_terminal() && io::stdout().is_terminal() {
            return Ok(Terminal(()));
        }
        Err(
            Failure::new("this needs a person at a terminal, so nothing was recorded")
                .hint("Run it yourself in a terminal, with no pipe or redirection."),
        )
    }

    /// The width to wrap text to.
    pub fn width(&self) -> usize {
        terminal_size().map_or(usize::MAX, |(columns, _)| columns.clamp(40, 120))
    }

    /// Only `y` or `yes`, typed after the question has appeared, is a yes.
    pub fn confirm(&self, question: &str) -> Result<bool, Failure> {
        let answer = self.ask(&format!("{HEADING}{question}{HEADING:#} [y/N] "))?;
        Ok(answer.is_some_and(|answer| answer == "y" || answer == "yes"))
    }

    /// Prints `lines`, a screen at a time if the terminal's size is known, and says whether the
    /// person read to the end.
    pub fn page(&self, lines: &[String]) -> Result<bool, Failure> {
        let mut height =
            terminal_size().map_or(usize::MAX, |(_, rows)| rows.saturating_sub(2).max(5));
        let mut rest = lines;
        loop {
            let (screen, after) = rest.split_at(height.min(rest.len()));
            screen.iter().for_each(|line| say!("{line}"));
            rest = after;
            if rest.is_empty() {
                return Ok(true);
            }
            let shown = 100 * (lines.len() - rest.len()) / lines.len();
            match self
                .ask(&format!(
                    "{QUIET}-- {shown}%: Enter for more, a for all, q to stop --{QUIET:#} "
                ))?
                .as_deref()
            {
                None | Some("q") => return Ok(false),
                Some("a") => height = usize::MAX,
                Some(_) => {}
            }
            // The line that asked is taken back, so that the text reads without a break.
            write!(anstream::AutoStream::always(io::stdout()), "\x1b[1A\x1b[2K")?;
        }
    }

    /// The answer in lower case, or `None` at the end of input.
    pub fn ask(&self, prompt: &str) -> io::Result<Option<String>> {
        discard_typed_ahead()?;
        let mut stdout = anstream::stdout();
        write!(stdout, "{prompt}")?;
        stdout.flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(answer.ends_with('\n').then(|| answer.trim().to_lowercase()))
    }
}

#[cfg(unix)]
fn discard_typed_ahead() -> io::Result<()> {
    Ok(rustix::termios::tcflush(
        io::stdin(),
        rustix::termios::QueueSelector::IFlush,
    )?)
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "no maintained library wraps this call")]
fn discard_typed_ahead() -> io::Result<()> {
    use std::os::windows::io::AsRawHandle;
    // SAFETY: the call takes only a handle, and stdin's stays open for as long as the process runs.
    match unsafe {
        windows_sys::Win32::System::Console::FlushConsoleInputBuffer(io::stdin().as_raw_handle())
    } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
