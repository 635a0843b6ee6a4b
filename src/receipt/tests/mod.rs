mod chain;
mod health;
mod scratch;
mod traffic;
