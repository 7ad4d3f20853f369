//! Changes a slot: an agent CLI, any command, or a model whose edits are applied.
