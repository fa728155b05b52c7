mod cases;
mod config;
mod mappings;
