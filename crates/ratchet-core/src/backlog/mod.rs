//! Task sources, read into one graph and written back each in its own form.
