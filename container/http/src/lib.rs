//! Listeners, limits, routing and static files.
