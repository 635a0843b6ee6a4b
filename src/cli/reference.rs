//! `sunglasses completions` and `sunglasses man`, made from the same definitions as `--help`.

use std::path::PathBuf;

use super::error::Outcome;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sunglasses completions fish > ~/.config/fish/completions/sunglasses.fish"
)]
pub struct CompletionsArgs {
    /// The shell that will load the script
    shell: clap_complete::Shell,
}

/// Print the man page, or write a page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sunglasses man --dir ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write all the pages into this folder
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs, mut command: clap::Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "sunglasses", &mut script);
    say!("{}", String::from_utf8_lossy(&script));
    Ok(0)
}

pub fn man(args: ManArgs, command: clap::Command) -> Outcome {
    if let Some(dir) = args.dir {
        fs_err::create_dir_all(&dir)?;
        clap_mangen::generate_to(command, dir)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        say!("{}", String::from_utf8_lossy(&page));
    }
    Ok(0)
}
