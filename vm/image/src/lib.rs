//! Finds the installed JDK and reads its class library.
