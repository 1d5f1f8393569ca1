//! Watches the apps folder and runs each app's generations.
