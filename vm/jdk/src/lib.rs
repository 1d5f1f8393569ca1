//! All that depends on a JDK's release: its native methods and its boot.
