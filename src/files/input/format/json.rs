//! JSON Lines as an [`InputFormat`](super::InputFormat).

pub(in crate::files::input) use super::TextInput as JsonInput;
