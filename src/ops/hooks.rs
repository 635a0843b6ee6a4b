//! Installs and removes the hooks of clients.
