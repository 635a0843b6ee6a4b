//! Writes, merges and unsets options by their declarations, so that no other list names them.

use std::path::PathBuf;

/// What one option adds to a command line.
#[derive(PartialEq)]
pub enum Setting {
    Unset,
    /// A flag without a value.
    Switch,
    Value(String),
}

/// A type that an option's field can have.
pub trait Field {
    fn setting(&self) -> Setting;
}

impl Field for bool {
    fn setting(&self) -> Setting {
        if *self {
            Setting::Switch
        } else {
            Setting::Unset
        }
    }
}

impl Field for Option<String> {
    fn setting(&self) -> Setting {
        self.clone().map_or(Setting::Unset, Setting::Value)
    }
}

impl Field for Option<usize> {
    fn setting(&self) -> Setting {
        self.map(|number| number.to_string()).setting()
    }
}

impl Field for Option<PathBuf> {
    fn setting(&self) -> Setting {
        (self.as_ref().map(|path| path.display().to_string())).setting()
    }
}

/// A struct of options. An option's name is its flag without the leading dashes.
pub trait OptionSet: clap::Args + Default {
    /// Each option's name and setting, in the order of their declarations.
    fn settings(&self) -> Vec<(String, Setting)>;

    /// Gives the option called `name` the value that it has in `other`.
    fn copy(&mut self, name: &str, other: &Self);

    fn names() -> Vec<String> {
        let settings = Self::default().settings().into_iter();
        settings.map(|(name, _)| name).collect()
    }

    fn unset(&mut self, name: &str) {
        self.copy(name, &Self::default());
    }

    /// Sets the options that `given` has, and takes off those that conflict with them.
    fn merge(&mut self, given: &Self) {
        for (name, setting) in given.settings() {
            if setting != Setting::Unset {
                conflicts::<Self>(&name)
                    .iter()
                    .for_each(|other| self.unset(other));
                self.copy(&name, given);
            }
        }
    }
}

/// The options that cannot be given together with the one called `name`.
fn conflicts<T: clap::Args>(name: &str) -> Vec<String> {
    let command = T::augment_args(clap::Command::new("options"));
    let mut found = Vec::new();
    for option in command.get_arguments() {
        for other in command.get_arg_conflicts_with(option) {
            // Only one option of a pair declares their conflict.
            for (this, that) in [(option, other), (other, option)] {
                found.extend(that.get_long().filter(|_| this.get_long() == Some(name)));
            }
        }
    }
    found.into_iter().map(str::to_owned).collect()
}

/// Declares a struct of options, and implements [`OptionSet`] for it.
macro_rules! option_set {
    ($(#[$meta:meta])* pub struct $set:ident { $($(#[$about:meta])* pub $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        pub struct $set { $($(#[$about])* pub $field: $kind,)* }

        impl super::option_set::OptionSet for $set {
            fn settings(&self) -> Vec<(String, super::option_set::Setting)> {
                use super::option_set::Field;
                vec![$((stringify!($field).replace('_', "-"), self.$field.setting()),)*]
            }

            fn copy(&mut self, name: &str, other: &Self) {
                $(if name == stringify!($field).replace('_', "-") {
                    self.$field.clone_from(&other.$field);
                })*
            }
        }
    };
}
pub(super) use option_set;
