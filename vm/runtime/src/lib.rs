//! Loaders, linking, threads, monitors and the interpreter.
