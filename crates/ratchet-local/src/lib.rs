//! Small language and sentence models that run inside the process, on the CPU.
