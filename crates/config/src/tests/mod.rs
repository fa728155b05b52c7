mod cases;
mod config;
