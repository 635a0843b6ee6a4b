mod chain;
mod health;
mod scratch;
mod shared;
mod traffic;
