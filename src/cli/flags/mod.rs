//! The command-line flags of the library's option types.
//!
//! The option types are plain structs and enums. Each gets its `clap` traits here, so a program can
//! `#[command(flatten)]` one into its own arguments. The doc comments in these files are the help text.

/// Implements `clap::Args` for an options struct, from its fields with `clap`'s attributes.
///
/// A field without a flag does not compile, unless the list ends in `..Default::default()`.
macro_rules! flags {
    (
        $(#[$command:meta])*
        $options:ident { $($(#[$arg:meta])* $field:ident: $kind:ty,)* $(..$rest:expr)? }
    ) => {
        const _: () = {
            #[derive(clap::Args)]
            #[group(id = stringify!($options))]
            $(#[$command])*
            struct Parsed {
                $($(#[$arg])* $field: $kind,)*
            }

            impl clap::Args for $options {
                fn group_id() -> Option<clap::Id> {
                    Parsed::group_id()
                }

                fn augment_args(command: clap::Command) -> clap::Command {
                    Parsed::augment_args(command)
                }

                fn augment_args_for_update(command: clap::Command) -> clap::Command {
                    Parsed::augment_args_for_update(command)
                }
            }

            impl clap::FromArgMatches for $options {
                fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
                    let parsed = Parsed::from_arg_matches(matches)?;
                    Ok(Self { $($field: parsed.$field,)* $(..$rest)? })
                }

                fn update_from_arg_matches(
                    &mut self,
                    matches: &clap::ArgMatches,
                ) -> Result<(), clap::Error> {
                    let mut parsed = Parsed { $($field: Clone::clone(&self.$field),)* };
                    parsed.update_from_arg_matches(matches)?;
                    $(self.$field = parsed.$field;)*
                    Ok(())
                }
            }
        };
    };
}

/// Implements `clap::ValueEnum` for an enum, from all of its variants with `clap`'s attributes.
macro_rules! choices {
    ($choice:ident { $($(#[$value:meta])* $variant:ident,)* }) => {
        const _: () = {
            #[derive(Clone, clap::ValueEnum)]
            enum Named {
                $($(#[$value])* $variant,)*
            }

            impl clap::ValueEnum for $choice {
                fn value_variants<'a>() -> &'a [Self] {
                    &[$(Self::$variant,)*]
                }

                fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
                    match self {
                        $(Self::$variant => Named::$variant.to_possible_value(),)*
                    }
                }
            }
        };
    };
}

mod input;
mod join;
mod live;
mod output;
mod running;
