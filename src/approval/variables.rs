//! The variables that make a program load code that its command line does not name.

use crate::runner::program_name;

/// For each interpreter: the programs that start it, and its variables.
const INTERPRETERS: [(&str, &str); 7] = [
    (
        "node nodejs npx npm pnpm pnpx yarn bun bunx deno tsx ts-node",
        "NODE_OPTIONS NODE_PATH NPM_CONFIG_REGISTRY NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL \
         NPM_CONFIG_USERCONFIG NPM_CONFIG_GLOBALCONFIG BUN_OPTIONS BUN_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER",
    ),
    (
        "python pythonw py pypy uv uvx pipx poetry pdm hatch pipenv",
        "PYTHONHOME PYTHONPATH PYTHONSTARTUP PYTHONUSERBASE PYTHONPYCACHEPREFIX PYTHONBREAKPOINT \
         PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_CONFIG_FILE UV_INDEX UV_INDEX_URL \
         UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_CONFIG_FILE UV_OVERRIDE",
    ),
    (
        "java",
        "CLASSPATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS",
    ),
    (
        "dotnet",
        "DOTNET_STARTUP_HOOKS DOTNET_ADDITIONAL_DEPS CORECLR_PROFILER_PATH",
    ),
    ("perl", "PERL5LIB PERL5OPT PERLLIB"),
    ("ruby bundle", "RUBYLIB RUBYOPT BUNDLE_GEMFILE"),
    ("php", "PHPRC PHP_INI_SCAN_DIR"),
];
/// The dynamic linker reads these, and the shell behind a launcher script the last.
const ANY_PROGRAM: &str = "LD_AUDIT LD_LIBRARY_PATH LD_PRELOAD DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH DYLD_FRAMEWORK_PATH BASH_ENV";

/// The only ones that version 0.1 stored.
const STORED_BY_0_1: &str = "BASH_ENV CLASSPATH DOTNET_STARTUP_HOOKS DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH \
    JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS LD_AUDIT LD_LIBRARY_PATH LD_PRELOAD NODE_OPTIONS NODE_PATH \
    NPM_CONFIG_REGISTRY PERL5LIB PERL5OPT PIP_EXTRA_INDEX_URL PIP_INDEX_URL PYTHONHOME PYTHONPATH \
    PYTHONSTARTUP RUBYLIB RUBYOPT UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL _JAVA_OPTIONS";

/// Whether the variable `name` can load code into the server that `command` starts. A program that
/// is no known interpreter may be a script for any of them.
pub fn loads_code(name: &str, command: &[String]) -> bool {
    let Some((programs, _)) = INTERPRETERS
        .iter()
        .find(|(_, variables)| has(variables, name))
    else {
        return has(ANY_PROGRAM, name);
    };
    let first = program_name(command.first().map_or("", String::as_str));
    !INTERPRETERS
        .iter()
        .any(|(programs, _)| has(programs, &first))
        || command
            .iter()
            .any(|word| has(programs, &program_name(word)))
}

/// Whether an approval from version 0.1 says anything about the variable `name`.
pub fn was_always_stored(name: &str) -> bool {
    has(STORED_BY_0_1, name)
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_counts_for_the_interpreter_that_reads_it() {
        for (name, command, counts) in [
            ("NODE_OPTIONS", "npx -y server", true),
            ("npm_config_registry", "npx.cmd server", true),
            ("PYTHONPATH", "npx -y server", false),
            ("PYTHONPATH", "npx dotenv -- python3 s.py", true),
            ("NODE_OPTIONS", "/usr/bin/python3.12 s.py", false),
            ("NODE_OPTIONS", "/opt/server", true),
            ("LD_PRELOAD", "uvx server", true),
            ("LANG", "/opt/server", false),
        ] {
            let command: Vec<String> = command.split(' ').map(str::to_owned).collect();
            assert_eq!(loads_code(name, &command), counts, "{name} {command:?}");
        }
    }
}
